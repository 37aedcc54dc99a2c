// Rotary positions: the standard's operator, and ONNX Runtime's of the same name.

#include "ops/compose/Rotary.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Attention.h"

namespace ingot::onnx {
namespace {

/// Rotates input 0, which has `heads` unless it has an axis for them.
Expr rotateInput(Node &n, Rotation rotation, const Size &heads) {
  Expr x = n[0].rank() == 3 ? splitHeads(n[0], heads) : n[0];
  if (!n.ok())
    return x;
  Size width =
      n.integer("rotary_embedding_dim") == 0 ? x.sizes()[3] : n.positive("rotary_embedding_dim");
  Size pairs = rotation.cosines.sizes().back();
  n.requireEqual(width, 2 * pairs,
                 "it rotates " + width.str() + " elements, but its tables are for " + pairs.str() +
                     " pairs");
  rotation.isInterleaved = n.flag("interleaved");
  Expr y = rotation.turn(x).cast(x.dtype());
  return n[0].rank() == 3 ? mergeHeads(y) : y;
}

Results expandStandardRotary(Node &n) {
  enum Input : uint8_t { Data, Cosines, Sines, Positions };
  if (!n.hasRank(Data, 3, 4) || (n[Positions] && !n.hasRank(Positions, 2)))
    return {};
  if (!n[Positions] && (!n.hasRank(Cosines, 3) || !n.hasShape(Sines, n[Cosines].sizes())))
    return {};
  Rotation rotation = n[Positions] ? lookUpRotation(n, Cosines, Sines, n.indices(Positions))
                                   : Rotation{n[Cosines], n[Sines]};
  return rotateInput(n, rotation, n[Data].rank() == 3 ? n.positive("num_heads", 0) : 1);
}

Results expandContribRotary(Node &n) {
  enum Input : uint8_t { Data, Positions, Cosines, Sines };
  if (!n.hasRank(Data, 3, 4) || !n.hasRank(Positions, 0, 2) || !n.hasRank(Cosines, 2))
    return {};
  Sizes shape = n[Data].sizes();
  Size length = shape[shape.size() - 2];
  Expr at = n.indices(Positions);
  if (at.rank() < 2)
    at = n.scalar(Positions).cast(DType::I64) + positions(n.b, length, 1, 2);
  else if (n.hasShape(Positions, {shape[0], length}))
    at = n.indices(Positions);

  Size heads = 1;
  if (shape.size() == 3 && n.integer("num_heads") != 0)
    heads = n.positive("num_heads");
  else if (shape.size() == 3 && n.require(n.integer("rotary_embedding_dim") == 0,
                                          "rotary_embedding_dim needs num_heads"))
    heads = maxOf(shape[2] / maxOf(2 * n[Cosines].sizes()[1], 1), 1);
  return rotateInput(n, lookUpRotation(n, Cosines, Sines, at), heads);
}

} // namespace

Rotation lookUpRotation(Node &n, size_t cosines, size_t sines, Expr at) {
  if (!n.hasRank(cosines, 2) || !n.hasShape(sines, n[cosines].sizes()))
    return {at, at};
  at = n.checkedRows(at, n[cosines].sizes()[0], "cos_cache");
  return {take(n[cosines], at, 0), take(n[sines], at, 0)};
}

void addRotaryOperators(OperatorTable &table) {
  table.add("RotaryEmbedding", expandStandardRotary);
  table.add("com.microsoft.RotaryEmbedding", expandContribRotary);
}

} // namespace ingot::onnx
