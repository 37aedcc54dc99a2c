// How an op is described to the library that computes it.

#ifndef INGOT_COMPILER_CODEGEN_BODY_LIBRARYCALL_H
#define INGOT_COMPILER_CODEGEN_BODY_LIBRARYCALL_H

#include "ops/dialect/Sizes.h"
#include "runtime/include/Abi.h"

namespace ingot {

/// For an op whose schedule is a library. `encode` gives what stands for each size and stride.
abi::LibraryCall describeForLibrary(Operation *op, function_ref<int64_t(const Size &)> encode);
/// The op that a library computes for `kernel`; null if the kernel is generated.
Operation *findLibraryOp(func::FuncOp kernel);

} // namespace ingot

#endif
