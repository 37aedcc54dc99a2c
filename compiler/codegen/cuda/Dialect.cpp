#include "compiler/codegen/cuda/Dialect.h"

#include "compiler/codegen/cuda/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/codegen/cuda/Ops.cpp.inc"

void ingot::cuda::CudaDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/codegen/cuda/Ops.cpp.inc"
      >();
}
