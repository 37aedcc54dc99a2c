// Each operator has its own count of the steps in a range, and they are kept as they are.

#include "compiler/frontend/mxnet/operators/Quantized.h"

#include "compiler/frontend/mxnet/operators/Convolution.h"

namespace ingot::mxnet {

constexpr double stepsOfSums = 0x1p31;

static bool requireBytes(Node &n, Expr data) {
  return n.require(isByte(data.dtype()),
                   "the data must be int8 or uint8, but is " + nameOf(data.dtype()));
}

static double greatestOf(DType type) { return static_cast<double>(rangeOf(type).second); }

Ranged Ranged::read(Node &n, size_t codes, size_t least) {
  return {n[codes], n[least].reshape({}), n[least + 1].reshape({})};
}

Expr Ranged::reach() const {
  Expr below = apply<AbsOp>(least);
  return apply<MaxOp>(below, apply<AbsOp>(most));
}

Expr Ranged::stepsPerUnit() const { return countSteps(codes.dtype(), reach()); }

Expr countSteps(DType type, Expr reach) {
  Expr steps = (greatestOf(type) + 0.5) / reach;
  return select(equal(reach, 0), stepsOfSums, steps);
}

Expr roundSteps(Expr steps, DType type) {
  if (isByte(type))
    return apply<NearestOp>(steps, steps.builder().constant(type, {}, 0));
  return roundToEven(steps).cast(type);
}

std::optional<Ranged> readCalibration(Node &n) {
  if (!n.has("min_calib_range") || !n.has("max_calib_range"))
    return std::nullopt;
  auto read = [&](StringRef key) { return n.b.constant(DType::F32, {}, n.real(key)); };
  return Ranged{{}, read("min_calib_range"), read("max_calib_range")};
}

Ranged withRangeOfProduct(Expr sums, const Ranged &data, Expr otherReach) {
  Expr step = data.reach() / greatestOf(data.codes.dtype());
  Expr most = step * (otherReach / 127) * stepsOfSums;
  return {sums, -most, most};
}

Expr applyOne(Node &n, StringRef kind, mlir::DictionaryAttr settings, ValueRange operands) {
  SmallVector<Expr> outputs = n.apply(kind, settings, operands);
  return outputs.empty() ? n.b.fail(n.kind() + ": " + n.getProblem()) : outputs[0];
}

Expr sumLayer(Node &n, StringRef kind, Settings &settings, Expr data, Expr weight, Expr bias) {
  if (!requireBytes(n, data))
    return data;
  auto biased = [&](Expr sums) { return bias ? sums + bias.reshape(bias.count()) : sums; };
  if (kind == "Convolution") {
    Convolution c(settings);
    Expr image = toChannelsLast(data, c.channels);
    return fromChannelsLast(biased(conv(image, toFilter(weight, c.channels), c)), c.channels);
  }
  Sizes rows = data.sizes().takeFront(settings.flag("flatten", true) ? 1 : data.rank() - 1);
  return biased(matmul(data.reshape({rows.product(), weight.sizes()[1]}), weight, false, true))
      .reshape(Sizes::join({rows, weight.sizes()[0]}));
}

void constrainLayer(PendingNode &n, StringRef kind, Settings &settings) {
  std::optional<Sizes> data = n.knownShape(n.input(0));
  Sizes weight;
  if (kind == "Convolution") {
    Convolution c(settings);
    n.expectShape(n.input(0), Shape(c.rank(), unknown));
    Size channels = n.ok() ? sizesOf(n.input(0))[c.channels] : unknown;
    weight = c.weightShape(c.features, channels == unknown ? channels : channels / c.groups);
  } else {
    n.require(!data || !data->empty(), "the data needs an axis");
    Sizes inputs = data && n.ok()
                       ? data->dropFront(settings.flag("flatten", true) ? 1 : data->size() - 1)
                       : Sizes{unknown};
    weight = {settings.positive("num_hidden"), isValidShape(inputs) ? inputs.product() : unknown};
  }
  if (!n.require(settings.ok(), settings.getProblem()))
    return;
  n.expectShape(n.input(1), weight);
  if (!settings.flag("no_bias", false))
    n.expectShape(n.input(2), weight[0]);
}

void constrainRanges(PendingNode &n, size_t first) {
  for (Value bound : n.inputs().drop_front(first)) {
    n.expectShape(bound, 1);
    n.expectDType(bound, DType::F32);
  }
}

namespace {

bool inputsAreBytes(Node &n, size_t count = 1) {
  for (size_t i = 0; i < count; ++i)
    requireBytes(n, n[i]);
  return n.ok();
}

Expr scaled(Expr codes, Expr factor) { return codes.cast(DType::F32) * factor; }

DType readCodeType(Node &n) {
  StringRef type = n.choice("out_type", {"int8", "uint8", "auto"});
  bool isPositive = n.has("max_calib_range") && n.real("min_calib_range", -1) >= 0;
  return type == "uint8" || (type == "auto" && isPositive) ? DType::U8 : DType::I8;
}

/// With `steps` for the reach of `range`.
Results quantizeInto(Expr x, Ranged range, DType type, double steps) {
  Expr reach = range.reach();
  range.codes = roundSteps(x * (steps / reach), type);
  return type == DType::U8 ? range.results() : Ranged{range.codes, -reach, reach}.results();
}

Expr findExtreme(Expr x, ReduceKind kind) {
  return x.reduce(kind, sequence(0, x.rank())).reshape({});
}

Results expandQuantize(Node &n) {
  DType type = n.choice("out_type", {"uint8", "int8"}) == "int8" ? DType::I8 : DType::U8;
  return quantizeInto(n[0], Ranged::read(n, 0, 1), type, greatestOf(type));
}

Results expandQuantizeV2(Node &n) {
  std::optional<Ranged> range = readCalibration(n);
  if (isByte(n[0].dtype())) {
    Expr most = n.b.constant(DType::F32, {}, greatestOf(n[0].dtype()) + 0.5);
    range = range.value_or(Ranged{{}, n[0].dtype() == DType::U8 ? most.filled(0) : -most, most});
    return Ranged{n[0], range->least, range->most}.results();
  }
  if (!range)
    range = Ranged{{}, findExtreme(n[0], ReduceKind::Min), findExtreme(n[0], ReduceKind::Max)};
  DType type = readCodeType(n);
  return quantizeInto(n[0], *range, type, greatestOf(type) + 0.5);
}

Results expandDequantize(Node &n) {
  if (!inputsAreBytes(n))
    return {};
  return scaled(n[0], Ranged::read(n, 0, 1).reach() / (greatestOf(n[0].dtype()) + 0.5));
}

Results expandRequantize(Node &n) {
  if (!n.require(n[0].dtype() == DType::I32, "the data must be int32"))
    return {};
  Expr step = Ranged::read(n, 0, 1).reach() / stepsOfSums;
  std::optional<Ranged> range = readCalibration(n);
  Expr reach = range ? range->reach()
                     : findExtreme(apply<AbsOp>(n[0].cast(DType::F32)), ReduceKind::Max) * step;
  DType type = readCodeType(n);
  Expr codes = roundSteps(scaled(n[0], step * (greatestOf(type) / reach)), type);
  return Ranged{codes, type == DType::U8 ? reach.filled(0) : -reach, reach}.results();
}

/// For an operator that works on the codes, and hands their range on.
Results keepRange(Node &n, StringRef kind) {
  bool averages = kind == "Pooling" && n.choice("pool_type", {"max", "avg"}) == "avg";
  if (kind == "Activation")
    n.choice("act_type", {"relu"}, /*required=*/true);
  if (!inputsAreBytes(n))
    return {};
  Expr y = applyOne(n, kind, n.getAttributes(), (averages ? n[0].cast(DType::F32) : n[0]).value());
  return {averages ? roundSteps(y, n[0].dtype()) : y, n[1], n[2]};
}

Results expandQuantizedConcat(Node &n) {
  size_t count = n.inputCount() / 3;
  if (!inputsAreBytes(n, count))
    return {};
  Expr zero = n.b.constant(DType::F32, {}, 0);
  Ranged whole{{}, zero, zero};
  DType type = DType::U8;
  SmallVector<Ranged> parts;
  for (size_t i = 0; i < count; ++i) {
    parts.push_back(Ranged::read(n, i, count + 2 * i));
    whole = {
        {}, apply<MinOp>(whole.least, parts[i].least), apply<MaxOp>(whole.most, parts[i].most)};
    type = n[i].dtype() == DType::I8 ? DType::I8 : type;
  }
  Expr steps = countSteps(type, whole.reach());
  auto codes = llvm::map_to_vector(parts, [&](const Ranged &part) -> Value {
    Expr ratio = steps / part.stepsPerUnit();
    bool fits = part.codes.dtype() == type && findNumber(ratio) == 1;
    return fits ? part.codes : roundSteps(scaled(part.codes, ratio), type);
  });
  whole.codes = applyOne(n, "Concat", n.getAttributes(), codes);
  return whole.results();
}

Results expandQuantizedAdd(Node &n) {
  if (!inputsAreBytes(n, 2))
    return {};
  std::array terms{Ranged::read(n, 0, 2), Ranged::read(n, 1, 4)};
  std::optional<Ranged> sum = readCalibration(n);
  bool isMixed = n[0].dtype() != n[1].dtype();
  DType type = !sum ? DType::I32 : (isMixed ? DType::I8 : n[0].dtype());
  if (!sum) {
    Expr reach = terms[0].reach();
    reach = reach + terms[1].reach();
    sum = Ranged{{}, -reach, reach};
  }
  Expr steps = countSteps(type, sum->reach());
  auto inSteps = [&](const Ranged &term) {
    Expr own = scaled(term.codes, steps / term.stepsPerUnit());
    // MXNet first turns an unsigned term into a signed one.
    return isMixed && term.codes.dtype() == DType::U8 ? roundSteps(own, DType::I8).cast(DType::F32)
                                                      : own;
  };
  Expr first = inSteps(terms[0]);
  sum->codes = roundSteps(first + inSteps(terms[1]), type);
  return sum->results();
}

Results expandQuantizedMul(Node &n) {
  if (!n.require(n[0].dtype() == DType::I8 && n[1].dtype() == DType::I8, "the data must be int8"))
    return {};
  Ranged lhs = Ranged::read(n, 0, 2), rhs = Ranged::read(n, 1, 4);
  Expr products = lhs.codes.cast(DType::I32), lhsSteps = lhs.stepsPerUnit(),
       rhsSteps = rhs.stepsPerUnit();
  products = products * rhs.codes.cast(DType::I32);
  if (n.flag("enable_float_output", false))
    return scaled(products, 1 / lhsSteps / rhsSteps);
  std::optional<Ranged> result = readCalibration(n);
  if (!result)
    return withRangeOfProduct(products, lhs, rhs.reach()).results();
  // This one truncates.
  result->codes = scaled(products, countSteps(DType::I8, result->reach()) / lhsSteps / rhsSteps)
                      .cast(DType::I8);
  return result->results();
}

void constrainQuantizedNorm(PendingNode &n) {
  constrainRanges(n, 5);
  std::optional<Sizes> data = n.knownShape(n.input(0));
  int64_t axis = data ? n.axis("axis", 1, std::ssize(*data)) : 0;
  for (Value each : n.inputs().slice(1, 4)) {
    n.expectDType(each, DType::F32);
    n.expectShape(each, data && n.ok() ? (*data)[axis] : unknown);
  }
}

/// It takes no notice of `fix_gamma`.
Results expandQuantizedNorm(Node &n) {
  enum Input : uint8_t { Data, Gamma, Beta, Mean, Variance, Least };
  std::optional<Ranged> result = readCalibration(n);
  if (!inputsAreBytes(n) || !n.require(result.has_value(), "it needs a calibrated range") ||
      !result)
    return {};
  Ranged data = Ranged::read(n, Data, Least);
  Expr x = n[Data].cast(DType::F32), reach = result->reach();
  if (n[Data].dtype() == DType::U8)
    x = roundSteps(x * (127.5 / 255.5), DType::I8).cast(DType::F32);
  Expr gain = n[Gamma] * (1 / apply<SqrtOp>(n[Variance] + n.real("eps", 1e-3)));
  Expr scale = gain * data.reach() / reach, shift = (n[Beta] - n[Mean] * gain) * 127.5 / reach;
  int64_t axis = n.axis("axis", 1, x.rank());
  x = x * scale.alongAxis(axis, x.rank());
  result->codes = roundSteps(x + shift.alongAxis(axis, x.rank()), DType::I8);
  return result->results();
}

InputNames listLayerInputs(Settings &s) {
  if (s.flag("no_bias", false))
    return {"data", "weight", "min_data", "max_data", "min_weight", "max_weight"};
  return {"data",       "weight",     "bias",     "min_data", "max_data",
          "min_weight", "max_weight", "min_bias", "max_bias"};
}

void constrainQuantizedLayer(PendingNode &n, StringRef kind) {
  size_t tensors = n.inputCount() / 3;
  constrainRanges(n, tensors);
  for (Value each : n.inputs().slice(1, tensors - 1))
    n.expectDType(each, DType::I8);
  constrainLayer(n, kind, n);
}

Results expandQuantizedFullyConnected(Node &n) {
  size_t tensors = n.inputCount() / 3;
  if (!inputsAreBytes(n))
    return {};
  Ranged data = Ranged::read(n, 0, tensors), weight = Ranged::read(n, 1, tensors + 2);
  Expr steps = data.stepsPerUnit(), bias;
  steps = steps * weight.stepsPerUnit();
  if (tensors == 3)
    bias = scaled(n[2], steps * Ranged::read(n, 2, tensors + 4).reach() / 127.5).cast(DType::I32);
  Expr sums = sumLayer(n, "FullyConnected", n, n[0], n[1], bias);
  return withRangeOfProduct(sums, data, weight.reach()).results();
}

/// MXNet adds the bias without rescaling it, and takes the range to be that of signed data.
Results expandQuantizedConv(Node &n) {
  size_t tensors = n.inputCount() / 3;
  Expr sums =
      sumLayer(n, "Convolution", n, n[0], n[1], tensors == 3 ? n[2].cast(DType::I32) : Expr());
  Ranged weight = Ranged::read(n, 1, tensors + 2);
  return withRangeOfProduct(sums, weight, Ranged::read(n, 0, tensors).reach()).results();
}

void constrainQuantizedEmbedding(PendingNode &n) {
  constrainRanges(n, 2);
  n.expectDType(n.input(1), DType::I8);
  n.expectShape(n.input(1), {n.positive("input_dim"), n.positive("output_dim")});
}

template <size_t first>
void rangesFrom(PendingNode &n) {
  constrainRanges(n, first);
}

int64_t countUnlessFloat(Settings &s) { return s.flag("enable_float_output", false) ? 1 : 3; }

} // namespace

void addQuantizedOperators(OperatorTable &table) {
  const InputNames one{"data", "min_data", "max_data"},
      two{"lhs", "rhs", "lhs_min", "lhs_max", "rhs_min", "rhs_max"};
  auto add = [&](StringRef name, Operator definition) {
    definition.countOutputs = definition.countOutputs ? definition.countOutputs : fixedOutputs<3>;
    table.add({name}, std::move(definition));
  };
  add("_contrib_quantize", {expandQuantize, one, rangesFrom<1>});
  add("_contrib_quantize_v2", {expandQuantizeV2, {"data"}, unconstrained});
  add("_contrib_dequantize", {expandDequantize, one, rangesFrom<1>, nullptr, fixedOutputs<1>});
  add("_contrib_requantize", {expandRequantize, one, rangesFrom<1>});
  for (auto [name, kind] : {std::pair("_contrib_quantized_pooling", "Pooling"),
                            {"_contrib_quantized_act", "Activation"},
                            {"_contrib_quantized_flatten", "Flatten"}})
    add(name, {[kind](Node &n) { return keepRange(n, kind); }, one, rangesFrom<1>});
  add("_contrib_quantized_concat",
      {.expand = expandQuantizedConcat,
       .constrain = [](PendingNode &n) { constrainRanges(n, n.inputCount() / 3); },
       .listInputs =
           [](Settings &s) {
             InputNames names = variadicInputs(s);
             names.append(2 * names.size(), "range");
             return names;
           }});
  add("_contrib_quantized_elemwise_add", {expandQuantizedAdd, two, rangesFrom<2>});
  add("_contrib_quantized_elemwise_mul",
      {expandQuantizedMul, two, rangesFrom<2>, nullptr, countUnlessFloat});
  add("_contrib_quantized_batch_norm",
      {expandQuantizedNorm,
       {"data", "gamma", "beta", "moving_mean", "moving_var", "min_data", "max_data"},
       constrainQuantizedNorm});
  add("_contrib_quantized_embedding",
      {[](Node &n) { return Results{take(n[1], n[0], 0), n[2], n[3]}; },
       {"data", "weight", "min_weight", "max_weight"},
       constrainQuantizedEmbedding});
  add("_contrib_quantized_conv",
      {.expand = expandQuantizedConv,
       .constrain = [](PendingNode &n) { constrainQuantizedLayer(n, "Convolution"); },
       .listInputs = listLayerInputs});
  add("_contrib_quantized_fully_connected",
      {.expand = expandQuantizedFullyConnected,
       .constrain = [](PendingNode &n) { constrainQuantizedLayer(n, "FullyConnected"); },
       .listInputs = listLayerInputs});
}

} // namespace ingot::mxnet
