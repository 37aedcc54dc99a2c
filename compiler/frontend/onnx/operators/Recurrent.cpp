// RNN, GRU and LSTM.

#include "ops/compose/Recurrent.h"
#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

enum RecurrentInput : uint8_t {
  Data,
  Weight,
  Recurrence,
  Bias,
  SequenceLengths,
  FirstHidden,
  FirstCell,
  Peepholes,
  WeightScale,
  WeightZero,
  RecurrenceScale,
  RecurrenceZero
};

struct Activation {
  StringRef name;
  std::optional<double> alpha, beta;
};

/// Those that take parameters take the next of each list.
SmallVector<Activation> readActivations(Node &n, ArrayRef<StringRef> usual, int64_t directions) {
  SmallVector<StringRef> names = n.texts("activations");
  for (int64_t i = 0; !n.has("activations") && i < directions; ++i)
    llvm::append_range(names, usual);
  n.require(names.size() >= directions * usual.size(), "it has too few activations");
  SmallVector<double> alphas = n.reals("activation_alpha"), betas = n.reals("activation_beta");
  auto next = [](SmallVector<double> &list, StringRef name, ArrayRef<StringRef> takers) {
    std::optional<double> value;
    if (!list.empty() && llvm::is_contained(takers, name.lower())) {
      value = list.front();
      list.erase(list.begin());
    }
    return value;
  };
  return llvm::map_to_vector(names, [&](StringRef name) {
    return Activation{
        name,
        next(alphas, name,
             {"affine", "elu", "hardsigmoid", "leakyrelu", "scaledtanh", "thresholdedrelu"}),
        next(betas, name, {"affine", "hardsigmoid", "scaledtanh"})};
  });
}

class RecurrentLayer {
public:
  explicit RecurrentLayer(Node &n)
      : n(n), isLstm(n.kind().ends_with("LSTM")), isGru(n.kind() == "GRU"),
        isBatchFirst(n.flag("layout")),
        direction(n.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == "bidirectional" ? 2 : 1),
        hidden(n.fixed(n[Recurrence].sizes()[2], "its hidden size")),
        units(hidden * (isLstm ? 4 : (isGru ? 3 : 1))), steps(n[Data].sizes()[isBatchFirst]),
        batch(n[Data].sizes()[!isBatchFirst]) {}

  Results run() {
    static constexpr StringRef usual[] = {"Sigmoid", "Tanh", "Tanh"};
    ArrayRef<StringRef> own =
        isLstm || isGru ? ArrayRef(usual).take_front(2 + isLstm) : ArrayRef(usual).take_back();
    SmallVector<Activation> all = readActivations(n, own, directions);
    if (!checkShapes() || !n.require(steps != 0, "the data has no time step") ||
        (RecurrentCell::isWrittenOut(n.b, steps) &&
         !n.mayUnroll(n.fixed(steps, "its number of steps") * directions)))
      return {};
    if (n[SequenceLengths]) {
      Expr given = n.indices(SequenceLengths), isPositive = given >= 0;
      lengths = insertAxis(n.expect(given, isPositive & (given <= given.filled(steps)),
                                    "a length is outside the sequence"),
                           1);
    }
    std::array<SmallVector<Expr>, 3> parts;
    for (number = 0; number < directions; ++number) {
      activations = ArrayRef(all).slice(number * own.size(), own.size());
      for (auto [list, part] :
           llvm::zip(parts, runDirection(direction == "reverse" || number == 1)))
        list.push_back(part);
    }
    Expr outputs = stack(parts[0], 1);
    return {isBatchFirst ? outputs.moveAxis(2, 0) : outputs, stack(parts[1], isBatchFirst),
            stack(parts[2], isBatchFirst)};
  }

private:
  bool checkShapes() {
    Sizes state =
        isBatchFirst ? Sizes{batch, directions, hidden} : Sizes{directions, batch, hidden};
    return n.require(n.integer("hidden_size", hidden) == hidden,
                     "hidden_size is not that of the weights") &&
           n.hasShape(Weight, {directions, units, n[Data].sizes()[2]}) &&
           n.hasShape(Recurrence, {directions, units, hidden}) &&
           n.hasShape(Bias, {directions, 2 * units}) && n.hasShape(SequenceLengths, batch) &&
           n.hasShape(FirstHidden, state) && n.hasShape(FirstCell, state) &&
           n.hasShape(Peepholes, {directions, 3 * hidden});
  }

