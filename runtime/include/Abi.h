// What the compiler emits and the runtime reads. Every field is eight bytes wide, so the compiler
// writes each struct as a plain list of its fields.
//
// Two artifacts in one program share the runtime that the linker finds first. So a runtime must
// read every earlier version: only ever append to `ingot_program`, and raise `abi::version`.

#ifndef INGOT_RUNTIME_INCLUDE_ABI_H
#define INGOT_RUNTIME_INCLUDE_ABI_H

#include "runtime/include/ingot.h"

#include <array>
#include <cstdint>

namespace ingot::abi {

constexpr int64_t version = 4;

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

/// Does units `begin` to `end` of a kernel's work. `scratch` is this thread's own.
using Kernel = void (*)(void *const *operands, int64_t begin, int64_t end, void *scratch);

constexpr int maxLibraryRank = 6;

/// A tensor in the library's order of axes.
struct LibraryTensor {
  int64_t rank;
  std::array<int64_t, maxLibraryRank> sizes, strides;
};

enum class LibraryOp : int64_t { Matmul, Conv, ConvTranspose, ConvFilter };

/// A contraction of f32 tensors, described in the roles of the forward op. The step's operands
/// are the two that are read, in this order, and then the one that is written.
struct LibraryCall {
  LibraryOp op;
  LibraryTensor source, weights, destination;
  std::array<int64_t, 3> strides, dilations, padBefore, padAfter;
};

enum class GpuAction : int64_t { Launch, DeviceCopy, HostCopy, Wait };

struct GpuStep {
  /// Whose stream it goes to, as a place in `GpuProgram::gpus`.
  int64_t gpu;
  GpuAction action;
  /// A launch has a kernel's name or a call of cuBLAS, unless its results are empty.
  const char *kernel;
  const LibraryCall *call;
  int64_t blocks, threads;
};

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
constexpr const char *chooseProgramSymbol = "ingotChooseProgramV1";

/// The x86 extensions that generated code may use, by LLVM's name and CPUID bit.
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
};

#endif
