// The functions through which the templates of the `.cuh` files reach a kernel's tensors.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_ACCESSORS_H
#define INGOT_COMPILER_CODEGEN_CUDA_ACCESSORS_H

#include "compiler/codegen/cuda/ThreadBuilder.h"

namespace ingot::cuda {

/// A tile's positions are a batch, a row or column, and a term of the sum or a column.
constexpr size_t acrossAxis = 1, innerAxis = 2;

/// The axis along which a thread moves several elements at once.
struct Run {
  size_t axis = 0;
  int64_t width = 1;

  Sizes inVectors(Sizes extents) const {
    extents[axis] /= width;
    return extents;
  }

  /// As in Matmul.cuh.
  std::string str() const {
    return llvm::formatv("{0}<{1}>", axis == innerAxis ? "AlongDepth" : "Across", width);
  }
};

using Reader = function_ref<Value(ArrayRef<Index>)>;

/// A function of a position that counts whole runs.
Value buildReader(ThreadBuilder &b, StringRef name, const Sizes &extents, Run run, Reader read);
/// The same, which also takes elements of `type`. `use` gives null if it has no result.
Value buildUser(ThreadBuilder &b, StringRef name, const Sizes &extents, Run run, DType type,
                function_ref<Value(ArrayRef<Index>, Value)> use);

/// An operand of a product, which is read at a batch, a row or column, and a term of the sum.
struct ProductOperand {
  Value tensor;
  /// Whether the terms are the rows of its matrices.
  bool isDepthFirst = false;

  Sizes extents() const;
  Value read(ThreadBuilder &b, ArrayRef<Index> at) const;
  Value buildReader(ThreadBuilder &b, StringRef name, Run run) const;
  /// The widest run that is contiguous in memory; failing that, single elements.
  Run findRun(ThreadBuilder &b) const;
};

/// The index into `matrices` of a batch, a row and a column.
Indices locateInBatch(Value matrices, ArrayRef<Index> at);

} // namespace ingot::cuda

#endif