  /// This direction's part of an input.
  Expr own(RecurrentInput input) { return unstack(n[input], 0, number); }

  Expr activated(size_t i, Expr x) {
    if (n.has("clip") && i < 2)
      x = clamp(x, -n.real("clip"), n.real("clip"));
    Expr y = activate(activations[i].name, x, activations[i].alpha, activations[i].beta);
    n.require(static_cast<bool>(y), "one of its activations is unknown");
    return y ? y : x;
  }

  RecurrentCell readCell() {
    using enum RecurrentCell::Kind;
    // ONNX has an LSTM's gates as input, output, forget and cell, and a GRU's update gate first.
    RecurrentCell cell{
        .kind = isLstm ? Lstm : (isGru ? Gru : Plain),
        .gates = isLstm ? Integers{0, 2, 3, 1} : (isGru ? Integers{1, 0, 2} : Integers{0}),
        .activate = [this](RecurrentCell::Site site,
                           Expr x) { return activated(llvm::to_underlying(site), x); },
        .inputWeight = own(Weight),
        .stateWeight = own(Recurrence),
        .resetsFirst = isGru && !n.flag("linear_before_reset"),
        .peepholes = n[Peepholes] ? own(Peepholes) : Expr(),
        .couplesGates = isLstm && n.flag("input_forget")};
    if (n[WeightScale])
      cell.multiply = [this](Expr x, Expr weight, bool isState) {
        DynamicCodes codes(x);
        Expr zeroPoint = unstack(n.zeroPoints(isState ? RecurrenceZero : WeightZero), 0, number);
        Expr sums = multiplyCodes(codes, {weight.moveAxis(1, 0), zeroPoint}).cast(DType::F32);
        return sums * (codes.scale * own(isState ? RecurrenceScale : WeightScale));
      };
    if (n[Bias]) {
      cell.inputBias = own(Bias).sliceAxis(0, 0, units);
      cell.stateBias = own(Bias).sliceAxis(0, units, units);
    }
    return cell;
  }

  /// All outputs, the last hidden state and the last cell.
  std::array<Expr, 3> runDirection(bool runsBackward) {
    Expr x = isBatchFirst ? n[Data].moveAxis(1, 0) : n[Data];
    auto first = [&](RecurrentInput input) {
      return n[input] ? unstack(n[input], isBatchFirst, number)
                      : n.b.constant(x.dtype(), {batch, hidden}, 0);
    };
    auto [outputs, state] =
        readCell().run(x, {first(FirstHidden), first(FirstCell)}, lengths, runsBackward);
    // An empty sequence ends in zeros, as in ONNX Runtime.
    auto last = [&](Expr y) { return lengths ? select(lengths > 0, y, 0) : y; };
    return {outputs, last(state.hidden), last(state.cell)};
  }

  Node &n;
  bool isLstm, isGru, isBatchFirst;
  StringRef direction;
  int64_t directions, hidden, units;
  Size steps, batch;
  Expr lengths;
  /// Those of the direction being built.
  int64_t number = 0;
  ArrayRef<Activation> activations;
};

Results expandQuantizedLstm(Node &n) {
  if (!n.hasRank(Data, 3) || !n.hasRank(Weight, 3) || !n.hasRank(Recurrence, 3))
    return {};
  for (RecurrentInput input : {WeightScale, WeightZero, RecurrenceScale, RecurrenceZero})
    if (!n.hasRank(input, 1, 2) ||
        !n.hasShape(input,
                    Sizes{n[Weight].sizes()[0], n[Weight].sizes()[2]}.takeFront(n[input].rank())))
      return {};
  for (RecurrentInput input : {Weight, Recurrence})
    n.data[input] = n[input].moveAxis(2, 1);
  return RecurrentLayer(n).run();
}

} // namespace

void addRecurrentOperators(OperatorTable &table) {
  for (StringRef name : {"RNN", "GRU", "LSTM"})
    table.add(name, [](Node &n) {
      return n.hasRank(Data, 3) && n.hasRank(Recurrence, 3) ? RecurrentLayer(n).run() : Results();
    });
  table.add("com.microsoft.DynamicQuantizeLSTM", expandQuantizedLstm);
}

} // namespace ingot::onnx
