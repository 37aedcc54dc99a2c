// Scaled dot-product attention.

#include "ops/compose/Attention.h"
#include "compiler/frontend/torch/reader/Operators.h"

namespace ingot::torch {

namespace {

/// As [batch, heads, rows, columns], where `leading` are the axes of the batch and the heads.
Expr withHeads(Expr x, const Sizes &leading) {
  Sizes matrix = x.sizes().takeBack(2), own = x.sizes().dropBack(2);
  own.insert(own.begin(), std::max<size_t>(leading.size(), 2) - own.size(), 1);
  if (own.size() == 2)
    return x.reshape(Sizes::join({own, matrix}));
  Sizes batch = leading.dropBack();
  return x.broadcast(Sizes::join({batch, own.back(), matrix}))
      .reshape(Sizes::join({batch.product(), own.back(), matrix}));
}

/// What is added to the scores; null if nothing.
Expr readBias(Node &n, Expr queries, Expr keys, const Sizes &leading) {
  DType type = n.computedType();
  Expr bias, mask = n.optional("attn_mask");
  if (mask && n.hasRank(mask, 0, std::ssize(leading) + 2)) {
    mask =
        mask.reshape(Sizes::join({Shape(std::max<int64_t>(2 - mask.rank(), 0), 1), mask.sizes()}));
    bias =
        withHeads(mask.dtype() == DType::Bool ? select(mask, n.b.constant(type, {}, 0), -HUGE_VAL)
                                              : mask.cast(type),
                  leading);
  }
  if (!n.flag("is_causal"))
    return bias;
  Expr own = positions(n.b, n.sizeOf(queries, 2), 2, 4),
       isEarlier = positions(n.b, n.sizeOf(keys, 2), 3, 4) <= own;
  return select(isEarlier, bias ? bias : n.b.constant(type, {}, 0), -HUGE_VAL);
}

Results expandAttention(Node &n) {
  n.ignore({"enable_gqa"});
  std::array given{n[0], n[1], n[2]};
  Sizes leading;
  for (Expr x : given)
    if (n.hasRank(x, 2))
      leading = findCommonSizes(leading, x.sizes().dropBack(2));
  if (!n.ok())
    return {};
  // Keys and values may have fewer heads than the queries.
  if (given[0].rank() > 2 && given[0].sizes().dropBack(2).back() != 1)
    leading.back() = given[0].sizes().dropBack(2).back();
  Size batch = leading.empty() ? 1 : leading.dropBack().product(),
       heads = leading.empty() ? 1 : leading.back();
  auto arrange = [&](Expr x, bool isQuery) {
    x = withHeads(x, leading);
    Size own = isQuery ? heads : n.sizeOf(x, 1);
    n.requireEqual(heads % maxOf(own, 1), 0, "the keys' heads must divide the queries'");
    return x.broadcast({batch, own, n.sizeOf(x, 2), n.sizeOf(x, 3)});
  };
  Expr queries = arrange(given[0], true), keys = arrange(given[1], false),
       values = arrange(given[2], false);
  Expr bias = readBias(n, queries, keys, leading), isBlind;
  if (!n.ok())
    return {};
  // A query that sees no key gives zeros. Its scores stay finite, so that no gradient is NaN.
  if (n.has("attn_mask") && bias.count() != 0) {
    isBlind = equal(bias.reduce(ReduceKind::Max, 3), -HUGE_VAL);
    bias = n.mayDifferentiate() ? select(isBlind, 0, bias) : bias;
  }
  Attention::Stages stages =
      Attention{.queries = queries,
                .keys = keys,
                .values = values,
                .scale = n.has("scale") ? std::optional(n.real("scale")) : std::nullopt,
                .bias = bias}
          .build();
  Expr y = stages.result;
  if (double rate = n.real("dropout_p"); rate > 0 && n.ok())
    y = matmul(dropOut(n, stages.weights, rate), n.b(y.value().getDefiningOp<MatmulOp>().getRhs()));
  y = isBlind ? select(isBlind, 0, y) : y;
  return y.reshape(Sizes::join({leading, n.sizeOf(y, 2), n.sizeOf(y, 3)}));
}

} // namespace

/// Products count as finite, so that only a mask decides it and the products can fuse.
Expr findBlindRows(Expr scores) {
  auto isProduct = [](Value value) {
    return skipReshapes(value).getDefiningOp<MatmulOp>() != nullptr;
  };
  if (isProduct(scores))
    return {};
  Value deciding = scores;
  if (auto sum = deciding.getDefiningOp<AddOp>(); sum && isProduct(sum.getLhs()))
    deciding = sum.getRhs();
  if (auto stretched = deciding.getDefiningOp<BroadcastOp>())
    deciding = stretched.getInput();
  return equal(scores.builder()(deciding).reduce(ReduceKind::Max, scores.rank() - 1), -HUGE_VAL);
}

void addAttentionOperators(OperatorTable &table) {
  table.add("scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu",
            expandAttention);
}

} // namespace ingot::torch
