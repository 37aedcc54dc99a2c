// Attention as ONNX 1.24 defines it. The library's own body for it predates corrections to the
// masks.

#include "ops/compose/Attention.h"
#include "compiler/frontend/onnx/reader/Operators.h"

#include <cmath>

namespace ingot::onnx {
namespace {

enum AttentionInput : uint8_t { Queries, Keys, Values, Mask, PastKeys, PastValues, Lengths };

/// As [batch, heads, length, width].
Expr readHeads(Node &n, AttentionInput input, StringRef count) {
  return n[input].rank() == 4 ? n[input] : splitHeads(n[input], n.positive(count, 0));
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
  Expr queries = readHeads(n, Queries, "q_num_heads");
  auto withPast = [&](AttentionInput past, AttentionInput fresh) {
    Expr x = readHeads(n, fresh, "kv_num_heads");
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

  Attention::Stages stages =
      Attention{.queries = queries,
                .keys = keys,
                .values = values,
                .scale = n.has("scale") ? std::optional(n.real("scale")) : std::nullopt,
                .softcap = n.real("softcap"),
                .bias =
                    buildBias(n, queries.widened().dtype(), queries.sizes()[2], keys.sizes()[2]),
                .toleratesBlindQueries = n[Mask] || n[Lengths] || n.has("left_window_size"),
                .hasSoftmaxInF64 = n.dtype("softmax_precision") == DType::F64}
          .build();
  std::array scores{stages.products, stages.capped, stages.masked, stages.weights};
  int64_t shown = n.integer("qk_matmul_output_mode");
  if (!n.require(shown >= 0 && shown < std::ssize(scores),
                 "qk_matmul_output_mode must be from 0 to 3"))
    return {};
  Expr y = stages.result.cast(queries.dtype());
  return {n[Queries].rank() == 3 ? mergeHeads(y) : y, keys, values,
          scores[shown].cast(queries.dtype())};
}

} // namespace

std::optional<double> readScale(Node &n) {
  return n.real("scale") != 0 ? std::optional(n.real("scale")) : std::nullopt;
}

void addAttentionOperators(OperatorTable &table) { table.add("Attention", expandAttention); }

} // namespace ingot::onnx
