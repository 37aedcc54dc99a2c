// Matrix products and distances.

#include "compiler/frontend/torch/reader/Operators.h"
#include "ops/compose/Einsum.h"

namespace ingot::torch {

namespace {

/// `beta * self + alpha * product`. With a `beta` of 0, not even a NaN of `self` counts.
Expr addToProduct(Node &n, Expr product) {
  double alpha = n.real("alpha", 1), beta = n.real("beta", 1);
  Expr addend = n.operand(0), scaled = alpha == 1 ? product : product * alpha;
  return beta == 0 ? scaled : scaled + (beta == 1 ? addend : addend * beta);
}

Expr expandEinsum(Node &n) {
  n.ignore({"path"});
  SmallVector<Expr> tensors = n.list(1);
  if (!n.require(!tensors.empty() &&
                     llvm::all_of(tensors, [](Expr x) { return static_cast<bool>(x); }),
                 "it needs tensors"))
    return n.b.fail("");
  for (Expr &tensor : tensors)
    tensor = tensor.cast(n.computedType());
  return einsum(tensors, n.text(0));
}

Expr expandTensordot(Node &n) {
  Expr lhs = n.operand(0), rhs = n.operand(1);
  Axes left = n.resolve(n.integers(2), lhs.rank()), right = n.resolve(n.integers(3), rhs.rank());
  if (!n.require(left.size() == right.size(), "it needs as many axes of each"))
    return lhs;
  std::string first = spareLabels(lhs.rank()), second = spareLabels(rhs.rank(), 1),
              output = first + second;
  for (auto [own, other] : llvm::zip(left, right)) {
    llvm::erase(output, first[own]);
    llvm::erase(output, std::exchange(second[other], first[own]));
  }
  return einsum({lhs, rhs}, {first, second}, output);
}

Expr expandBilinear(Node &n) {
  Expr y = einsum({n.operand(0), n.operand(2), n.operand(1)}, "...i,oij,...j->...o");
  return n.has("bias") ? y + n.operand("bias") : y;
}

/// Each row is multiplied by every group, so that no matrix is copied for it.
Expr expandGroupedProduct(Node &n) {
  Expr x = n.operand(0), weights = n.operand(1), ends = n[2].cast(DType::I64);
  if (!n.hasRank(x, 2, 2) || !n.hasRank(weights, 3, 3) || !n.hasRank(ends, 1, 1))
    return x;
  Expr group = (positions(n.b, x.sizes()[0], 0, 2) >= ends).cast(DType::I64).sum(1);
  Expr own = unstack(takeRows(einsum({x, weights}, "rk,gkc->rgc"), group), 1, 0);
  return select(group < group.filled(ends.count()), own, 0);
}

/// Between each row of one and each of the other.
Expr measureDistances(Node &n, Expr lhs, Expr rhs) {
  if (!n.hasRank(lhs, 2) || !n.hasRank(rhs, 2))
    return lhs;
  Expr differences = insertAxis(lhs, lhs.rank() - 1) - insertAxis(rhs, rhs.rank() - 2);
  int64_t last = differences.rank() - 1;
  return unstack(normOf(n, differences, last, n.real("p", 2)), last, 0);
}

Expr expandPairwiseDistances(Node &n) {
  Expr all = measureDistances(n, n.operand(0), n.operand(0));
  if (!n.hasRank(all, 2, 2))
    return all;
  Size rows = all.sizes()[0];
  Expr isAbove = (heightAboveDiagonal(all) > 0).reshape(all.count());
  return take(all.reshape(all.count()),
              n.b.createAs<FindOp>(DType::I64, rows * (rows - 1) / 2, isAbove), 0);
}

Expr expandCosineSimilarity(Node &n) {
  auto [lhs, rhs] = broadcastTogether(n.operand(0), n.operand(1));
  int64_t axis = n.axis("dim", lhs, 1);
  auto unit = [&](Expr x) { return x / apply<MaxOp>(normOf(n, x, axis, 2), n.real("eps", 1e-8)); };
  Expr first = unit(lhs);
  return unstack((first * unit(rhs)).sum(axis), axis, 0);
}

Expr expandCross(Node &n) {
  auto [lhs, rhs] = broadcastTogether(n.operand(0), n.operand(1));
  int64_t axis = n.axis("dim", lhs, -1);
  auto turned = [&](Expr x, int64_t by) {
    return n.b.concat({x.sliceAxis(axis, by, 3 - by), x.sliceAxis(axis, 0, by)}, axis);
  };
  Expr first = turned(lhs, 1) * turned(rhs, 2);
  return first - turned(lhs, 2) * turned(rhs, 1);
}

} // namespace

Expr applyLinear(Expr x, Expr weight, Expr bias) {
  Expr y = broadcastMatmul(x, weight.rank() == 2 ? weight.transpose({1, 0}) : weight);
  return bias ? y + bias.cast(y.dtype()) : y;
}

void addProductOperators(OperatorTable &table) {
  table.add("matmul linalg_matmul mm bmm mv dot _int_mm",
            [](Node &n) { return broadcastMatmul(n.operand(0), n.operand(1)); });
  table.add("addmm addmv baddbmm",
            [](Node &n) { return addToProduct(n, broadcastMatmul(n.operand(1), n.operand(2))); });
  table.add("linear",
            [](Node &n) { return applyLinear(n.operand(0), n.operand(1), n.optional("bias")); });
  table.add("outer ger", [](Node &n) { return n.operand(0).alongAxis(0, 2) * n.operand(1); });
  table.add("einsum", expandEinsum);
  table.add("tensordot", expandTensordot);
  table.add("bilinear", expandBilinear);
  table.add("_grouped_mm transformers.grouped_mm_fallback", expandGroupedProduct);
  table.add("cdist _cdist_forward", [](Node &n) {
    n.ignore({"compute_mode"});
    return measureDistances(n, n.operand(0), n.operand(1));
  });
  table.add("pdist _pdist_forward", expandPairwiseDistances);
  table.add("cosine_similarity", expandCosineSimilarity);
  table.add("pairwise_distance", [](Node &n) {
    Expr x = withAxis(n.operand(0) - n.operand(1) + n.real("eps", 1e-6)),
         norm = normOf(n, x, x.rank() - 1, n.real("p", 2));
    return n.flag("keepdim") ? norm : unstack(norm, x.rank() - 1, 0);
  });
  table.add("linalg_cross", expandCross);
}

} // namespace ingot::torch
