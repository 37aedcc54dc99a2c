// Operators that came with MXNet 2.0.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Activations.h"

#include <cmath>

namespace ingot::mxnet {
namespace {

template <bool logarithm>
Results expandMaskedSoftmax(Node &n) {
  int64_t axis = n.axis("axis", -1, n[0].rank());
  if (!n.ok())
    return {};
  Expr shows = n[1].cast(DType::Bool).broadcast(n[0].sizes());
  // A finite number keeps NaN out of the gradient of a row that is all hidden.
  Expr scores = select(shows, n[0].widened() / n.real("temperature", 1), -0x1p127);
  Expr y = n.b.create<SoftmaxOp>(scores, axis, logarithm);
  return select(shows, y, logarithm ? -HUGE_VAL : 0).cast(n[0].dtype());
}

Results expandTriangleOfOnes(Node &n) {
  int64_t rows = n.positive("N");
  Expr columns = positions(n.b, n.positive("M", rows), 1, 2);
  return (columns - positions(n.b, rows, 0, 2) <= n.real("k", 0))
      .cast(n.dtype("dtype").value_or(DType::F32));
}

Results expandRollAxis(Node &n) {
  int64_t rank = n[0].rank(), axis = n.axis("axis", {}, rank), start = n.integer("start", 0);
  start += start < 0 ? rank : 0;
  if (!n.require(start >= 0 && start <= rank, "start is out of range"))
    return {};
  return n[0].moveAxis(axis, start > axis ? start - 1 : start);
}

/// One count for all slices, or one for each.
Results expandRepeats(Node &n) {
  constexpr size_t mostCounts = 1 << 12;
  Expr x = n.has("axis") ? n[0] : n[0].reshape(n[0].count());
  int64_t axis = n.axis("axis", 0, x.rank());
  Integers counts = n.integers("repeats", mostCounts);
  if (!n.require(!counts.empty() && *llvm::min_element(counts) >= 0 &&
                     llvm::isInt<32>(*llvm::max_element(counts)),
                 "repeats is out of range") ||
      !n.require(counts.size() == 1 || n.needEqual(x.sizes()[axis], std::ssize(counts)),
                 "repeats needs one count, or one for each slice"))
    return {};
  if (counts.size() == 1)
    return take(x, n.b.iota(x.sizes()[axis] * counts[0]) / static_cast<double>(counts[0]), axis);
  SmallVector<Expr> sources;
  for (auto [slice, count] : llvm::enumerate(counts))
    sources.push_back(n.b.constant(DType::I64, count, static_cast<double>(slice)));
  return take(x, n.b.concat(sources, 0), axis);
}

} // namespace

void addVersion2Operators(OperatorTable &table) {
  table.add({"masked_softmax", "_npx_masked_softmax"},
            {expandMaskedSoftmax<false>, {"data", "mask"}, dtypeOfFirstInput});
  table.add({"masked_log_softmax", "_npx_masked_log_softmax"},
            {expandMaskedSoftmax<true>, {"data", "mask"}, dtypeOfFirstInput});
  table.add({"log_sigmoid"},
            {[](Node &n) { return -apply<SoftplusOp>(-n[0]); }, {"data"}, sameShapeAndDType});
  table.add({"mish"}, {[](Node &n) { return mish(n[0]); }, {"data"}, sameShapeAndDType});
  table.add({"_npi_tri"}, {expandTriangleOfOnes, {}});
  table.add({"_npi_rollaxis"}, {expandRollAxis});
  table.add({"_npi_repeats"}, {expandRepeats});
}

} // namespace ingot::mxnet
