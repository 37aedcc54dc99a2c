// What the compiler emits and the runtime reads. Every field is eight bytes wide, so the compiler
// writes each struct as a plain list of its fields.
//
// Two artifacts in one program share the runtime that the linker finds first. So a runtime must
// read every earlier version: only ever append to `ingot_program`, and raise `abi::version`.
//
// Version 5 grows without another: append a field to the rows of a `Table`, or a `Table` to
// `abi::Extension`, and give what an older runtime must not ignore a name in `abi::features`.

#ifndef INGOT_RUNTIME_INCLUDE_ABI_H
#define INGOT_RUNTIME_INCLUDE_ABI_H

#include "runtime/include/ingot.h"

#include <array>
#include <cstdint>

namespace ingot::abi {

constexpr int64_t version = 5;

struct Tensor {
  ingot_tensor_info info;
  /// Where the weights file has its stored value.
  int64_t storedOffset;
  /// Whether its first axis holds the samples of its variant's batch, one after another.
  int64_t isBatched;
};

/// What an operand's offset is counted from. The inputs follow `FirstTensor`, then the outputs,
/// and then an `Arena` and a `Weights` for each GPU.
enum Base : uint8_t { Arena, Weights, Seed, FirstTensor };

constexpr int64_t firstBaseOfGpu(int64_t tensors, int64_t gpu) {
  return FirstTensor + tensors + 2 * gpu;
}

struct Operand {
  int64_t base, offset;
};

/// Does units `begin` to `end` of a kernel's work. `scratch` is this thread's own. Its first eight
/// bytes are zero at the thread's first call for a step, so a kernel can tell what it has left
/// there.
using Kernel = void (*)(void *const *operands, int64_t begin, int64_t end, void *scratch);

constexpr int maxLibraryRank = 6;

/// A tensor in the library's order of axes.
struct LibraryTensor {
  int64_t rank;
  std::array<int64_t, maxLibraryRank> sizes, strides;
};

/// Those after `ConvFilter` came with version 5, and only GPUs have them.
enum class LibraryOp : int64_t {
  Matmul,
  Conv,
  ConvTranspose,
  ConvFilter,
  Relu,
  Sigmoid,
  Tanh,
  SigmoidGradient,
  TanhGradient
};

/// A contraction, described in the roles of the forward op. The step's operands are the two that
/// are read, in this order, and then the one that is written. An activation has one vector in all
/// three roles. It reads its input twice, and its gradient reads its output and that one's
/// gradient.
struct LibraryCall {
  LibraryOp op;
  LibraryTensor source, weights, destination;
  std::array<int64_t, 3> strides, dilations, padBefore, padAfter;
};

/// The last two came with version 5. A `Write` is a copy of one int64 from the host, which reads it
/// at once.
enum class GpuAction : int64_t { Launch, DeviceCopy, HostCopy, Wait, Write, Append };

struct GpuStep {
  /// Whose stream it goes to, as a place in `GpuProgram::gpus`.
  int64_t gpu;
  GpuAction action;
  /// A launch has a kernel's name or a library call, unless its results are empty.
  const char *kernel;
  const LibraryCall *call;
  int64_t blocks, threads;
};

/// The grain of every copy.
constexpr int64_t bytesWorthSharing = 64 << 10;

/// A kernel, a library call or, if neither, a copy of `units` bytes; or whatever `onGpu` says.
struct Step {
  Kernel kernel;
  const LibraryCall *call;
  int64_t units;
  /// The fewest units that are worth handing to another thread.
  int64_t grain;
  const Operand *operands;
  int64_t operandCount;
  const GpuStep *onGpu;
};

/// What a step that looks like a copy does with the other ranks. A sum begins on the copy's target.
enum class Exchange : int64_t { None, SumFloats, SumDoubles, Wait };

/// The code for one set of shapes.
struct Variant {
  /// The inputs, then the outputs.
  const Tensor *tensors;
  int64_t firstStep, firstBackwardStep, endStep;
  /// The size of its batch if the samples are independent, and otherwise 0.
  int64_t batchSize;
};

/// What a variant's forward steps expect of the data.
struct Check {
  /// Where in the arena they leave an int32: 0, or else the number of a failure from 1 on.
  int64_t offset;
  /// Null if they expect nothing.
  const char *const *failures;
};

/// The room that a tensor takes in `ingot_program::paddingBytes`.
constexpr int64_t padded(int64_t bytes) {
  return (bytes + INGOT_ARENA_ALIGNMENT - 1) / INGOT_ARENA_ALIGNMENT * INGOT_ARENA_ALIGNMENT;
}

/// The largest batch for which the compiler proves that samples are independent.
constexpr int64_t mostSamples = 1'000'000;

struct Gpu {
  int64_t ordinal, arenaBytes;
  /// Its part of the weights file.
  int64_t weightsOffset, weightsBytes;
};

struct GpuImage {
  /// 80 for sm_80.
  int64_t architecture, isPtx;
  const char *bytes;
};

struct Bridge;
struct GpuBridge;

struct GpuProgram {
  const GpuBridge *bridge;
  const Gpu *gpus;
  int64_t gpuCount;
  /// Cubins in ascending order, and then PTX.
  const GpuImage *images;
  int64_t imageCount;
  int64_t allowsTf32;
};

/// Rows that may be longer than this runtime knows. Before reading a field that was appended, see
/// that the stride holds it.
template <typename Row>
struct Table {
  const Row &operator[](int64_t i) const {
    return *reinterpret_cast<const Row *>(rows + i * stride);
  }

