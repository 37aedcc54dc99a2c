#ifndef INGOT_PASSES_SELECT_COMMON_LIBRARIES_H
#define INGOT_PASSES_SELECT_COMMON_LIBRARIES_H

#include "ops/base/Support.h"

namespace ingot {

/// Whether oneDNN can compute `op`. cuBLAS takes the matrix products among these.
bool suitsLibrary(Operation *op);

} // namespace ingot

#endif
