// How a contraction is described to the library that computes it.

#ifndef INGOT_COMPILER_CODEGEN_BODY_LIBRARYCALL_H
#define INGOT_COMPILER_CODEGEN_BODY_LIBRARYCALL_H

#include "ops/dialect/Dialect.h"
#include "runtime/include/Abi.h"

namespace ingot {

/// For an op whose schedule is a library.
abi::LibraryCall describeForLibrary(Operation *op);
/// The op that a library computes for `kernel`; null if the kernel is generated.
Operation *findLibraryOp(func::FuncOp kernel);

} // namespace ingot

#endif
