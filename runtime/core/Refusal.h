// Says why no variant takes the shapes of a run.

#ifndef INGOT_RUNTIME_CORE_REFUSAL_H
#define INGOT_RUNTIME_CORE_REFUSAL_H

#include "runtime/core/Ranges.h"

namespace ingot::runtime {

/// Fails with `INGOT_ERROR_SHAPE` or `INGOT_ERROR_FULL`. `sizes` is room for `match`.
[[gnu::cold]] ingot_status refuse(const ingot_program &program, Given given, int64_t *sizes);
/// Likewise, with what one variant's ranges have against them.
[[gnu::cold]] ingot_status refuse(const ingot_program &program, const abi::Variant &variant,
                                  Given given, int64_t *sizes);

} // namespace ingot::runtime

#endif
