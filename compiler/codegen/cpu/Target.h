#ifndef INGOT_COMPILER_CODEGEN_CPU_TARGET_H
#define INGOT_COMPILER_CODEGEN_CPU_TARGET_H

#include "ops/DType.h"

namespace ingot::cpu {

/// All that schedules know about the CPU that they generate code for.
struct Target {
  /// `native`, or a CPU as LLVM names it: `x86-64-v3`, `znver3`.
  static Expected<Target> lookUp(StringRef cpu);

  int64_t lanes(DType type) const { return vectorBytes / std::max<int64_t>(byteSizeOf(type), 4); }
  /// The names of `features`.
  SmallVector<StringRef> featureNames() const;

  std::string name;
  /// Bit `i` stands for `abi::cpuFeatures[i]`. Generated code uses no other extension, so the
  /// runtime's check at load is complete.
  uint64_t features = 0;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// Without fused multiply-add each product needs a register of its own.
  bool hasFma = false;
  /// A core's own cache; the least that CPUs with this vector width have.
  int64_t cacheBytes = 256 << 10;
};

} // namespace ingot::cpu

#endif