  struct Iterator {
    const Row &operator*() const { return (*table)[i]; }
    void operator++() { ++i; }
    bool operator==(const Iterator &) const = default;

    const Table *table;
    int64_t i;
  };
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, count}; }

  const char *rows;
  int64_t count, stride;
};

/// A place in a run's table of sizes. The dimensions come first, and then the value of each rule.
using Slot = int64_t;
/// In place of a slot, where the number in the older tables holds for every run.
constexpr Slot noSlot = -1;

enum class SizeOp : int64_t { Number, Add, Multiply, Quotient, Min, Max };

/// A `Number` is `lhs` itself. The others take two earlier slots, and saturate. A quotient is
/// rounded down, and a divisor below 1 counts as 1.
struct SizeRule {
  SizeOp op;
  int64_t lhs, rhs;
};

/// A relation between sizes that the ranges do not prove.
struct Requirement {
  /// It must not be negative, and for an equality it must be 0.
  Slot slack;
  int64_t isEquality;
  const char *message;
  /// The dimensions that it depends on.
  Table<Slot> dimensions;
};

struct Axis {
  Slot size;
  /// Its name is null if the size is fixed.
  const ingot_range *range;
};

/// Beside a `Tensor`, which then has the greatest sizes.
struct TensorSizes {
  Table<Axis> axes;
  Slot bytes;
  /// For an output with `INGOT_TENSOR_MEASURED`, its sizes once the run is over. The two above then
  /// give the room that it needs.
  Table<Slot> finalSizes;
};

/// How the sizes of a variant follow from those that a run chooses.
struct Ranges {
  Table<ingot_range> dimensions;
  Table<SizeRule> rules;
  /// The slots below this are all that the tensors and the requirements need.
  Slot firstSlotOfSteps;
  /// In the order in which to check them.
  Table<Requirement> requirements;
  /// The inputs, then the outputs.
  Table<TensorSizes> tensors;
};

/// State that has room for the greatest size of its `Tensor` along `axis`, and holds less.
struct Cache {
  int64_t output, axis;
  /// Whether runs only add to it.
  int64_t grows;
  /// Its length, which is a dimension before the run.
  Slot before, after;
};

struct VariantExtension {
  /// Null if all its sizes are fixed.
  const Ranges *ranges;
  /// The same outputs in each variant.
  Table<Cache> caches;
};

enum class StepKind : int64_t { Kernel, Copy, LibraryCall, Gpu, Measure, Loop, Append, Repeat };

