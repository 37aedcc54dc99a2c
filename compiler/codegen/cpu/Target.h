#ifndef INGOT_COMPILER_CODEGEN_CPU_TARGET_H
#define INGOT_COMPILER_CODEGEN_CPU_TARGET_H

#include "ops/dialect/Dialect.h"

namespace ingot::cpu {

constexpr llvm::StringLiteral x86Baseline = "x86-64", armBaseline = "armv8-a";

/// The narrow types that a model multiplies. Other code should not need the extensions for those.
struct NarrowProducts {
  bool bytes = false, bf16 = false;
};

/// A CPU to generate code for.
struct Target {
  /// `native`, `armv8-a`, or a CPU as LLVM names it: `x86-64-v3`, `znver3`, `neoverse-n1`.
  static Expected<Target> lookUp(StringRef cpu, NarrowProducts narrow = {});
  /// What `--target` and `--cpu` ask for, as names for `lookUp`; one for each set of features.
  static Expected<std::vector<std::string>> choose(StringRef system, ArrayRef<std::string> cpus,
                                                   NarrowProducts narrow);

  /// What `select` and the schedules are told.
  CpuAttr describe(MLIRContext *context) const {
    return CpuAttr::get(context, vectorBytes, vectorRegisters, hasFma, cacheBytes, byteDot,
                        hasBf16Dot);
  }
  /// The names of `features`.
  SmallVector<StringRef> featureNames() const;
  StringRef architecture() const { return isArm ? "aarch64" : "x86_64"; }
  /// As `--target` has it.
  std::string system() const { return (architecture() + "-linux-gnu").str(); }
  /// What every CPU of its architecture can run.
  Target baseline() const { return llvm::cantFail(lookUp(isArm ? armBaseline : x86Baseline)); }

  std::string name;
  bool isArm = false;
  /// Bit `i` stands for `abi::cpuFeatures[i]`. Generated code uses no other extension, so the
  /// runtime's check at load is complete.
  uint64_t features = 0;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  bool hasFma = false, hasBf16Dot = false;
  ByteDot byteDot = ByteDot::None;
  /// A core's own cache; if that is not known, the least that CPUs with this vector width have.
  int64_t cacheBytes = 256 << 10;
};

} // namespace ingot::cpu

#endif
