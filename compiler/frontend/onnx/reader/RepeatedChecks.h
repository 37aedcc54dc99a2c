#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_REPEATEDCHECKS_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_REPEATEDCHECKS_H

#include "ops/dialect/Ops.h"

namespace ingot::onnx {

/// Lets the first of several equal `ingot.expect` ops stand for all, as when each layer of a
/// decoder checks the same positions. Later each check has a number of its own, and so a kernel.
void mergeRepeatedChecks(Block &block);

} // namespace ingot::onnx

#endif
