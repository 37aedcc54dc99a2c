// Operators that make values from their attributes, or from an input's shape.

#include "compiler/frontend/mxnet/reader/Operator.h"

#include <cmath>
#include <numbers>

namespace ingot::mxnet {
namespace {

DType dtypeOr32(Settings &s) { return s.dtype("dtype").value_or(DType::F32); }

/// Unknown sizes come from the readers, as for the initial state of a recurrent cell.
void constrainFilled(PendingNode &n) {
  n.expectDType(n.output(), dtypeOr32(n));
  if (Shape shape = n.partialShape("shape"); !shape.empty() || n.hasNumpyShapes())
    n.expectShape(n.output(), shape);
}

/// Null until the readers have revealed the shape.
Expr filled(Node &n, double value) {
  if (!isKnownTensor(n.outputType()))
    return {};
  return n.b.constant(dtypeOf(n.outputType()), sizesOf(n.outputType()), value);
}

Results expandFilled(Node &n, double value) {
  Expr result = filled(n, value);
  return result ? result : Results();
}

Expr arithmeticSequence(Node &n, const Size &count, double start, double step, DType dtype) {
  Expr steps = n.b.iota(count) / static_cast<double>(n.positive("repeat", 1));
  return (steps.cast(DType::F64) * step + start).cast(dtype);
}

Results expandRange(Node &n) {
  double start = n.real("start"), step = n.real("step", 1);
  if (!n.has("stop") && n.flag("infer_range", false))
    return isKnownTensor(n.outputType())
               ? arithmeticSequence(n, sizesOf(n.outputType()).product(), start, step, dtypeOr32(n))
               : Results();
  double stop = n.has("stop") ? n.real("stop") : std::exchange(start, 0);
  double count = std::max(std::ceil((stop - start) / step), 0.0) * n.real("repeat", 1);
  if (!n.require(count >= 0 && count <= static_cast<double>(maxElements),
                 "start, stop and step do not make a range"))
    return {};
  return arithmeticSequence(n, static_cast<int64_t>(count), start, step, dtypeOr32(n));
}

Results expandRangeLike(Node &n) {
  int64_t axis = n.has("axis") ? n.axis("axis", 0, n[0].rank()) : 0;
  if (!n.ok())
    return {};
  Sizes shape = n.has("axis") ? n[0].sizes().slice(axis, 1) : n[0].sizes();
  return arithmeticSequence(n, shape.product(), n.real("start", 0), n.real("step", 1), n[0].dtype())
      .reshape(shape);
}

Results expandLinspace(Node &n) {
  int64_t count = n.integer("num"), gaps = count - n.flag("endpoint", true);
  double start = n.real("start"), span = n.real("stop") - start;
  return arithmeticSequence(n, count, start, gaps > 0 ? span / static_cast<double>(gaps) : 0,
                            dtypeOr32(n));
}

Results expandEye(Node &n) {
  int64_t rows = n.integer("N"), columns = n.integer("M", rows);
  Expr across = positions(n.b, columns == 0 && !n.hasNumpyShapes() ? rows : columns, 1, 2);
  return equal(across - positions(n.b, rows, 0, 2), n.real("k", 0)).cast(dtypeOr32(n));
}

Results expandIndexArray(Node &n) {
  Axes axes = n.has("axes") ? n.axes("axes", n[0].rank()) : sequence(0, n[0].rank());
  if (!n.require(!axes.empty(), "it needs an axis"))
    return {};
  auto coordinates = llvm::map_to_vector(axes, [&](int64_t axis) {
    return positions(n.b, n[0].sizes()[axis], axis, n[0].rank()).broadcast(n[0].sizes());
  });
  return stack(coordinates, n[0].rank());
}

Expr uniform(Node &n, Expr like) {
  double low = n.real("low", 0), high = n.real("high", 1);
  return (n.state.random(n.b, like.sizes()) * (high - low) + low).cast(like.dtype());
}

/// By the Box-Muller transform.
Expr normal(Node &n, Expr like) {
  Expr radius = apply<SqrtOp>(apply<Log1pOp>(-n.state.random(n.b, like.sizes())) * -2);
  Expr turn = apply<CosOp>(n.state.random(n.b, like.sizes()) * (2 * std::numbers::pi));
  return (radius * turn * n.real("scale", 1) + n.real("loc", 0)).cast(like.dtype());
}

template <Expr (*draw)(Node &, Expr)>
Results expandRandom(Node &n) {
  Expr like = n.inputCount() > 0 ? n[0] : filled(n, 0);
  return like ? draw(n, like) : Results();
}

} // namespace

void addSourceOperators(OperatorTable &table) {
  auto shaped = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    table.add(names, {expand, {}, constrainFilled});
  };
  shaped({"_zeros", "_npi_zeros", "_zeros_without_dtype"},
         [](Node &n) { return expandFilled(n, 0); });
  shaped({"_ones", "_npi_ones"}, [](Node &n) { return expandFilled(n, 1); });
  shaped({"_full", "_npi_full"}, [](Node &n) { return expandFilled(n, n.real("value")); });
  shaped({"_random_uniform", "random_uniform", "uniform"}, expandRandom<uniform>);
  shaped({"_random_normal", "random_normal", "normal"}, expandRandom<normal>);
  table.add({"_random_uniform_like"}, {expandRandom<uniform>});
  table.add({"_random_normal_like"}, {expandRandom<normal>});

  table.add({"_arange", "_npi_arange"},
            {expandRange, {}, [](PendingNode &n) { n.expectDType(n.output(), dtypeOr32(n)); }});
  table.add({"_linspace", "_npi_linspace"}, {expandLinspace, {}});
  table.add({"_eye", "_npi_eye"}, {expandEye, {}});
  table.add({"_contrib_arange_like", "_npx_arange_like"}, {expandRangeLike});

  auto ofShape = [&](ArrayRef<StringRef> names, Results (*expand)(Node &)) {
    table.add(names, {.expand = expand, .constrain = unconstrained});
  };
  ofShape({"_contrib_index_array"}, expandIndexArray);
  ofShape({"shape_array", "_npx_shape_array"}, [](Node &n) -> Results {
    return Quantity::vector(
        n.b, DType::I64,
        llvm::map_to_vector(n[0].sizes(), [&](const Size &size) { return n.number(size); }));
  });
  ofShape({"size_array"},
          [](Node &n) -> Results { return n.b.constant(DType::I64, 1, n[0].count()); });
  ofShape({"_npi_full_like"}, [](Node &n) -> Results {
    return n.b.constant(n.dtype("dtype").value_or(n[0].dtype()), n[0].sizes(),
                        n.real("fill_value"));
  });
}

} // namespace ingot::mxnet
