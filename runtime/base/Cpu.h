// What this machine offers.

#ifndef INGOT_RUNTIME_BASE_CPU_H
#define INGOT_RUNTIME_BASE_CPU_H

#include "runtime/include/Abi.h"

#include <algorithm>

namespace ingot::runtime {

ingot_status checkCpuFeatures(const ingot_program &program);

struct Cores {
  long usable() const { return std::min(allowed, quota); }

  /// By the process's affinity, and by its control groups.
  long allowed, quota;
};
Cores countCores();

} // namespace ingot::runtime

/// The program that uses the most of this CPU or, if none can run, the one that asks the least.
extern "C" const ingot_program *ingotChooseProgramV1(const ingot_program *const *programs,
                                                     int64_t count);

#endif
