// A planned module as the tables that the runtime, the header and the manifest are made from.

#ifndef INGOT_COMPILER_ARTIFACT_PROGRAM_H
#define INGOT_COMPILER_ARTIFACT_PROGRAM_H

#include "compiler/artifact/Weights.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "ops/Signature.h"
#include "runtime/Abi.h"

namespace ingot {

/// An input or output, as the caller sees it.
struct ProgramTensor {
  std::string name;
  DType dtype;
  Shape shape;
  Role role;
  DeviceAttr device;
  /// INGOT_TENSOR_*.
  int64_t flags = 0;
  int64_t storedOffset = 0;

  int64_t bytes() const { return product(shape) * byteSizeOf(dtype); }
};

struct ProgramStep {
  /// Empty for a copy.
  std::string kernel;
  /// Set if a library does the kernel's work.
  std::optional<abi::LibraryCall> call;
  cpu::Workload workload;
  /// Those read, then those written.
  std::vector<abi::Operand> operands;

  DeviceAttr device;
  /// For a copy.
  DeviceAttr sourceDevice;
  SmallVector<StringRef> nodes;
  /// All that the step reads and writes, and its multiply-adds times two.
  int64_t bytes = 0;
  double flops = 0;

  bool isCopy() const { return kernel.empty(); }
};

struct ProgramArena {
  DeviceAttr device;
  int64_t offset, bytes, peakLiveBytes;
};

struct Program {
  /// `workloads` has an entry for each generated kernel.
  static Program build(ModuleOp planned, StringRef name, const cpu::Target &target,
                       const WeightsFile &weights, const llvm::StringMap<cpu::Workload> &workloads);

  std::string weightsFileName() const { return name + ".weights"; }
  int64_t arenaBytes() const {
    return arenas.empty() ? 0 : arenas.back().offset + arenas.back().bytes;
  }
  int64_t scratchBytes() const;
  bool usesLibrary() const;

  std::string name;
  cpu::Target target;
  int64_t weightsBytes = 0;
  uint64_t fingerprint = 0;
  std::vector<ProgramTensor> inputs, outputs;
  std::vector<ProgramArena> arenas;
  std::vector<ProgramStep> steps;
  size_t forwardStepCount = 0;
  bool isRandom = false, hasBackward = false;
};

/// The op that a library computes for `kernel`; null if the kernel is generated.
Operation *findLibraryOp(func::FuncOp kernel);

} // namespace ingot

#endif
