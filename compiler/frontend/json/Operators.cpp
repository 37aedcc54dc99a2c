#include "compiler/frontend/json/Operators.h"

#include "ops/compose/Quantized.h"

namespace ingot::json {

/// A node being expanded. The reader has checked the number of its inputs and its attributes'
/// kinds.
class Node {
public:
  Node(ForeignOp op, ExprBuilder &b, RandomSource &state) : b(b), state(state), op(op) {
    auto operand = op->operand_begin();
    while (operand != op->operand_end() || has(numberKey(inputs.size())))
      inputs.push_back(has(numberKey(inputs.size())) ? Operand(real(numberKey(inputs.size())))
                                                     : Operand(b(*operand++)));
    // A double would round a large integer.
    for (auto [i, input] : llvm::enumerate(inputs))
      if (auto whole = op.getSettings().getAs<mlir::IntegerAttr>(numberKey(i)))
        input = op.getNumOperands() > 0 && dtypeOf(op.getOperands().back()) == DType::I64
                    ? Operand(b.createAs<ConstantOp>(DType::I64, {}, whole))
                    : Operand(static_cast<double>(whole.getInt()));
  }

  Expr operator[](size_t i) const { return inputs[i].tensor; }
  bool has(StringRef key) { return op.getSettings().contains(key); }
  Attribute attribute(StringRef key) { return op.getSettings().get(key); }

  int64_t integer(StringRef key, int64_t fallback = 0) {
    auto value = op.getSettings().getAs<mlir::IntegerAttr>(key);
    return value ? value.getInt() : fallback;
  }
  double real(StringRef key, double fallback = 0) {
    auto value = op.getSettings().getAs<mlir::FloatAttr>(key);
    return value ? value.getValueAsDouble() : fallback;
  }
  Integers integers(StringRef key, ArrayRef<int64_t> fallback = {}) {
    auto value = op.getSettings().getAs<mlir::DenseI64ArrayAttr>(key);
    return Shape(value ? value.asArrayRef() : fallback);
  }
  Sizes sizes(StringRef key, const Sizes &fallback = {}) {
    return has(key) ? readSizesAttr(attribute(key)) : fallback;
  }
  /// By default 0 for each axis of the first input.
  Sizes offsets(StringRef key) { return sizes(key, Sizes(inputs[0].tensor.rank(), 0)); }
  /// By default `fallback` for each axis of the first input.
  Integers perAxis(StringRef key, int64_t fallback) {
    return integers(key, Shape(inputs[0].tensor.rank(), fallback));
  }
  DType dtype() { return static_cast<DType>(integer("dtype", llvm::to_underlying(DType::F32))); }

  /// An axis of the first input, counted from the front.
  int64_t resolve(int64_t axis) {
    int64_t rank = inputs[0].tensor.rank();
    if (axis < -rank || axis >= rank)
      b.fail(op.getKind() + " has no axis " + Twine(axis) + " in " + (*this)[0].sizes().str());
    return axis < 0 ? axis + rank : axis;
  }
  Axes axes(ArrayRef<int64_t> fallback) {
    Shape all =
        llvm::map_to_vector<4>(integers("axes", fallback), [&](int64_t i) { return resolve(i); });
    llvm::sort(all);
    return all;
  }

