// Attention as ONNX 1.24 defines it. The library's own body for it predates corrections to the
// masks.

#include "compiler/frontend/onnx/reader/Operators.h"

#include <cmath>

namespace ingot::onnx {
namespace {

enum AttentionInput : uint8_t { Queries, Keys, Values, Mask, PastKeys, PastValues, Lengths };

/// As [batch, heads, length, width].
Expr splitHeads(Node &n, AttentionInput input, StringRef count) {
  Sizes shape = n[input].sizes();
  if (shape.size() == 4)
    return n[input];
  int64_t heads = n.positive(count, 0);
  n.requireEqual(shape[2] % heads, 0, count + " does not divide " + shape[2].str());
  return n[input].reshape({shape[0], shape[1], heads, shape[2] / heads}).moveAxis(2, 1);
}

/// Gives each head of the queries its own copy.
Expr repeatHeads(Expr x, const Size &heads) {
  Sizes s = x.sizes();
  if (x.builder().failed() || s[1] == heads)
    return x;
  return insertAxis(x, 2)
      .broadcast({s[0], s[1], heads / s[1], s[2], s[3]})
      .reshape({s[0], heads, s[2], s[3]});
}

/// What is added to the scores; null if nothing.
Expr buildBias(Node &n, DType type, const Size &queries, const Size &keys) {
  Expr bias;
  if (n[Mask]) {
    bias = n[Mask].dtype() == DType::Bool ? select(n[Mask], n.b.constant(type, {}, 0), -HUGE_VAL)
                                          : n[Mask].cast(type);
    // From opset 24 on, a short mask hides the other keys. Before, it could only be broadcast.
    if (Sizes none(bias.rank(), 0), after = none; n.opset >= 24 && !none.empty()) {
      after.back() = keys - bias.sizes().back();
      bias = bias.pad(none, after, -HUGE_VAL);
    }
    bias = bias.rank() == 0 ? bias.reshape(1) : bias;
  }
  auto allow = [&](Expr isAllowed) {
    bias = select(isAllowed, bias ? bias : n.b.constant(type, {}, 0), -HUGE_VAL);
  };
  // The queries are the last of the keys that count.
  Expr key = positions(n.b, keys, 3, 4), own = positions(n.b, queries, 2, 4);
  if (n[PastKeys])
    own = own + own.filled(n[PastKeys].sizes()[2]);
  if (n[Lengths]) {
    Expr length = n.indices(Lengths).alongAxis(0, 4);
    own = n[PastKeys] ? own : own + (length - length.filled(queries));
    allow(key < length);
  }
  if (n.flag("is_causal"))
    allow(key <= own);
  if (int64_t left = n.integer("left_window_size", -1); left >= 0)
    allow(own - key <= static_cast<double>(left));
  if (int64_t right = n.integer("right_window_size", -1); right >= 0)
    allow(key - own <= static_cast<double>(right));
  return bias;
}

Results expandAttention(Node &n) {
  if (!n.hasRank(Queries, 3, 4) || !n.hasRank(Keys, n[Queries].rank()) ||
      !n.hasRank(Values, n[Queries].rank()))
    return {};
  Expr queries = splitHeads(n, Queries, "q_num_heads");
  auto withPast = [&](AttentionInput past, AttentionInput fresh) {
    Expr x = splitHeads(n, fresh, "kv_num_heads");
    return n[past] ? n.b.concat({n[past], x}, 2) : x;
  };
  Expr keys = withPast(PastKeys, Keys), values = withPast(PastValues, Values);
  if (!n.ok())
    return {};
  Size heads = queries.sizes()[1], shared = keys.sizes()[1];
  StringRef misfit = "the keys' heads must divide the queries'";
  if (!n.requireAtMost(1, shared, misfit) || !n.requireEqual(heads % shared, 0, misfit) ||
      !n.requireEqual(values.sizes()[1], shared, misfit))
    return {};

  int64_t width = n.has("scale") ? 1 : n.fixed(queries.sizes()[3], "the width of a head");
  if (!n.ok())
    return {};
  Expr scaled = queries.widened() * n.real("scale", 1 / std::sqrt(static_cast<double>(width)));
  DType type = scaled.dtype();
  Expr bias = buildBias(n, type, queries.sizes()[2], keys.sizes()[2]);
  double cap = n.real("softcap");
  SmallVector<Expr> stages{matmul(scaled, repeatHeads(keys.widened(), heads), false, true)};
  stages.push_back(cap > 0 ? apply<TanhOp>(stages[0] / cap) * cap : stages[0]);
  stages.push_back(bias ? stages[1] + bias.broadcast(stages[1].sizes()) : stages[1]);
  if (!n.ok())
    return {};
  DType precision = n.dtype("softmax_precision", type) == DType::F64 ? DType::F64 : type;
  Expr weights =
      n.b.create<SoftmaxOp>(stages[2].cast(precision), 3, /*logarithm=*/false).cast(type);
  // A query that may see no key gives zeros.
  if (bias && bias.count() != 0 && (n[Mask] || n[Lengths] || n.has("left_window_size")))
    weights = select(equal(bias.reduce(ReduceKind::Max, bias.rank() - 1), -HUGE_VAL), 0, weights);
  stages.push_back(weights);

  Expr mixed = repeatHeads(values.widened(), heads);
  Expr y = matmul(weights.cast(mixed.dtype()), mixed).cast(queries.dtype());
  int64_t shown = n.integer("qk_matmul_output_mode");
  if (!n.require(shown >= 0 && shown < std::ssize(stages),
                 "qk_matmul_output_mode must be from 0 to 3"))
    return {};
  if (Sizes s = y.sizes(); n[Queries].rank() == 3)
    y = y.moveAxis(1, 2).reshape({s[0], s[2], s[1] * s[3]});
  return {y, keys, values, stages[shown].cast(queries.dtype())};
}

} // namespace

void addAttentionOperators(OperatorTable &table) { table.add("Attention", expandAttention); }

} // namespace ingot::onnx
