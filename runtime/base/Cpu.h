// What this machine offers.

#ifndef INGOT_RUNTIME_BASE_CPU_H
#define INGOT_RUNTIME_BASE_CPU_H

#include "runtime/include/Abi.h"

namespace ingot::runtime {

ingot_status checkCpuFeatures(const ingot_program &program);

/// The threads that can run at once, given affinity and the container's quota.
int availableThreads();

} // namespace ingot::runtime

/// The program that uses the most of this CPU or, if none can run, the one that asks the least.
extern "C" const ingot_program *ingotChooseProgramV1(const ingot_program *const *programs,
                                                     int64_t count);

#endif