  ExprBuilder &b;
  RandomSource &state;
  SmallVector<Operand> inputs;

private:
  ForeignOp op;
};

namespace {

template <typename Op>
Operator unary() {
  return {Op::getOperationName().split('.').second, 1, [](Node &n) { return apply<Op>(n[0]); }};
}

template <typename Op>
Operator binary() {
  return {Op::getOperationName().split('.').second,
          2,
          [](Node &n) { return apply<Op>(n.inputs[0], n.inputs[1]); },
          {},
          /*takesNumbers=*/true};
}

Expr expandCompare(Node &n) {
  return compare(static_cast<Predicate>(n.integer("predicate")), n.inputs[0], n.inputs[1]);
}

Expr expandSelect(Node &n) {
  if (!n[0] || (!n[1] && !n[2]))
    return n.b.fail("select needs tensors for its condition and for at least one choice");
  return select(n[0], n.inputs[1], n.inputs[2]);
}

Expr expandConstant(Node &n) {
  return n.b.createAs<ConstantOp>(n.dtype(), n.sizes("shape"), n.attribute("value"));
}

Expr expandSize(Node &n) {
  return n.b.constant(n.has("dtype") ? n.dtype() : DType::I64, n.sizes("shape"),
                      n.sizes("value")[0]);
}

Expr expandUniform(Node &n) {
  if (!n.has("stream"))
    return n.state.random(n.b, n.sizes("shape"));
  return n.b.createAs<UniformRandomOp>(DType::F32, n.sizes("shape"), n.state.getSeed(),
                                       n.integer("stream"));
}

Expr expandReshape(Node &n) {
  Sizes shape = n.sizes("shape");
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    if (isValidShape(shape) && shape.product() != 0) {
      for (const Size &size : shape)
        n.b.requireAtMost(1, size, "reshape needs " + size.str() + " to be at least 1");
      *open = n[0].count() / shape.product();
    }
  }
  return n[0].reshape(shape);
}

Expr expandTranspose(Node &n) {
  return n[0].transpose(n.integers("order", Shape(llvm::reverse(sequence(0, n[0].rank())))));
}

Expr expandSlice(Node &n) {
  Sizes starts = n.offsets("starts"), sizes = n.sizes("sizes");
  // An expression such as `length - 1` is negative where there is nothing to take.
  for (auto [start, size] : llvm::zip(starts, sizes))
    start = size == 0 ? maxOf(start, 0) : start;
  Integers steps = n.perAxis("steps", 1);
  // A converted graph has slices that only make two sizes agree, and are idle once they do.
  return sizes.isFixed() ? n.b.create<SliceOp>(n[0], starts, sizes, steps)
                         : n[0].slice(starts, sizes, steps);
}

Expr expandPad(Node &n) {
  return n.b.create<PadOp>(n[0], n.offsets("before"), n.offsets("after"), n.perAxis("between", 0),
                           llvm::APFloat(n.real("fill")));
}

Expr expandConcat(Node &n) {
  return n.b.concat(llvm::map_to_vector(n.inputs, [](Operand x) { return x.tensor; }),
                    n.resolve(n.integer("axis")));
}

Expr expandWindows(Node &n) {
  return n[0].windows(n.b.fixed(n.sizes("sizes"), "the size of a window"), n.perAxis("strides", 1));
}

Expr expandOverlapAdd(Node &n) {
  Sizes shape = n.sizes("shape");
  return n.b.createAs<OverlapAddOp>(n[0].dtype(), shape, n[0],
                                    n.integers("strides", Shape(shape.size(), 1)));
}

Expr expandReduce(Node &n) {
  return n.b.create<ReduceOp>(static_cast<ReduceKind>(n.integer("kind")), n[0],
                              n.axes(sequence(0, n[0].rank())), n.has("first_wins"));
}

/// A plain matrix on the right serves every matrix on the left.
Expr expandMatmul(Node &n) {
  bool lhsT = n.has("transpose_lhs"), rhsT = n.has("transpose_rhs");
  if (n[0].rank() <= 2 || n[1].rank() != 2 || lhsT)
    return matmul(n[0], n[1], lhsT, rhsT);
  Sizes rows = n[0].sizes().dropBack();
  Expr y = matmul(n[0].reshape({rows.product(), n[0].sizes().back()}), n[1], false, rhsT);
  return y.reshape(Sizes::join({rows, y.sizes().back()}));
}

template <typename Op>
Expr expandConvolution(Node &n) {
  auto perAxis = [&](StringRef key, int64_t fallback) {
    return n.integers(key, Shape(std::max<int64_t>(n[0].rank() - 2, 0), fallback));
  };
  // The filter says how many channels there are.
  Sizes shape = n[0].sizes(), filter = n[1].sizes();
  if (!std::is_same_v<Op, ConvFilterOp> && shape.size() == filter.size() && filter.size() > 2)
    shape.back() = std::is_same_v<Op, ConvOp> ? filter.dropBack().back() * n.integer("groups", 1)
                                              : filter.back();
  ConvWindow window{perAxis("strides", 1),   perAxis("dilations", 1), perAxis("pad_before", 0),
                    perAxis("pad_after", 0), n.integer("groups", 1),  n.integer("zero_point")};
  Expr first = n[0].conform(shape);
  if (std::is_same_v<Op, ConvOp>)
    return conv(first, n[1], window);
  return (std::is_same_v<Op, ConvFilterOp> ? convFilter : convTranspose)(first, n[1], window,
                                                                         n.sizes("shape"));
}

Expr expandSoftmax(Node &n) { return n.b.create<SoftmaxOp>(n[0], n.axes(-1), n.has("logarithm")); }

Expr expandStandardize(Node &n) {
  return n.b.create<StandardizeOp>(n[0], n.axes(-1), llvm::APFloat(n.real("epsilon", 1e-5)),
                                   n.has("uncentred"));
}

Expr expandExpect(Node &n) {
  return n.b.create<ExpectOp>(n[0], n[1], cast<mlir::StringAttr>(n.attribute("message")));
}

Expr expandBatchNorm(Node &n) {
  int64_t axis = n.resolve(n.integer("axis", -1));
  if (n.b.failed())
    return n[0];
  Sizes shape = n[0].sizes(), channels = n[1].sizes();
  shape[axis] = channels.product();
  return n.b.create<BatchNormOp>(n[0].conform(shape), n[1], n[2].conform(channels),
                                 n[3].conform(channels), axis);
}

Expr expandScatter(Node &n) {
  Sizes shape = n.sizes("shape"), updates = shape;
  if (updates.size() == 3)
    updates[1] = n[1].count();
  Value table = n.inputs.size() > 2 ? n[2].conform(shape) : Value();
  return n.b.createAs<ScatterOp>(n[0].dtype(), shape, n[0].conform(updates), n[1].cast(DType::I64),
                                 table, static_cast<ReduceKind>(n.integer("kind")),
                                 n.has("overwrites"));
}

Expr expandDecode(Node &n) {
  return n.b.create<DecodeOp>(n[0], n[1], n.inputs.size() > 2 ? n[2] : Expr(), n.integer("bits"));
}

Expr expandScan(Node &n) {
  int64_t axis = n.resolve(n.integer("axis", -1));
  return cumulative(n[0], axis, static_cast<ReduceKind>(n.integer("kind")));
}

Expr expandArgsort(Node &n) {
  return argsort(n[0], n.resolve(n.integer("axis", -1)), n.has("descending"),
                 n.has("count") ? std::optional(n.sizes("count")[0]) : std::nullopt);
}

Expr expandNms(Node &n) {
  Sizes boxes = n[1].sizes();
  Expr corners = boxes.size() == 2 ? n[0].conform({boxes[0], 4, boxes[1]}) : n[0];
  return n.b.create<NmsOp>(corners, n[1], n[2].conform(boxes), ValueRange(),
                           llvm::APFloat(n.real("threshold")), n.has("inclusive"));
}

Expr expandLoss(Node &n) {
  auto measures = llvm::map_to_vector(llvm::drop_begin(n.inputs, 3),
                                      [](Operand x) { return x.tensor.value(); });
  return n.b.create<LossOp>(n[0], n[1], n[2].conform(n[0].sizes()), measures, n.has("scaled"),
                            n.has("summed"));
}

std::vector<Operator> listOperators() {
  using Kind = Parameter::Kind;
  constexpr bool required = true;
  const Parameter shape{"shape", Kind::Sizes, required}, axis{"axis", Kind::Integer},
      axes{"axes", Kind::Integers};
  auto list = [](StringRef name) { return Parameter{name, Kind::Integers}; };
  auto offsets = [](StringRef name) { return Parameter{name, Kind::Offsets}; };
  auto flag = [](StringRef name) { return Parameter{name, Kind::Flag}; };
  const SmallVector<Parameter, 0> window{list("strides"),
                                         list("dilations"),
                                         list("pad_before"),
                                         list("pad_after"),
                                         {"groups", Kind::Integer}};
  SmallVector<Parameter, 0> windowAndShape = window, windowAndZero = window;
  windowAndZero.push_back({"zero_point", Kind::Integer});
  windowAndShape.push_back(shape);
  auto ofOneType = [](Operator definition, size_t first, size_t end) {
    definition.firstOfOneType = first;
    definition.endOfOneType = end;
    return definition;
  };
  auto nms = [&](StringRef name) {
    return ofOneType({name, 3, expandNms, {{"threshold", Kind::Real, required}, flag("inclusive")}},
                     0, 2);
  };
  // clang-format off
  return {
      binary<AddOp>(), binary<SubOp>(), binary<MulOp>(), binary<DivOp>(), binary<ModOp>(),
      binary<MaxOp>(), binary<MinOp>(), binary<PowOp>(), binary<BitAndOp>(),
      binary<ShiftLeftOp>(), binary<ShiftRightOp>(),
      unary<NegOp>(), unary<AbsOp>(), unary<ReluOp>(), unary<FloorOp>(), unary<SqrtOp>(),
      unary<ExpOp>(), unary<Expm1Op>(), unary<LogOp>(), unary<Log1pOp>(), unary<SinOp>(),
      unary<CosOp>(), unary<AtanOp>(), unary<TanhOp>(), unary<ErfOp>(), unary<SigmoidOp>(),
      unary<SoftplusOp>(), unary<SoftsignOp>(), unary<GeluOp>(), unary<StopGradientOp>(),
      // clang-format on
      {"compare",
       2,
       expandCompare,
       {{"predicate", Kind::Predicate, required}},
       /*takesNumbers=*/true},
      ofOneType({"select", 3, expandSelect, {}, /*takesNumbers=*/true}, 1, 3),
      {"cast", 1, [](Node &n) { return n[0].cast(n.dtype()); }, {{"dtype", Kind::DType, required}}},
      {"bitcast",
       1,
       [](Node &n) { return n.b.createAs<BitcastOp>(n.dtype(), {}, n[0].value()); },
       {{"dtype", Kind::DType, required}}},
      {"constant",
       0,
       expandConstant,
       {{"value", Kind::Number, required}, {"shape", Kind::Sizes}, {"dtype", Kind::DType}}},
      {"size",
       0,
       expandSize,
       {{"value", Kind::Size, required}, {"shape", Kind::Sizes}, {"dtype", Kind::DType}}},
      {"iota", 0, [](Node &n) { return n.b.iota(n.sizes("shape")); }, {shape}},
      {"uniform", 0, expandUniform, {shape, {"stream", Kind::Integer}}},
      {"reshape", 1, expandReshape, {shape}},
      {"transpose", 1, expandTranspose, {list("order")}},
      {"broadcast", 1, [](Node &n) { return n[0].broadcast(n.sizes("shape")); }, {shape}},
      {"slice",
       1,
       expandSlice,
       {offsets("starts"), {"sizes", Kind::Sizes, required}, list("steps")}},
      {"pad",
       1,
       expandPad,
       {offsets("before"), offsets("after"), list("between"), {"fill", Kind::Real}}},
      {"concat", Operator::anyNumber, expandConcat, {axis}},
      {"windows", 1, expandWindows, {{"sizes", Kind::Sizes, required}, list("strides")}},
      {"overlap_add", 1, expandOverlapAdd, {shape, list("strides")}},
      {"reduce", 1, expandReduce, {{"kind", Kind::Reduction, required}, axes, flag("first_wins")}},
      {"matmul", 2, expandMatmul, {flag("transpose_lhs"), flag("transpose_rhs")}},
      {"conv", 2, expandConvolution<ConvOp>, windowAndZero},
      {"conv_transpose", 2, expandConvolution<ConvTransposeOp>, windowAndShape},
      {"conv_filter", 2, expandConvolution<ConvFilterOp>, windowAndShape},
      {"softmax", 1, expandSoftmax, {axes, flag("logarithm")}},
      {"standardize", 1, expandStandardize, {axes, {"epsilon", Kind::Real}, flag("uncentred")}},
      ofOneType({"expect", 2, expandExpect, {{"message", Kind::Text, required}}}, 0, 1),
      {"batch_norm", 4, expandBatchNorm, {axis}},
      ofOneType({"gather",
                 2,
                 [](Node &n) { return take(n[0], n[1], n.resolve(n.integer("axis"))); },
                 {axis}},
                0, 1),
      {.name = "scatter",
       .inputCount = 2,
       .expand = expandScatter,
       .parameters = {shape, {"kind", Kind::Reduction}, flag("overwrites")},
       .endOfOneType = 1,
       .optionalInputs = 1},
      ofOneType({"scatter_add", 2, expandScatter, {shape}}, 0, 1), // Stored graphs have it.
      {.name = "decode",
       .inputCount = 2,
       .expand = expandDecode,
       .parameters = {{"bits", Kind::Integer, required}},
       .endOfOneType = 0,
       .optionalInputs = 1},
      {"round_blocks",
       1,
       [](Node &n) { return n.b.create<RoundBlocksOp>(n[0], n.integer("block")); },
       {{"block", Kind::Integer, required}}},
      ofOneType({"quantize", 3, [](Node &n) { return quantize(n[0], n[1], n[2]); }}, 0, 2),
      ofOneType({"dequantize", 3, [](Node &n) { return dequantize(n[0], n[1], n[2]); }}, 0, 0),
      ofOneType({"nearest", 2, [](Node &n) { return apply<NearestOp>(n[0], n[1]); }}, 0, 0),
      {"scan", 1, expandScan, {{"kind", Kind::Reduction}, axis}},
      {"argsort", 1, expandArgsort, {axis, flag("descending"), {"count", Kind::Size}}},
      {"find",
       1,
       [](Node &n) { return n.b.createAs<FindOp>(DType::I64, n.sizes("shape"), n[0].value()); },
       {shape}},
      nms("nms"),
      nms("suppress"), // Its first name, which stored graphs have.
      {.name = "loss",
       .inputCount = 3,
       .expand = expandLoss,
       .parameters = {flag("scaled"), flag("summed")},
       .endOfOneType = 3,
       .optionalInputs = 2},
  };
}

class JsonFrontend final : public Frontend {
  /// A weight without a type takes that of the value that it meets.
  LogicalResult constrain(ForeignOp op, InferenceState &state) const override {
    const Operator *definition = findOperator(op.getKind());
    if (!definition)
      return op.getKind() == updateName && op.getNumOperands() == 2
                 ? success()
                 : mlir::emitError(op.getLoc()) << "there is no op '" << op.getKind() << "'";
    size_t end = std::min<size_t>(definition->endOfOneType, op.getNumOperands());
    size_t first = std::min(definition->firstOfOneType, end);
    mlir::OperandRange operands = op.getOperands().slice(first, end - first);
    auto known = llvm::find_if(operands, [](Value value) { return findDType(value.getType()); });
    for (Value operand : known == operands.end() ? operands.take_front(0) : operands)
      if (isa<BlockArgument>(operand))
        state.refineDType(operand, dtypeOf(*known));
    return success();
  }

