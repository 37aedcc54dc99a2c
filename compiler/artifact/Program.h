// Planned modules as the tables that the runtime, the header and the manifest are made from.

#ifndef INGOT_COMPILER_ARTIFACT_PROGRAM_H
#define INGOT_COMPILER_ARTIFACT_PROGRAM_H

#include "compiler/artifact/KernelWork.h"
#include "compiler/artifact/SizeTable.h"
#include "compiler/artifact/Weights.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "compiler/codegen/cpu/Target.h"
#include "compiler/codegen/cuda/Nvrtc.h"
#include "compiler/codegen/cuda/Source.h"
#include "ops/dialect/Signature.h"
#include "runtime/include/Abi.h"

namespace ingot {

/// As `abi::Cache`.
struct ProgramCache {
  int64_t axis;
  bool grows;
  Size before;
  int64_t room;
};

/// An input or output, as the caller sees it.
struct ProgramTensor {
  std::string name;
  DType dtype;
  Sizes sizes;
  Role role;
  DeviceAttr device;
  /// INGOT_TENSOR_*.
  int64_t flags = 0;
  int64_t storedOffset = 0;
  bool isBatched = false;
  /// For what `--state` names: the input that it stands for too.
  std::string updates;
  std::optional<ProgramCache> cache;
  /// The axes whose sizes the data decides.
  Axes measuredAxes;

  Size bytes() const { return roomSizes().product() * byteSizeOf(dtype); }
  /// What a caller must make room for. Where the data decides a size, that is its bound.
  Sizes roomSizes() const;
  Shape leastShape() const;
  Shape mostShape() const;
  int64_t mostBytes() const { return product(mostShape()) * byteSizeOf(dtype); }
};

enum class StepKind : uint8_t { Launch, Copy, Wait, AllReduce, Measure, Loop, Append, Repeat };

struct ProgramStep {
  StepKind kind;
  std::string kernel;
  /// Set if a library does the kernel's work.
  std::optional<abi::LibraryCall> call;
  cpu::Workload workload;
  /// As in `abi::StepExtension`.
  abi::Slot unitsSlot = abi::noSlot, grainSlot = abi::noSlot;
  std::optional<abi::LibraryCall> varyingCall;
  /// The GPU that does it, as a place in `Program::gpus`; none if the host does.
  std::optional<int64_t> gpu;
  cuda::Launch launch;
  /// As in `abi::GpuWork`.
  std::vector<abi::Slot> sizeSlots;
  abi::CallDetails details;
  abi::Exchange exchange = abi::Exchange::None;
  /// For the two ends of a loop, the other.
  size_t other = 0;
  /// Those read, then those written.
  std::vector<abi::Operand> operands;

  DeviceAttr device;
  /// For a copy.
  DeviceAttr sourceDevice;
  SmallVector<StringRef> nodes;
  /// In the plan.
  Operation *op = nullptr;
  /// All that the step reads and writes, and how much of that is weights.
  Size bytes;
  int64_t weightBytes = 0;
  KernelWork work;
};

/// As `abi::Variant`.
struct ProgramVariant {
  std::vector<ProgramTensor> inputs, outputs;
  size_t firstStep = 0, firstBackwardStep = 0, endStep = 0;
  int64_t batchSize = 0;
  /// As in `abi::Check`.
  SmallVector<StringRef> failures;
  /// As in `abi::Ranges`; empty if its sizes are fixed.
  SizeTable sizes;
  abi::Slot firstSlotOfSteps = 0;
  SmallVector<RequirementAttr> requirements;

  bool hasRanges() const { return !sizes.dimensions().empty(); }
  bool hasSizeTable() const { return sizes.slotCount() > 0; }
  auto tensors() const { return llvm::concat<const ProgramTensor>(inputs, outputs); }
};

/// Large enough for any variant.
struct ProgramArena {
  DeviceAttr device;
  /// The CPUs' arenas lie end to end, and each GPU's by itself.
  int64_t offset, bytes, peakLiveBytes;
};

/// What the back ends have made of a plan's kernels.
struct Kernels {
  cpu::Target target;
  llvm::StringMap<cpu::Workload> workloads;
  cuda::Source cudaSource;
  cuda::Binaries cudaBinaries;
  bool allowsTf32 = false;
};

/// All that runs on one kind of CPU, and on the GPUs beside it.
struct Program {
  static Program build(ArrayRef<ModuleOp> plans, StringRef name, Kernels kernels,
                       const WeightsFile &weights);

  std::string weightsFileName() const { return name + ".weights"; }
  /// The check follows the CPUs' arenas, and the table of sizes follows the check.
  int64_t checkOffset() const;
  int64_t sizesOffset() const;
  int64_t hostArenaBytes() const;
  int64_t scratchBytes() const;
  int64_t paddingBytes() const;
  /// The most that a step needs on `device`, beside its arena.
  int64_t workspaceBytes(DeviceAttr device) const;
  bool usesOneDnn() const;
  bool hasRanges() const;
  bool hasControlFlow() const;
  /// Whether some output has this INGOT_TENSOR_*.
  bool hasOutputWith(int64_t flag) const;

  std::string name;
  Kernels kernels;
  int64_t weightsBytes = 0;
  uint64_t fingerprint = 0;
  std::vector<ProgramVariant> variants;
  std::vector<ProgramArena> arenas;
  std::vector<abi::Gpu> gpus;
  std::vector<ProgramStep> steps;
  /// 0 unless it is a training step.
  int64_t callsPerUpdate = 0;
  bool isRandom = false, hasCheck = false, hasBackward = false;
  /// The artifact has a program for each of its CPUs, and all read one weights file.
  bool isOneOfSeveral = false, embedsWeights = false;
};

} // namespace ingot

#endif
