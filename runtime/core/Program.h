// Views of a compiled program's tables.

#ifndef INGOT_RUNTIME_CORE_PROGRAM_H
#define INGOT_RUNTIME_CORE_PROGRAM_H

#include "runtime/include/Abi.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace ingot::runtime {

inline std::span<const abi::Step> stepsOf(const ingot_program &program) {
  return {program.steps, static_cast<size_t>(program.stepCount)};
}

/// Null before version 5.
inline const abi::Extension *extensionOf(const ingot_program &program) {
  return program.abiVersion >= 5 ? program.extension : nullptr;
}

inline std::span<const abi::Variant> variantsOf(const ingot_program &program) {
  const abi::Extension *extension = extensionOf(program);
  return {program.variants,
          static_cast<size_t>(extension ? extension->variants.count : program.variantCount)};
}

/// Null if the variant's sizes are fixed.
inline const abi::Ranges *rangesOf(const ingot_program &program, const abi::Variant &variant) {
  const abi::Extension *extension = extensionOf(program);
  return extension ? extension->variants[&variant - program.variants].ranges : nullptr;
}

inline abi::Table<abi::Cache> cachesOf(const ingot_program &program, const abi::Variant &variant) {
  const abi::Extension *extension = extensionOf(program);
  return extension &&
                 std::cmp_greater_equal(extension->variants.stride, sizeof(abi::VariantExtension))
             ? extension->variants[&variant - program.variants].caches
             : abi::Table<abi::Cache>{};
}
inline abi::Table<abi::Cache> cachesOf(const ingot_program &program) {
  return cachesOf(program, *program.variants);
}

/// Before version 5, a step's fields tell its kind.
inline abi::StepExtension extensionOfStep(const ingot_program &program, int64_t number) {
  if (const abi::Extension *extension = extensionOf(program)) {
    abi::StepExtension row{};
    std::memcpy(&row, &extension->steps[number],
                std::min<size_t>(extension->steps.stride, sizeof(row)));
    return row;
  }
  using enum abi::StepKind;
  const abi::Step &step = program.steps[number];
  abi::StepKind kind = step.kernel ? Kernel : (step.call ? LibraryCall : Copy);
  return {step.onGpu ? Gpu : kind, abi::noSlot, abi::noSlot, nullptr, nullptr, nullptr};
}

inline int64_t tensorCountOf(const ingot_program &program) {
  return program.inputCount + program.outputCount;
}

inline int64_t mostOperandsOf(const ingot_program &program) {
  int64_t most = 0;
  for (const abi::Step &step : stepsOf(program))
    most = std::max(most, step.operandCount);
  return most;
}

} // namespace ingot::runtime

#endif
