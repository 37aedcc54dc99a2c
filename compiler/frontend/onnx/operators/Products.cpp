// Matrix products.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Einsum.h"
#include "ops/compose/Loops.h"

namespace ingot::onnx {
namespace {

Results expandGemm(Node &n) {
  bool isGeneral = n.opset >= 29;
  if (!n.hasRank(0, isGeneral ? 1 : 2, isGeneral ? maxRank : 2) || !n.hasRank(1, 2))
    return {};
  auto oriented = [&](size_t input, StringRef flag) {
    int64_t rank = n[input].rank();
    return n.flag(flag) && rank > 1 ? n[input].moveAxis(rank - 1, rank - 2) : n[input];
  };
  auto scaled = [&](Expr x, double factor) {
    bool isExact =
        isFloat(x.dtype()) || (factor == std::floor(factor) && std::abs(factor) < 0x1p31);
    return factor == 1 ? x : (x.cast(isExact ? x.dtype() : DType::F64) * factor).cast(x.dtype());
  };
  Expr lhs = oriented(0, "transA"),
       y = scaled(broadcastMatmul(lhs, oriented(1, "transB")), n.real("alpha", 1));
  return n[2] && n.real("beta", 1) != 0 ? y + scaled(n[2], n.real("beta", 1)).broadcast(y.sizes())
                                        : y;
}

Results expandFusedMatMul(Node &n) {
  auto oriented = [&](size_t input, StringRef batchFlag, StringRef flag) {
    Expr x = n[input];
    int64_t rank = x.rank();
    if (n.flag(batchFlag) && n.require(rank >= 3 && n[0].rank() == n[1].rank(),
                                       batchFlag + " needs inputs of one rank, of at least 3"))
      x = x.moveAxis(0, rank - 2);
    return n.flag(flag) && rank > 1 ? x.moveAxis(rank - 1, rank - 2) : x;
  };
  Expr lhs = oriented(0, "transBatchA", "transA"), rhs = oriented(1, "transBatchB", "transB");
  if (!n.ok())
    return {};
  Expr y = broadcastMatmul(lhs, rhs);
  return n.real("alpha", 1) == 1 ? y : y * n.real("alpha");
}

Results expandEinsum(Node &n) {
  SmallVector<Expr> inputs = n.inputs();
  return n.ok() ? einsum(inputs, n.text("equation")) : Results();
}

/// Each token is multiplied by every group, so that no matrix is copied for it.
Results expandGroupedMatMul(Node &n) {
  if (!n.hasRank(0, 2) || !n.hasRank(1, 3) || !n.hasRank(2, 2) ||
      !n.requireEqual(n[2].sizes()[0], n[0].sizes()[0], "each token needs a row of groups"))
    return {};
  Expr weights = n.flag("transB") ? n[1] : n[1].moveAxis(1, 2);
  Size groups = weights.sizes()[0], width = weights.sizes()[1];
  if (!n.hasShape(3, {groups, width}))
    return {};
  Expr all = matmul(n[0], weights.reshape({groups * width, weights.sizes()[2]}), false,
                    /*transposeRhs=*/true)
                 .reshape({n[0].sizes()[0], groups, width});
  return takeRows(n[3] ? all + n[3] : all, n.checkedRows(n.indices(2), groups, "groups"));
}

/// A step of Gaussian elimination with partial pivoting, for matrices along the first axis. It
/// gives them and the product of their pivots.
std::pair<Expr, Expr> eliminateColumn(Expr matrices, Expr pivots, Expr step) {
  if (matrices.builder().failed())
    return {matrices, pivots};
  Expr row = positions(matrices.builder(), matrices.sizes()[1], 1, 2);
  Expr best =
      argExtreme(select(row < step, -1, apply<AbsOp>(take(matrices, step, 2))), 1, ReduceKind::Max);
  matrices =
      takeRows(matrices, select(equal(row, step), best, select(equal(row, best), step, row)));
  Expr column = take(matrices, step, 2), pivot = insertAxis(take(column, step, 1), 1);
  Expr factors = select((row > step) & ~equal(pivot, 0), column / pivot, 0);
  return {matrices - insertAxis(factors, 2) * insertAxis(take(matrices, step, 1), 1),
          pivots * select(equal(best, step), pivot, -pivot)};
}

Results expandDet(Node &n) {
  if (!n.hasRank(0, 2, maxRank))
    return {};
  Sizes others = n[0].sizes().dropBack(2);
  Size size = n[0].sizes().back();
  if (!n.require(n[0].sizes()[others.size()] == size, "the matrices must be square"))
    return {};
  Expr matrices = n[0].reshape({others.product(), size, size}).cast(DType::F64);
  Expr pivots = n.b.constant(DType::F64, {others.product(), 1}, 1);
  if (writesOut(n.b, size)) {
    for (int64_t i = 0, steps = n.fixed(size, "their size"); i < steps && n.mayUnroll(1); ++i)
      std::tie(matrices, pivots) =
          eliminateColumn(matrices, pivots, n.b.constant(DType::I64, {}, Size(i)));
  } else {
    Loop loop(n.b, n.b.constant(DType::I64, {}, size), {}, size.max(), {matrices, pivots});
    auto [next, product] = eliminateColumn(loop.carried(0, matrices.sizes()),
                                           loop.carried(1, pivots.sizes()), loop.step());
    loop.repeat({}, {next, product});
    pivots = loop.carried(1, pivots.sizes());
  }
  return pivots.cast(n[0].dtype()).reshape(others);
}

} // namespace

void addProductOperators(OperatorTable &table) {
  table.add("Det", expandDet);
  table.add("GroupedMatMul", expandGroupedMatMul);
  table.add("MatMul", [](Node &n) { return broadcastMatmul(n[0], n[1]); });
  table.add("Gemm", expandGemm);
  table.add("com.microsoft.FusedMatMul", expandFusedMatMul);
  table.add("Einsum", expandEinsum);
}

} // namespace ingot::onnx
