// Matrix products in their many spellings.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Einsum.h"

namespace ingot::mxnet {
namespace {

Results expandDot(Node &n) {
  Expr lhs = n[0], rhs = n[1];
  if (!n.require(lhs.rank() > 0 && rhs.rank() > 0, "both inputs need an axis"))
    return {};
  // Transposing moves the contracted axis to the other end, and keeps the others' order.
  bool lhsT = n.flag("transpose_a", false), rhsT = n.flag("transpose_b", false);
  auto asMatrix = [](Expr x, bool contractsFirst, Sizes &kept) {
    Sizes others = contractsFirst ? x.sizes().dropFront() : x.sizes().dropBack();
    llvm::append_range(kept, others);
    return contractsFirst ? x.reshape({x.sizes().front(), others.product()})
                          : x.reshape({others.product(), x.sizes().back()});
  };
  Sizes shape;
  lhs = asMatrix(lhs, lhsT, shape);
  rhs = asMatrix(rhs, !rhsT, shape);
  return n.reshapeResult(matmul(lhs, rhs, lhsT, rhsT), shape);
}

Results expandBatchDot(Node &n) {
  return matmul(n[0], n[1], n.flag("transpose_a", false), n.flag("transpose_b", false));
}

/// `axis` is that of the matrices' rows.
Results expandGemm(Node &n) {
  int64_t rank = n[0].rank(), axis = n.axis("axis", -2, rank);
  if (!n.require(axis < rank - 1 && n[1].rank() == rank,
                 "it needs inputs of one rank, and an axis before the last"))
    return {};
  Expr lhs = n[0].moveAxis(axis, rank - 2), rhs = n[1].moveAxis(axis, rank - 2);
  Expr y = matmul(lhs, rhs, n.flag("transpose_a", false), n.flag("transpose_b", false)) *
           n.real("alpha", 1);
  y = y.moveAxis(rank - 2, axis);
  return n.inputCount() == 3 ? n.b.create<AddOp>(y, n[2].conform(y.sizes()) * n.real("beta", 1))
                             : y;
}

Results expandGram(Node &n) {
  bool transposes = n.flag("transpose", false);
  return matmul(n[0], n[0], transposes, !transposes) * n.real("alpha", 1);
}

Results expandTriangularProduct(Node &n) {
  if (!n.require(n[0].rank() >= 2, "it needs matrices"))
    return {};
  Expr row = positions(n.b, n[0].sizes().back(), 0, 2),
       column = positions(n.b, n[0].sizes().back(), 1, 2);
  Expr triangle = select(n.flag("lower", true) ? column <= row : column >= row, n[0], 0);
  bool transposes = n.flag("transpose", false);
  return (n.flag("rightside", false) ? matmul(n[1], triangle, false, transposes)
                                     : matmul(triangle, n[1], transposes)) *
         n.real("alpha", 1);
}

Results expandKhatriRao(Node &n) {
  Expr y = n[0];
  for (Expr x : n.inputs())
    n.require(x.rank() == 2 && n[0].rank() == 2 && n.needEqual(x.sizes()[1], n[0].sizes()[1]),
              "it needs matrices of one width");
  for (size_t i = 1; n.ok() && i < n.inputCount(); ++i)
    y = unstack(groupAxes(insertAxis(y, 1) * n[i], 0, 2), 0, 0);
  return y;
}

/// Part `part` of `parts` interleaved projections, [length, batch, heads * parts * width], as
/// [batch * heads, length, width].
Expr deinterleave(Node &n, Expr x, int64_t part, int64_t parts) {
  int64_t heads = n.positive("heads");
  if (!n.require(x.rank() == 3 && n.needAtMost(1, x.sizes()[2]) &&
                     n.needMultiple(x.sizes()[2], heads * parts),
                 x.sizes().str() + " is not (length, batch, a multiple of " + Twine(heads * parts) +
                     ")"))
    return x;
  Sizes split{x.sizes()[0], x.sizes()[1] * heads, parts, x.sizes()[2] / heads / parts};
  return unstack(x.reshape(split), 2, part).moveAxis(0, 1);
}

Results scoreKeys(Node &n, Expr queries, Expr keys) {
  if (!n.ok())
    return {};
  return matmul(queries, keys, false, true) / n.number(keys.sizes().back()).squareRoot();
}

/// The values are the last of each head's `parts`.
template <int64_t parts>
Results expandAttend(Node &n) {
  Expr values = deinterleave(n, n[0], parts - 1, parts);
  if (!n.ok())
    return {};
  Expr y = matmul(n[1], values).moveAxis(0, 1);
  return y.reshape({y.sizes()[0], n[0].sizes()[1], n[0].sizes()[2] / parts});
}

Results expandEinsum(Node &n) { return einsum(n.inputs(), n.text("subscripts").value_or("")); }

Results tensordot(Node &n, ArrayRef<int64_t> leftAxes, ArrayRef<int64_t> rightAxes) {
  if (!n.require(leftAxes.size() == rightAxes.size(), "the inputs must sum over as many axes"))
    return {};
  std::string lhs = spareLabels(n[0].rank()), rhs = spareLabels(n[1].rank(), 1);
  for (auto [left, right] : llvm::zip(leftAxes, rightAxes))
    rhs[right] = lhs[left];
  std::string both = lhs + rhs, output;
  llvm::copy_if(both, std::back_inserter(output),
                [&](char c) { return llvm::count(both, c) == 1; });
  return einsum(n.inputs(), {lhs, rhs}, output);
}

Results expandTensordot(Node &n) {
  return tensordot(n, n.axes("a_axes_summed", n[0].rank()), n.axes("b_axes_summed", n[1].rank()));
}

Results expandTensordotOverLast(Node &n) {
  int64_t count = n.integer("axes");
  if (!n.require(count >= 0 && count <= std::min(n[0].rank(), n[1].rank()), "axes is out of range"))
    return {};
  return tensordot(n, sequence(n[0].rank() - count, n[0].rank()), sequence(0, count));
}

Results expandNumpyDot(Node &n) {
  if (n[0].rank() == 0 || n[1].rank() == 0)
    return n[0] * n[1];
  return tensordot(n, n[0].rank() - 1, std::max<int64_t>(n[1].rank() - 2, 0));
}

Results expandNumpyMatmul(Node &n) { return broadcastMatmul(n[0], n[1]); }

} // namespace

void addProductOperators(OperatorTable &table) {
  auto binary = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    table.add(names, {expand, {"lhs", "rhs"}});
  };
  binary({"dot"}, expandDot);
  binary({"batch_dot", "_npx_batch_dot"}, expandBatchDot);
  binary({"linalg_gemm2", "_linalg_gemm2"}, expandGemm);
  binary({"linalg_trmm", "_linalg_trmm"}, expandTriangularProduct);
  binary({"_np_dot"}, expandNumpyDot);
  binary({"_npi_matmul"}, expandNumpyMatmul);
  binary({"_npi_tensordot"}, expandTensordot);
  binary({"_npi_tensordot_int_axes"}, expandTensordotOverLast);
  table.add({"linalg_gemm", "_linalg_gemm"}, {expandGemm, {"A", "B", "C"}});
  table.add({"linalg_syrk", "_linalg_syrk"}, {expandGram});
  table.add({"khatri_rao"}, {.expand = expandKhatriRao, .listInputs = variadicInputs});
  table.add({"_npi_einsum"}, {.expand = expandEinsum, .listInputs = variadicInputs});

  table.add({"_contrib_interleaved_matmul_selfatt_qk"}, {[](Node &n) {
              Expr queries = deinterleave(n, n[0], 0, 3);
              return scoreKeys(n, queries, deinterleave(n, n[0], 1, 3));
            }});
  binary({"_contrib_interleaved_matmul_encdec_qk"}, [](Node &n) {
    Expr queries = deinterleave(n, n[0], 0, 1);
    return scoreKeys(n, queries, deinterleave(n, n[1], 0, 2));
  });
  binary({"_contrib_interleaved_matmul_selfatt_valatt"}, expandAttend<3>);
  binary({"_contrib_interleaved_matmul_encdec_valatt"}, expandAttend<2>);
}

} // namespace ingot::mxnet
