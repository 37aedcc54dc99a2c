// Matrix products.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Einsum.h"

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

} // namespace

void addProductOperators(OperatorTable &table) {
  table.add("MatMul", [](Node &n) { return broadcastMatmul(n[0], n[1]); });
  table.add("Gemm", expandGemm);
  table.add("com.microsoft.FusedMatMul", expandFusedMatMul);
  table.add("Einsum", expandEinsum);
}

} // namespace ingot::onnx