/// For a step that decides how a run goes on. Its operands are those of its op in the plan.
struct Control {
  /// The node, and what it measures.
  const char *message;
  /// The range of a measured number. `most` is also the limit on a loop's steps.
  int64_t least, most;
  /// Where the number goes; `noSlot` if it is only checked.
  Slot size;
  /// The slots to derive again, in order, and what must then hold.
  Table<Slot> derived;
  Table<Requirement> requirements;
  /// The step at the other end of a loop.
  int64_t other;
};

/// What a `LibraryCall` on a GPU leaves unsaid. Before version 5 it is always as here.
struct CallDetails {
  /// Each an `ingot_dtype`.
  int64_t factorType = INGOT_F32, resultType = INGOT_F32;
  /// That of all its operands, in bytes.
  int64_t alignment = sizeof(float);
  /// A product adds a row, a whole matrix, or both. They follow its result among the operands.
  int64_t hasBias = false, hasAddend = false;
};

/// The start of a kernel's workspace: counters of 32 bits, which it finds zero and leaves zero.
constexpr int64_t counterBytes = 1024;
/// The least that a library gets. NVIDIA recommends it for cuBLAS on Hopper, and less elsewhere.
constexpr int64_t libraryWorkspaceBytes = 32 << 20;

/// What a launch on a GPU needs beyond its `GpuStep`.
struct GpuWork {
  /// Beside the counters. No value outlasts the step.
  int64_t workspaceBytes;
  /// A kernel takes its operands, then the workspace if it needs one, and then these.
  Table<Slot> sizes;
  CallDetails details;
};

/// Beside a `Step`, which then has the most units and the least grain. In a variant with ranges,
/// the last operand of a kernel or a call on a CPU is the table of sizes. The units of a kernel on
/// a GPU are its blocks.
struct StepExtension {
  StepKind kind;
  Slot units, grain;
  /// The step's call with a slot for each size and stride of its tensors; null if none varies.
  const LibraryCall *call;
  /// Null unless its kind is `Measure`, `Loop` or `Repeat`.
  const Control *control;
  /// Null unless it is a launch on a GPU.
  const GpuWork *work;
};

/// All that a program may need of a runtime: the first four of `StepKind` in order, and then the
/// rest.
constexpr const char *features[] = {"kernels", "copies", "library calls", "GPUs",
                                    "ranges",  "caches", "control flow",  "GPU workspaces"};
constexpr const char *rangesFeature = features[4], *cachesFeature = features[5],
                     *controlFeature = features[6], *gpuWorkFeature = features[7];

/// What version 5 adds to a program.
struct Extension {
  /// Its own size.
  int64_t bytes;
  /// The `features` that it uses.
  Table<const char *> needs;
  /// Where in the arena a run keeps its table of sizes, and the most slots that choosing needs.
  int64_t sizesOffset, slotsToChoose;
  Table<VariantExtension> variants;
  Table<StepExtension> steps;
};

constexpr std::array<char, 8> weightsMagic{'I', 'N', 'G', 'O', 'T', 'W', 'T', 'S'};
constexpr int64_t weightsVersion = 1;

/// The start of a weights file. Tensors follow, each on a 64-byte boundary.
struct WeightsHeader {
  std::array<char, 8> magic;
  int64_t version;
  uint64_t fingerprint;
  int64_t fileBytes;
};

constexpr const char *oneDnnFile = "libingot_dnnl.so.3";
constexpr const char *oneDnnBridgeSymbol = "ingotOneDnnBridgeV1";
constexpr const char *cudaBridgeSymbol = "ingotCudaBridgeV1";
/// The same two, under names that no runtime of an earlier version has.
constexpr const char *rangedOneDnnBridgeSymbol = "ingotOneDnnBridgeV5";
constexpr const char *rangedCudaBridgeSymbol = "ingotCudaBridgeV5";
constexpr const char *chooseProgramSymbol = "ingotChooseProgramV1";

constexpr std::array<char, 8> savedStateMagic{'I', 'N', 'G', 'O', 'T', 'S', 'T', 'A'};
constexpr int64_t savedStateVersion = 1;

