#ifndef INGOT_COMPILER_IO_MXNETPARAMS_H
#define INGOT_COMPILER_IO_MXNETPARAMS_H

#include "ops/base/DType.h"

namespace ingot {

/// The type that MXNet numbers `flag`, in `.params` files and in `__dtype__`.
std::optional<DType> fromMxnetTypeFlag(int64_t flag);

} // namespace ingot

#endif
