// The nodes into which MXNet fuses a layer and what follows it for oneDNN, in floats or in int8.
// Each holds the original nodes as a subgraph.

#include "compiler/frontend/mxnet/operators/Convolution.h"
#include "compiler/frontend/mxnet/operators/Quantized.h"
#include "compiler/frontend/mxnet/reader/Symbol.h"

namespace ingot::mxnet {
namespace {

struct Part {
  std::string kind;
  Settings settings;
};

/// The nodes of the subgraph.
class Parts {
public:
  Parts(Settings &outer, StringRef layerKind)
      : layer{layerKind.str(), Settings(outer.getAttributes())} {
    Expected<Symbol> symbol = parseSymbol(outer.text(subgraphKey(0)).value_or(""));
    if (!symbol) {
      outer.require(false, "its subgraph: " + llvm::toString(symbol.takeError()));
      return;
    }
    int layers = 0;
    for (const SymbolNode &node : symbol->nodes) {
      Part part{node.op, Settings(symbol->settingsOf(node, outer.getAttributes().getContext()))};
      layers += node.op == layerKind;
      if (node.op == layerKind)
        layer = part;
      else if (node.op == "BatchNorm")
        norm = part;
      else if (node.op == "elemwise_add")
        hasSum = true;
      else if (!node.isVariable())
        (hasSum ? afterSum : beforeSum).push_back(part);
    }
    outer.require(layers == 1, "its subgraph needs one " + layerKind);
    outer.require(layerKind == "Convolution" || (!norm && !hasSum),
                  "its subgraph holds more than an activation");
    hasBias = !layer.settings.flag("no_bias", false);
  }

  /// The inputs that are no ranges.
  InputNames listTensors() const {
    InputNames names{"data", "weight"};
    if (hasBias)
      names.push_back("bias");
    if (norm)
      names.append({"gamma", "beta", "moving_mean", "moving_var"});
    if (hasSum)
      names.push_back("sum");
    return names;
  }

  Part layer;
  std::optional<Part> norm;
  /// Activations.
  SmallVector<Part, 1> beforeSum, afterSum;
  bool hasBias = false, hasSum = false;
};

bool isQuantized(Settings &s) { return s.flag("quantized", false); }
bool givesFloats(Settings &s) { return !isQuantized(s) || s.flag("enable_float_output", false); }
int64_t countFusedOutputs(Settings &s) { return givesFloats(s) ? 1 : 3; }

Expr activate(Node &n, ArrayRef<Part> activations, Expr x) {
  for (const Part &part : activations)
    x = applyOne(n, part.kind, part.settings.getAttributes(), x.value());
  return x;
}

/// Unsigned after an activation that gives nothing negative.
DType chooseResultType(ArrayRef<Part> activations) {
  if (activations.empty())
    return DType::I8;
  Part last = activations.back();
  StringRef name =
      last.kind == "Activation" ? last.settings.text("act_type").value_or("") : last.kind;
  bool isPlainRelu = name == "LeakyReLU" && last.settings.real("slope", 0.25) == 0;
  return isPlainRelu ||
                 llvm::is_contained(
                     {"relu", "sigmoid", "softrelu", "clip", "square", "sqrt", "exp", "abs"}, name)
             ? DType::U8
             : DType::I8;
}

/// Float weights and a bias as a node quantises them in its first run.
struct Parameters {
  Parameters(Expr floats, Expr floatBias, Expr dataSteps, bool isPerFeature) {
    reach = apply<AbsOp>(floats).reduce(ReduceKind::Max, sequence(isPerFeature, floats.rank()));
    reach = reach.reshape(reach.count());
    steps = countSteps(DType::I8, reach);
    // The bias must leave the sums half of their range.
    if (floatBias && isPerFeature)
      steps = apply<MinOp>(steps, 0x1p30 / apply<AbsOp>(floatBias) / dataSteps);
    weight = roundSteps(floats * steps.alongAxis(0, floats.rank()), DType::I8);
    bias = floatBias ? roundSteps(floatBias * (steps * dataSteps), DType::I32) : floatBias;
  }