/// The start of a saved state. Each output that is state follows: a cache's length as an int64, or
/// else 0, and then what it holds, densely and padded with zeros to a multiple of 8 bytes.
struct SavedStateHeader {
  std::array<char, 8> magic;
  int64_t version;
  /// That of the program, and one of all that follows.
  uint64_t fingerprint, checksum;
};

/// In place of a leaf of CPUID, for a bit of Arm's AT_HWCAP.
constexpr uint32_t armLeaf = 0;

/// The extensions that generated code may use, by LLVM's name and CPUID bit.
struct CpuFeature {
  const char *name;
  uint32_t leaf, subleaf;
  enum Register : uint8_t { Eax, Ebx, Ecx, Edx } reg;
  uint8_t bit;
  /// The bits of XCR0 that say the system saves its registers.
  uint8_t savedState;
};

constexpr uint8_t avxState = 0x06, avx512State = 0xE6;
constexpr CpuFeature cpuFeatures[] = {
    {"sse3", 1, 0, CpuFeature::Ecx, 0, 0},
    {"ssse3", 1, 0, CpuFeature::Ecx, 9, 0},
    {"sse4.1", 1, 0, CpuFeature::Ecx, 19, 0},
    {"sse4.2", 1, 0, CpuFeature::Ecx, 20, 0},
    {"avx", 1, 0, CpuFeature::Ecx, 28, avxState},
    {"f16c", 1, 0, CpuFeature::Ecx, 29, avxState},
    {"fma", 1, 0, CpuFeature::Ecx, 12, avxState},
    {"avx2", 7, 0, CpuFeature::Ebx, 5, avxState},
    {"bmi2", 7, 0, CpuFeature::Ebx, 8, 0},
    {"avx512f", 7, 0, CpuFeature::Ebx, 16, avx512State},
    {"avx512dq", 7, 0, CpuFeature::Ebx, 17, avx512State},
    {"avx512bw", 7, 0, CpuFeature::Ebx, 30, avx512State},
    {"avx512vl", 7, 0, CpuFeature::Ebx, 31, avx512State},
    {"fma4", 0x80000001, 0, CpuFeature::Ecx, 16, avxState},
    {"avx512vnni", 7, 0, CpuFeature::Ecx, 11, avx512State},
    {"avxvnni", 7, 1, CpuFeature::Eax, 4, avxState},
    {"dotprod", armLeaf, 0, CpuFeature::Eax, 20, 0},
    {"avx512bf16", 7, 1, CpuFeature::Eax, 5, avx512State},
};

} // namespace ingot::abi

struct ingot_program {
  int64_t abiVersion;
  const char *name;
  /// Bit `i` stands for `cpuFeatures[i]`.
  uint64_t cpuFeatures;
  const char *weightsFile;
  int64_t weightsBytes;
  uint64_t fingerprint;
  const ingot::abi::Variant *variants;
  /// 0 since version 5, so that an older runtime finds nothing to run.
  int64_t variantCount;
  int64_t inputCount, outputCount;
  /// The arenas of all CPU devices, end to end.
  int64_t arenaBytes;
  /// For each thread.
  int64_t scratchBytes;
  /// For the tensors of a batch that is smaller than any variant's.
  int64_t paddingBytes;
  const ingot::abi::Step *steps;
  int64_t stepCount;
  /// Null unless a step is a call of oneDNN.
  const ingot::abi::Bridge *bridge;
  /// Null unless a device is a GPU.
  const ingot::abi::GpuProgram *gpu;

  // Since version 2.
  /// One for each variant.
  const ingot::abi::Check *checks;

  // Since version 3.
  /// One for each step; null if there are no other ranks.
  const ingot::abi::Exchange *exchanges;

  // Since version 4.
  /// Null unless the artifact also has programs for other CPUs.
  const char *cpu;
  /// The weights file's bytes, if the library holds them.
  const char *embeddedWeights;

  // Since version 5.
  const ingot::abi::Extension *extension;
};

#endif
