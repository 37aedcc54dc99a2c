#ifndef INGOT_COMPILER_CODEGEN_CUDA_PRINTER_H
#define INGOT_COMPILER_CODEGEN_CUDA_PRINTER_H

#include "ops/dialect/Dialect.h"

namespace ingot::cuda {

/// Prints a function from `emitKernel` as CUDA C++ that follows the `.cuh` files.
LogicalResult printKernel(llvm::raw_ostream &out, func::FuncOp function);

} // namespace ingot::cuda

#endif