  SmallVector<Expr> expand(ForeignOp op, ExprBuilder &b, InferenceState &state) const override {
    if (op.getKind() == updateName) {
      Node node(op, b, state);
      Expr next = node[1].conform(node[0].sizes());
      if (node[0].value().getType() != next.value().getType())
        return {b.fail("it is " + formatType(node[0].value().getType()) + ", but its update is " +
                       formatType(node[1].value().getType()))};
      state.updateState(node[0], [&](Expr) { return next; });
      return {next};
    }
    return {expandOperator(op, b, state)};
  }
};

} // namespace

SmallVector<StringRef> Parameter::choices() const {
  SmallVector<StringRef> words;
  for (uint32_t i = 0; kind == Kind::Predicate && i <= getMaxEnumValForPredicate(); ++i)
    words.push_back(stringifyEnum(static_cast<Predicate>(i)));
  for (uint32_t i = 0; kind == Kind::Reduction && i <= getMaxEnumValForReduceKind(); ++i)
    words.push_back(stringifyEnum(static_cast<ReduceKind>(i)));
  for (uint8_t i = 0; kind == Kind::DType && i <= llvm::to_underlying(lastDType); ++i)
    words.push_back(nameOf(static_cast<DType>(i)));
  return words;
}

ArrayRef<Operator> allOperators() {
  static const std::vector<Operator> operators = listOperators();
  return operators;
}

const Operator *findOperator(StringRef name) {
  const auto *found =
      llvm::find_if(allOperators(), [&](const Operator &op) { return op.name == name; });
  return found == allOperators().end() ? nullptr : found;
}

Expr expandOperator(ForeignOp op, ExprBuilder &b, RandomSource &random) {
  Node node(op, b, random);
  const Operator &definition = *findOperator(op.getKind());
  if (!definition.takes(std::ssize(node.inputs)))
    return b.fail(op.getKind() + " has the wrong number of inputs");
  Expr result = definition.expand(node);
  // The windows of a tensor have twice its axes.
  if (result.sizes().size() > 2 * maxRank)
    b.fail("the result has over " + Twine(2 * maxRank) + " axes");
  return result;
}

const Frontend &getFrontend() {
  static const JsonFrontend frontend;
  return frontend;
}

} // namespace ingot::json
