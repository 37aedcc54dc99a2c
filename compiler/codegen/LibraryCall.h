// Which contractions a library can take, and how they are described to it.

#ifndef INGOT_COMPILER_CODEGEN_LIBRARYCALL_H
#define INGOT_COMPILER_CODEGEN_LIBRARYCALL_H

#include "ops/Dialect.h"
#include "runtime/Abi.h"

namespace ingot {

/// The values of `attr::library`.
constexpr llvm::StringLiteral oneDnnName = "onednn", cublasName = "cublas";

/// None if no library can compute `op`. cuBLAS takes only the matrix products among these.
std::optional<abi::LibraryCall> describeForLibrary(Operation *op);
/// The op that a library computes for `kernel`; null if the kernel is generated.
Operation *findLibraryOp(func::FuncOp kernel);

} // namespace ingot

#endif
