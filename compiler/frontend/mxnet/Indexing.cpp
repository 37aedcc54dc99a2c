// Operators that make positions or look values up by them.

#include "compiler/frontend/mxnet/Operator.h"

#include <cmath>

namespace ingot::mxnet {
namespace {

/// The slices of `table` along `axis` at `indices`, which are truncated and then clamped.
Expr take(Expr table, Expr indices, int64_t axis) {
  ArrayRef<int64_t> outer = table.shape().take_front(axis),
                    inner = table.shape().drop_front(axis + 1);
  Expr rows = table.reshape({product(outer), table.shape()[axis], product(inner)});
  Expr picked =
      table.builder().create<GatherOp>(rows, indices.cast(DType::I64).reshape(indices.size()));
  return picked.reshape(
      llvm::to_vector(llvm::concat<const int64_t>(outer, indices.shape(), inner)));
}

void constrainEmbedding(PendingNode &n) {
  n.expectShape(n.input(1), {n.positive("input_dim"), n.positive("output_dim")});
  n.sameDTypes({n.input(1), n.output()});
  std::optional<DType> dtype = n.dtype("dtype");
  // Every export names float32, which must not stand in the way of a weight of another type.
  if (dtype && dtype != DType::F32)
    n.expectDType(n.input(1), *dtype);
}

Results expandTake(Node &n) {
  int64_t axis = n.axis("axis", 0, n[0].rank());
  bool wraps = n.choice("mode", {"clip", "wrap"}) == "wrap";
  if (!n.ok())
    return {};
  Expr indices = n[1].cast(DType::I64);
  if (wraps)
    indices = apply<ModOp>(indices, static_cast<double>(n[0].shape()[axis]));
  return take(n[0], indices, axis);
}

InputNames listSequenceInputs(Settings &s) {
  if (s.flag("use_sequence_length", false))
    return {"data", "sequence_length"};
  return {"data"};
}

Results expandSequenceMask(Node &n) {
  if (n.inputCount() == 1)
    return n[0];
  int64_t time = n.choice("axis", {"0", "1"}) == "1", rank = n[0].rank();
  if (!n.require(rank >= 2 && n[1].shape() == ArrayRef(n[0].shape()[1 - time]),
                 "it needs one length for each sequence"))
    return {};
  Expr steps = n.b.iota(n[0].shape()[time]).alongAxis(time, rank);
  Expr lengths = n[1].cast(DType::I64).alongAxis(1 - time, rank);
  return select(compare(Predicate::Lt, steps, lengths), n[0], n.real("value", 0));
}

/// Unknown sizes come from the readers, as for the initial state of a recurrent cell.
void constrainFilled(PendingNode &n) {
  n.expectDType(n.output(), n.dtype("dtype").value_or(DType::F32));
  if (Shape shape = n.partialShape("shape"); !shape.empty() || n.hasNumpyShapes())
    n.expectShape(n.output(), shape);
}

Results expandFilled(Node &n, double value) {
  if (!isStaticTensor(n.outputType()))
    return {};
  return n.b.constant(dtypeOf(n.outputType()), cast<ShapedType>(n.outputType()).getShape(), value);
}

Results expandRange(Node &n) {
  double start = n.real("start"), step = n.real("step", 1);
  double stop = n.has("stop") ? n.real("stop") : std::exchange(start, 0);
  int64_t repeat = n.positive("repeat", 1);
  double count = std::ceil((stop - start) / step);
  if (!n.require(count >= 0 && count <= static_cast<double>(maxElements),
                 "start, stop and step do not make a range"))
    return {};
  Expr positions = n.b.iota({static_cast<int64_t>(count), 1});
  Expr values = (positions.cast(DType::F64) * step + start)
                    .cast(n.dtype("dtype").value_or(DType::F32))
                    .broadcast({static_cast<int64_t>(count), repeat});
  return values.reshape(values.size());
}

} // namespace

void addIndexingOperators(OperatorTable &table) {
  table.add({"Embedding"},
            {[](Node &n) { return take(n[1], n[0], 0); }, {"data", "weight"}, constrainEmbedding});
  table.add({"take"}, {expandTake, {"a", "indices"}, dtypeOfFirstInput});
  table.add({"SequenceMask"}, {.expand = expandSequenceMask,
                               .constrain = dtypeOfFirstInput,
                               .listInputs = listSequenceInputs});
  table.add({"_zeros"}, {[](Node &n) { return expandFilled(n, 0); }, {}, constrainFilled});
  table.add({"_ones"}, {[](Node &n) { return expandFilled(n, 1); }, {}, constrainFilled});
  table.add({"_full"},
            {[](Node &n) { return expandFilled(n, n.real("value")); }, {}, constrainFilled});
  table.add({"_arange"}, {expandRange, {}, sameDType});
}

} // namespace ingot::mxnet
