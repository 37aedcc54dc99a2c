// Views of a compiled program's tables.

#ifndef INGOT_RUNTIME_CORE_PROGRAM_H
#define INGOT_RUNTIME_CORE_PROGRAM_H

#include "runtime/include/Abi.h"

#include <algorithm>
#include <span>

namespace ingot::runtime {

inline std::span<const abi::Step> stepsOf(const ingot_program &program) {
  return {program.steps, static_cast<size_t>(program.stepCount)};
}

inline std::span<const abi::Variant> variantsOf(const ingot_program &program) {
  return {program.variants, static_cast<size_t>(program.variantCount)};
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
