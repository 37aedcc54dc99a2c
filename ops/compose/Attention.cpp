#include "ops/compose/Attention.h"

#include <cmath>

namespace ingot {

Expr splitHeads(Expr x, const Size &heads) {
  if (x.builder().failed())
    return x;
  Sizes shape = x.sizes();
  x.builder().requireEqual(shape[2] % heads, 0,
                           heads.str() + " heads do not divide a width of " + shape[2].str());
  return x.reshape({shape[0], shape[1], heads, shape[2] / heads}).moveAxis(2, 1);
}

Expr mergeHeads(Expr x) {
  if (x.builder().failed())
    return x;
  Sizes shape = x.sizes();
  return x.moveAxis(1, 2).reshape({shape[0], shape[2], shape[1] * shape[3]});
}

/// A view that has a head for each of the queries'. Widening it first would copy a whole cache.
static Expr repeatHeads(Expr x, const Size &heads) {
  Sizes s = x.sizes();
  if (x.builder().failed() || s[1] == heads)
    return x;
  return insertAxis(x, 2)
      .broadcast({s[0], s[1], heads / s[1], s[2], s[3]})
      .reshape({s[0], heads, s[2], s[3]});
}

static Expr weighKeys(Expr scores, Expr sink) {
  ExprBuilder &b = scores.builder();
  if (!sink || b.failed())
    return b.create<SoftmaxOp>(scores, 3, /*logarithm=*/false);
  Expr column = sink.cast(scores.dtype()).broadcast(Sizes::join({scores.sizes().dropBack(), 1}));
  return weighKeys(b.concat({scores, column}, 3), {}).sliceAxis(3, 0, scores.sizes()[3]);
}

Attention::Stages Attention::build() const {
  ExprBuilder &b = queries.builder();
  if (b.failed())
    return {queries, queries, queries, queries, queries};
  Size heads = queries.sizes()[1];
  int64_t width = scale ? 1 : b.fixed(queries.sizes()[3], "the width of a head");
  Expr scaled = queries.widened() * scale.value_or(1 / std::sqrt(static_cast<double>(width)));
  DType type = scaled.dtype();

  Expr products = matmul(scaled, repeatHeads(keys, heads).widened(), false, true);
  Expr capped = softcap > 0 ? apply<TanhOp>(products / softcap) * softcap : products;
  Expr masked = bias ? capped + bias.cast(type).broadcast(capped.sizes()) : capped;
  if (allowed)
    masked = select(allowed.broadcast(masked.sizes()), masked, -HUGE_VAL);

  Expr weights = weighKeys(masked.cast(hasSoftmaxInF64 ? DType::F64 : type), sink).cast(type);
  if (toleratesBlindQueries && bias && bias.count() != 0)
    weights = select(equal(bias.reduce(ReduceKind::Max, bias.rank() - 1), -HUGE_VAL), 0, weights);
  Expr mixed = repeatHeads(values, heads).widened();
  return {products, capped, masked, weights, matmul(weights.cast(mixed.dtype()), mixed)};
}

} // namespace ingot
