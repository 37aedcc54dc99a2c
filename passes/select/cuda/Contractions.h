#ifndef INGOT_PASSES_SELECT_CUDA_CONTRACTIONS_H
#define INGOT_PASSES_SELECT_CUDA_CONTRACTIONS_H

#include "ops/base/Expr.h"
#include "ops/dialect/Signature.h"

namespace ingot::cuda {

/// What `--backend` and `--tf32` leave to NVIDIA's libraries.
struct LibraryPolicy {
  /// `Products` needs only cuBLASLt.
  enum class Use : uint8_t { Nothing, WhatPays, Products, Everything };

  static LibraryPolicy of(StringRef backend, bool allowsTf32);

  Use use;
  bool allowsTf32;
};

/// What computes a product or a convolution in its place; null if it is best left as it is.
/// `weights` are the values that the weights file can hold.
Expr rewriteContraction(ExprBuilder &b, Operation *op, LibraryPolicy policy,
                        const DenseSet<Value> &weights);

} // namespace ingot::cuda

#endif
