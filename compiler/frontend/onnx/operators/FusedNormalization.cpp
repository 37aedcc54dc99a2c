// ONNX Runtime's layer normalisations that also compute the sum that they normalise.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Normalization.h"

namespace ingot::onnx {
namespace {

/// Over the last axis. `shift` is optional.
Expr normalizeSum(Node &n, Expr sum, Expr scale, Expr shift, bool uncentred) {
  Expr y = standardize(sum, sum.rank() - 1, n.real("epsilon", 1e-12F), uncentred);
  y = y * scale.widened();
  return (shift ? y + shift.widened() : y).cast(scale.dtype());
}

template <bool uncentred>
Results expandSkipLayerNorm(Node &n) {
  enum Input : uint8_t { Data, Skip, Scale, Shift, Bias = uncentred ? Shift : Shift + 1 };
  if (!n.hasRank(Data, 2, 3) || !n.hasRank(Skip, 2, n[Data].rank()))
    return {};
  Sizes shape = n[Data].sizes();
  for (Input input : {Scale, Shift, Bias})
    n.hasShape(input, shape.back());
  Expr sum = n[Data].widened() + n[Skip].widened().broadcast(shape);
  sum = n[Bias] ? sum + n[Bias].widened() : sum;
  Expr y = normalizeSum(n, sum, n[Scale], uncentred ? Expr() : n[Shift], uncentred);
  return {y, Datum(), Datum(), sum.cast(y.dtype())};
}

Results expandEmbedLayerNorm(Node &n) {
  enum Input : uint8_t {
    Words,
    Segments,
    WordTable,
    PositionTable,
    SegmentTable,
    Scale,
    Shift,
    Mask,
    Positions
  };
  if (!n.hasRank(Words, 2) || !n.hasRank(WordTable, 2) ||
      !n.require(!n[Segments] == !n[SegmentTable],
                 "it needs both segment_ids and segment_embedding, or neither"))
    return {};
  Sizes shape = n[Words].sizes();
  Size width = n[WordTable].sizes()[1];
  for (Input table : {PositionTable, SegmentTable})
    if (n[table] && n.hasRank(table, 2))
      n.hasShape(table, {n[table].sizes()[0], width});
  if (!n.hasShape(Segments, shape) || !n.hasShape(Mask, shape) || !n.hasShape(Scale, width) ||
      !n.hasShape(Shift, width))
    return {};

  auto lookUp = [&](Input table, Input ids, StringRef what) {
    Expr at = n.indices(ids).broadcast(shape);
    return take(n[table], n.checkedRows(at, n[table].sizes()[0], what), 0).widened();
  };
  Expr sum = lookUp(WordTable, Words, "word_embedding");
  if (n[Positions])
    sum = sum + lookUp(PositionTable, Positions, "position_embedding");
  else if (n.requireAtMost(shape[1], n[PositionTable].sizes()[0],
                           "the sequence is longer than position_embedding"))
    sum = sum + n[PositionTable].sliceAxis(0, 0, shape[1]).widened();
  if (n[Segments])
    sum = sum + lookUp(SegmentTable, Segments, "segment_embedding");

  Expr y = normalizeSum(n, sum, n[Scale], n[Shift], /*uncentred=*/false);
  Expr lengths = n[Mask] ? equal(n[Mask], 1).cast(DType::I32).sum(1).reshape(shape[0])
                         : n.b.constant(DType::I32, shape[0], 0);
  return {y, lengths, sum.cast(y.dtype())};
}

} // namespace

void addFusedNormalizationOperators(OperatorTable &table) {
  table.add("com.microsoft.SkipLayerNormalization", expandSkipLayerNorm<false>);
  table.add("com.microsoft.SkipSimplifiedLayerNormalization", expandSkipLayerNorm<true>);
  table.add("com.microsoft.EmbedLayerNormalization", expandEmbedLayerNorm);
}

} // namespace ingot::onnx
