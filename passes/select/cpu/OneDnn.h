#ifndef INGOT_PASSES_SELECT_CPU_ONEDNN_H
#define INGOT_PASSES_SELECT_CPU_ONEDNN_H

#include "ops/base/Support.h"

namespace ingot::cpu {

/// Whether oneDNN can compute `op`.
bool suitsOneDnn(Operation *op);

} // namespace ingot::cpu

#endif