  Expr weight, bias, reach, steps;
};

//===--- convolutions ---===//

InputNames listConvInputs(Settings &s) {
  Parts parts(s, "Convolution");
  InputNames names = parts.listTensors();
  if (isQuantized(s))
    names.append({"data_min", "data_max"});
  if (isQuantized(s) && parts.hasSum)
    names.append({"sum_min", "sum_max"});
  return names;
}

void constrainFusedConv(PendingNode &n) {
  Parts parts(n, "Convolution");
  size_t tensors = parts.listTensors().size();
  constrainRanges(n, tensors);
  constrainLayer(n, parts.layer.kind, parts.layer.settings);
  for (size_t i = 1; i < tensors - parts.hasSum && n.ok(); ++i) {
    n.expectDType(n.input(i), DType::F32);
    if (i > 1)
      n.expectShape(n.input(i), sizesOf(n.input(1))[0]);
  }
}

/// The weight and the bias, if any, with the normalisation in them.
std::pair<Expr, Expr> foldNorm(Node &n, Parts &parts) {
  Expr bias = parts.hasBias ? n[2] : Expr();
  if (!parts.norm)
    return {n[1], bias};
  size_t gamma = 2 + parts.hasBias, beta = gamma + 1, mean = gamma + 2, variance = gamma + 3;
  Settings &s = parts.norm->settings;
  Expr deviation = apply<SqrtOp>(n[variance].cast(DType::F64) + s.real("eps", 1e-3));
  Expr gain =
      ((s.flag("fix_gamma", true) ? n[gamma].filled(1) : n[gamma]).cast(DType::F64) / deviation)
          .cast(DType::F32);
  n.require(s.ok(), s.getProblem());
  return {n[1] * gain.alongAxis(0, n[1].rank()),
          n[beta] + gain * (bias ? bias - n[mean] : -n[mean])};
}

Results expandFloatConv(Node &n, Parts &parts) {
  auto [weight, bias] = foldNorm(n, parts);
  Convolution c(parts.layer.settings);
  Expr y = conv(toChannelsLast(n[0], c.channels), toFilter(weight, c.channels), c);
  y = activate(n, parts.beforeSum, fromChannelsLast(bias ? y + bias : y, c.channels));
  return parts.hasSum ? activate(n, parts.afterSum, y + n[n.inputCount() - 1]) : y;
}

Results expandFusedConv(Node &n) {
  Parts parts(n, "Convolution");
  if (!isQuantized(n))
    return expandFloatConv(n, parts);
  size_t tensors = parts.listTensors().size();
  Ranged data = Ranged::read(n, 0, tensors);
  std::optional<Ranged> range = readCalibration(n);
  Expr dataSteps = data.stepsPerUnit();
  auto [weight, bias] = foldNorm(n, parts);
  Parameters codes(weight, bias, dataSteps, /*isPerFeature=*/range.has_value());
  Expr sums =
      sumLayer(n, parts.layer.kind, parts.layer.settings, data.codes, codes.weight, codes.bias);
  if (!n.ok() || n.b.failed())
    return {};

  DType type =
      range ? chooseResultType(parts.hasSum ? parts.afterSum : parts.beforeSum) : DType::I32;
  Expr steps = range ? countSteps(type, range->reach()) : dataSteps * codes.steps;
  Ranged result = range ? *range : withRangeOfProduct(sums, data, codes.reach.reshape({}));
  Expr y = sums.cast(DType::F32);
  if (range)
    y = y * (steps / dataSteps / codes.steps)
                .alongAxis(Convolution(parts.layer.settings).channels, y.rank());
  // These work on steps, where a clip has no bound but the saturation.
  for (const Part &part : parts.beforeSum)
    y = part.kind == "clip" ? y : activate(n, part, y);
  DType saturated = type;
  if (parts.hasSum) {
    Ranged other = Ranged::read(n, tensors - 1, tensors + 2);
    Expr ratio = steps / other.stepsPerUnit();
    // oneDNN rounds only the sum. One code that differed would change many in later layers.
    Expr term = other.codes.cast(DType::F64);
    term = term * ratio.cast(DType::F64);
    y = activate(n, parts.afterSum, (y.cast(DType::F64) + term).cast(DType::F32));
    // MXNet adds in place, so the result saturates as the other term's type does.
    saturated = range ? other.codes.dtype() : type;
  }
  result.codes = roundSteps(y, saturated).cast(type);
  return result.results();
}

//===--- dense layers ---===//

/// Otherwise the weight and the bias are stored as int8.
bool hasFloatWeights(Settings &s) {
  return !isQuantized(s) || s.flag("channel_wise_quantize", false);
}

InputNames listDenseInputs(Settings &s) {
  Parts parts(s, "FullyConnected");
  InputNames names = parts.listTensors();
  if (isQuantized(s))
    names.append({"min_data", "max_data"});
  if (!hasFloatWeights(s))
    names.append({"min_weight", "max_weight"});
  if (!hasFloatWeights(s) && parts.hasBias)
    names.append({"min_bias", "max_bias"});
  return names;
}

void constrainFusedDense(PendingNode &n) {
  Parts parts(n, "FullyConnected");
  size_t tensors = parts.listTensors().size();
  constrainRanges(n, tensors);
  for (Value each : n.inputs().slice(1, tensors - 1))
    n.expectDType(each, hasFloatWeights(n) ? DType::F32 : DType::I8);
  constrainLayer(n, parts.layer.kind, parts.layer.settings);
}

Results expandFusedDense(Node &n) {
  Parts parts(n, "FullyConnected");
  if (!isQuantized(n)) {
    auto inputs = llvm::to_vector_of<Value>(n.inputs());
    return activate(n, parts.beforeSum,
                    applyOne(n, parts.layer.kind, parts.layer.settings.getAttributes(), inputs));
  }
  size_t tensors = parts.listTensors().size();
  Ranged data = Ranged::read(n, 0, tensors);
  Expr dataSteps = data.stepsPerUnit(), weight = n[1], bias = parts.hasBias ? n[2] : Expr(),
       weightSteps;
  if (hasFloatWeights(n)) {
    Parameters codes(weight, bias, dataSteps, /*isPerFeature=*/true);
    std::tie(weight, bias, weightSteps) = std::tie(codes.weight, codes.bias, codes.steps);
  } else {
    weightSteps = Ranged::read(n, 1, tensors + 2).stepsPerUnit();
    if (bias) {
      Expr ratio = dataSteps * weightSteps;
      ratio = ratio / Ranged::read(n, 2, tensors + 4).stepsPerUnit();
      bias = rounded(bias.cast(DType::F32) * ratio);
      // MXNet would round the weights again to make room.
      bias = n.b.create<ExpectOp>(bias, apply<AbsOp>(bias) <= 0x1p30,
                                  n.b.ops().getStringAttr(
                                      "its bias is too large for the sums of its int8 weights"))
                 .cast(DType::I32);
    }
  }
  Expr sums = sumLayer(n, parts.layer.kind, parts.layer.settings, data.codes, weight, bias);
  Expr y = sums.cast(DType::F32);
  std::optional<Ranged> range = readCalibration(n);
  if (givesFloats(n))
    return activate(n, parts.beforeSum, y * (1 / dataSteps / weightSteps));
  if (!range) {
    if (!n.require(!hasFloatWeights(n),
                   "channel_wise_quantize needs a calibrated range or a float output"))
      return {};
    sums = parts.beforeSum.empty() ? sums : roundSteps(activate(n, parts.beforeSum, y), DType::I32);
    return withRangeOfProduct(sums, data, Ranged::read(n, 1, tensors + 2).reach()).results();
  }
  DType type = chooseResultType(parts.beforeSum);
  Expr steps = countSteps(type, range->reach());
  y = parts.beforeSum.empty()
          ? y * (steps / dataSteps / weightSteps)
          : activate(n, parts.beforeSum, y * (1 / dataSteps / weightSteps)) * steps;
  range->codes = roundSteps(y, type);
  return range->results();
}

//===--- attention ---===//

/// One of the two products of a self-attention, which has `tensors` inputs.
Results expandFusedAttention(Node &n, StringRef kind, size_t tensors) {
  SmallVector<Value> inputs;
  for (size_t i = 0; i < tensors; ++i)
    inputs.push_back(isQuantized(n) ? dequantize(n[i], n.b.constant(DType::F32, {}, 1)) : n[i]);
  Expr y = applyOne(n, kind, n.getAttributes(), inputs);
  if (!isQuantized(n))
    return y;
  Ranged first = Ranged::read(n, 0, tensors), last = Ranged::read(n, tensors - 1, 3 * tensors - 2);
  Expr steps = first.stepsPerUnit();
  steps = steps * last.stepsPerUnit();
  if (givesFloats(n))
    return y * (1 / steps);
  std::optional<Ranged> range = readCalibration(n);
  if (!range)
    return withRangeOfProduct(roundSteps(y, DType::I32), last, first.reach()).results();
  range->codes = roundSteps(y * (countSteps(DType::I8, range->reach()) / steps), DType::I8);
  return range->results();
}

template <size_t tensors>
Operator fusedAttention(StringRef kind) {
  return {.expand = [kind](Node &n) { return expandFusedAttention(n, kind, tensors); },
          .constrain = [](PendingNode &n) { constrainRanges(n, tensors); },
          .listInputs =
              [](Settings &s) {
                InputNames names(tensors, "data");
                names.append(isQuantized(s) ? 2 * tensors : 0, "range");
                return names;
              },
          .countOutputs = countFusedOutputs};
}

} // namespace

void addFusedOperators(OperatorTable &table) {
  table.add({"_sg_mkldnn_conv"},
            {expandFusedConv, {}, constrainFusedConv, listConvInputs, countFusedOutputs});
  table.add({"_sg_mkldnn_fully_connected"},
            {expandFusedDense, {}, constrainFusedDense, listDenseInputs, countFusedOutputs});
  table.add({"_sg_mkldnn_selfatt_qk"}, fusedAttention<1>("_contrib_interleaved_matmul_selfatt_qk"));
  table.add({"_sg_mkldnn_selfatt_valatt"},
            fusedAttention<2>("_contrib_interleaved_matmul_selfatt_valatt"));
}

} // namespace ingot::mxnet
