// ONNX Runtime's MultiHeadAttention, and its Attention, which also holds the projection.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Attention.h"
#include "ops/compose/Einsum.h"

#include <cfloat>

namespace ingot::onnx {
namespace {

/// Which of the `keys` are no padding, as [batch, 1, queries or 1, keys].
Expr readPaddingMask(Node &n, size_t input, const Size &batch, const Size &keys) {
  if (!n.require(n[input].rank() >= 1 && n[input].rank() <= 3,
                 "a mask of shape " + n[input].sizes().str() + " is not supported"))
    return n[input];
  if (n[input].rank() > 1)
    return insertAxis(n[input].rank() == 2 ? insertAxis(n[input], 1) : n[input], 1) > 0;
  // Each row's end, and perhaps then each row's start.
  Size count = n[input].count();
  bool hasStarts = count != batch && (count == 2 * batch || !mayEqual(count, batch));
  n.hasShape(input, hasStarts ? 2 * batch : batch);
  auto bound = [&](const Size &first) {
    return n.indices(input).sliceAxis(0, first, batch).alongAxis(0, 4);
  };
  Expr key = positions(n.b, keys, 3, 4), isBeforeEnd = key < bound(0);
  return hasStarts ? isBeforeEnd & (key >= bound(batch)) : isBeforeEnd;
}

/// `keys` and `values` include those of the `past` tokens.
Attention::Stages attendWithMasks(Node &n, Expr queries, Expr keys, Expr values, const Size &past,
                                  size_t mask, size_t bias) {
  Attention attention{queries, keys, values, readScale(n)};
  if (!n.ok() || (n[bias] && !n.hasRank(bias, 4)))
    return attention.build();
  Size fresh = queries.sizes()[2], total = keys.sizes()[2];
  attention.bias = n[bias] ? n[bias].widened() : Expr();
  if (n[mask]) {
    Expr isToken = readPaddingMask(n, mask, queries.sizes()[0], total);
    Expr penalty = select(isToken, n.b.constant(queries.widened().dtype(), {}, 0),
                          n.real("mask_filter_value", -10000));
    attention.bias = attention.bias ? attention.bias + penalty : penalty;
  }
  if (n.flag("unidirectional") && fresh != 1) {
    n.requireEqual(total, past + fresh, "unidirectional needs as many new keys as queries");
    Expr own = positions(n.b, fresh, 2, 4);
    own = own + own.filled(past);
    attention.allowed = positions(n.b, total, 3, 4) <= own;
  }
  return attention.build();
}

Results expandMultiHeadAttention(Node &n) {
  enum Input : uint8_t { Queries, Keys, Values, Bias, Mask, ScoreBias, PastKeys, PastValues };
  int64_t heads = n.positive("num_heads");
  if (!n.require(n[Keys] && n[Values], "a key or a value that is packed with another input is not "
                                       "supported") ||
      !n.require(!n[PastKeys] == !n[PastValues],
                 "it needs both past_key and past_value, or neither") ||
      !n.hasRank(Queries, 3) || !n.hasRank(Keys, 3, n[PastKeys] ? 3 : 4) ||
      !n.hasRank(Values, n[Keys].rank()) || (n[PastKeys] && !n.hasRank(PastKeys, 4)))
    return {};
  // Keys and values that come in heads are cached ones, which have their bias already.
  Size width = n[Queries].sizes()[2];
  Size valueWidth = n[Values].sizes().back() * (n[Values].rank() == 4 ? heads : 1);
  if (!n.hasShape(Bias, 2 * width + valueWidth))
    return {};
  auto inHeads = [&](Input input) {
    Expr x = n[input];
    if (x.rank() == 4)
      return x;
    return splitHeads(
        n[Bias] ? x + n[Bias].sliceAxis(0, width * static_cast<int>(input), x.sizes()[2]) : x,
        heads);
  };
  auto withPast = [&](Input past, Input fresh) {
    return n[past] ? n.b.concat({n[past], inHeads(fresh)}, 2) : inHeads(fresh);
  };
  Expr queries = inHeads(Queries), keys = withPast(PastKeys, Keys);
  Expr values = withPast(PastValues, Values);
  for (Expr x : {keys, values})
    if (n.ok())
      n.requireEqual(x.sizes()[1], heads, "its key and value must have num_heads heads");
  Attention::Stages stages = attendWithMasks(
      n, queries, keys, values, n[PastKeys] ? n[PastKeys].sizes()[2] : 0, Mask, ScoreBias);
  DType type = queries.dtype();
  Results results{mergeHeads(stages.result.cast(type)), keys, values};
  if (n.hasOutput(3))
    results.push_back(apply<MaxOp>(stages.masked, -FLT_MAX).cast(type));
  return results;
}

/// `project` multiplies the data by the weights, in at least f32.
Results projectAndAttend(Node &n, size_t mask, size_t past, size_t scoreBias, DType type,
                         function_ref<Expr()> project) {
  enum Input : uint8_t { Data, Weights, Bias };
  int64_t heads = n.positive("num_heads");
  if (!n.hasRank(Data, 3) || !n.hasRank(Weights, 2) || (n[past] && !n.hasRank(past, 5)))
    return {};
  Size columns = n[Weights].sizes()[1];
  Sizes widths =
      n.has("qkv_hidden_sizes") ? Sizes(n.sizes("qkv_hidden_sizes", 3, 1)) : Sizes(3, columns / 3);
  if (!n.requireEqual(widths[0] + widths[1] + widths[2], columns,
                      "the " + columns.str() + " columns of its weights are not those of " +
                          "queries, keys and values of " + widths.str()) ||
      !n.hasShape(Bias, columns))
    return {};
  Expr projected = project();
  projected = (n[Bias] ? projected + n[Bias].widened() : projected).cast(type);
  auto part = [&](size_t i) {
    Size first = i == 2 ? widths[0] + widths[1] : widths[0] * i;
    return splitHeads(projected.sliceAxis(2, first, widths[i]), heads);
  };
  Expr queries = part(0), keys = part(1), values = part(2), present;
  if (n[past] || n.hasOutput(1)) {
    if (!n.requireEqual(widths[1], widths[2], "a cache needs keys and values of one width"))
      return {};
    present = stack({keys, values}, 0);
  }
  if (n[past]) {
    present = n.b.concat({n[past], present}, 3);
    keys = unstack(present, 0, 0);
    values = unstack(present, 0, 1);
  }
  Attention::Stages stages =
      attendWithMasks(n, queries, keys, values, n[past] ? n[past].sizes()[3] : 0, mask, scoreBias);
  return {mergeHeads(stages.result.cast(type)), present};
}

Results expandProjectingAttention(Node &n) {
  enum Input : uint8_t { Data, Weights, Mask = 3, Past, ScoreBias };
  return projectAndAttend(n, Mask, Past, ScoreBias, n[Data].dtype(), [&] {
    Expr data = n[Data].widened();
    return broadcastMatmul(data, n[Weights].widened());
  });
}

Results expandQuantizedAttention(Node &n) {
  enum Input : uint8_t {
    Data,
    Weights,
    DataScale = 3,
    WeightScale,
    Mask,
    DataZero,
    WeightZero,
    Past,
    Absent
  };
  return projectAndAttend(n, Mask, Past, Absent, n[DataScale].dtype(), [&] {
    Codes data{n[Data], n[DataZero] ? n.scalar(DataZero) : Expr()};
    return multiplyByWeights(n, data, n.scalar(DataScale).cast(DType::F32),
                             {Weights, WeightScale, WeightZero});
  });
}

} // namespace

void addMultiHeadAttentionOperators(OperatorTable &table) {
  table.add("com.microsoft.MultiHeadAttention", expandMultiHeadAttention);
  table.add("com.microsoft.Attention", expandProjectingAttention);
  table.add("com.microsoft.QAttention", expandQuantizedAttention);
}

} // namespace ingot::onnx
