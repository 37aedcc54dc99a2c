// RNN, GRU and LSTM, written out over time. The input's product is done for all steps at once.

#include "compiler/frontend/onnx/Operators.h"

namespace ingot::onnx {
namespace {

enum Input : uint8_t { Data, Weight, Recurrence, Bias, Lengths, FirstHidden, FirstCell, Peepholes };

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

class Unroller {
public:
  explicit Unroller(Node &n)
      : n(n), isLstm(n.kind() == "LSTM"), isGru(n.kind() == "GRU"), isBatchFirst(n.flag("layout")),
        direction(n.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions(direction == "bidirectional" ? 2 : 1), steps(n[Data].shape()[isBatchFirst]),
        batch(n[Data].shape()[!isBatchFirst]), hidden(n[Recurrence].shape()[2]),
        units(hidden * (isLstm ? 4 : (isGru ? 3 : 1))) {}

  Results run() {
    static constexpr StringRef usual[] = {"Sigmoid", "Tanh", "Tanh"};
    ArrayRef<StringRef> own =
        isLstm || isGru ? ArrayRef(usual).take_front(2 + isLstm) : ArrayRef(usual).take_back();
    SmallVector<Activation> all = readActivations(n, own, directions);
    if (!checkShapes() || !n.require(steps > 0, "the data has no time step") ||
        !n.mayUnroll(steps * directions))
      return {};
    if (n[Lengths]) {
      Expr given = n.indices(Lengths), isPositive = given >= 0;
      lengths = insertAxis(n.expect(given, isPositive & (given <= static_cast<double>(steps)),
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
  struct State {
    Expr hidden, cell;
  };

  bool checkShapes() {
    Shape state =
        isBatchFirst ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
    return n.require(n.integer("hidden_size", hidden) == hidden,
                     "hidden_size is not that of the weights") &&
           n.hasShape(Weight, {directions, units, n[Data].shape()[2]}) &&
           n.hasShape(Recurrence, {directions, units, hidden}) &&
           n.hasShape(Bias, {directions, 2 * units}) && n.hasShape(Lengths, batch) &&
           n.hasShape(FirstHidden, state) && n.hasShape(FirstCell, state) &&
           n.hasShape(Peepholes, {directions, 3 * hidden});
  }

  /// This direction's part of an input.
  Expr own(Input input) { return unstack(n[input], 0, number); }
  Expr gate(Expr all, int64_t i) const { return all.sliceAxis(all.rank() - 1, i * hidden, hidden); }

  Expr activated(size_t i, Expr x) {
    if (n.has("clip") && i < 2)
      x = clamp(x, -n.real("clip"), n.real("clip"));
    Expr y = activate(activations[i].name, x, activations[i].alpha, activations[i].beta);
    n.require(static_cast<bool>(y), "one of its activations is unknown");
    return y ? y : x;
  }

  /// The gates are input, output, forget and cell.
  State advanceLstm(State old, Expr sums) {
    auto open = [&](int64_t i, Expr cell) {
      Expr sum = gate(sums, i);
      return activated(0, n[Peepholes] ? sum + gate(own(Peepholes), i) * cell : sum);
    };
    Expr admitted = open(0, old.cell),
         kept = (n.flag("input_forget") ? 1 - admitted : open(2, old.cell)) * old.cell;
    Expr cell = kept + admitted * activated(1, gate(sums, 3)), shown = open(1, cell);
    return {shown * activated(2, cell), cell};
  }

  /// The gates are update, reset and the candidate.
  State advanceGru(State old, Expr fromInput, Expr recurrence, Expr stateBias) {
    bool resetsLast = n.flag("linear_before_reset");
    Expr fromState = matmul(
        old.hidden, resetsLast ? recurrence : recurrence.sliceAxis(0, 0, 2 * hidden), false, true);
    fromState = stateBias ? fromState + stateBias : fromState;
    auto open = [&](int64_t i) {
      Expr sum = gate(fromInput, i);
      return activated(0, sum + gate(fromState, i));
    };
    Expr update = open(0), reset = open(1),
         gated = reset * (resetsLast ? gate(fromState, 2) : old.hidden);
    Expr recalled = resetsLast
                        ? gated
                        : matmul(gated, recurrence.sliceAxis(0, 2 * hidden, hidden), false, true);
    Expr fresh = activated(1, recalled + gate(fromInput, 2));
    return {fresh + update * (old.hidden - fresh), old.cell};
  }

  /// All outputs, the last hidden state and the last cell.
  std::array<Expr, 3> runDirection(bool runsBackward) {
    Expr x = (isBatchFirst ? n[Data].moveAxis(1, 0) : n[Data])
                 .reshape({steps * batch, n[Data].shape()[2]});
    Expr fromInputs = matmul(x, own(Weight), false, true), recurrence = own(Recurrence), stateBias;
    if (n[Bias]) {
      // Only the GRU's reset gate may come between the two biases.
      Expr bias = own(Bias).sliceAxis(0, 0, units), second = own(Bias).sliceAxis(0, units, units);
      stateBias = isGru && n.flag("linear_before_reset") ? second : Expr();
      fromInputs = fromInputs + (stateBias ? bias : bias + second);
    }
    auto first = [&](Input input) {
      return n[input] ? unstack(n[input], isBatchFirst, number)
                      : n.b.constant(x.dtype(), {batch, hidden}, 0);
    };
    State state{first(FirstHidden), first(FirstCell)};
    SmallVector<Expr> outputs(steps, x);
    for (int64_t i = 0; i < steps && n.ok(); ++i) {
      int64_t t = runsBackward ? steps - 1 - i : i;
      Expr fromInput = fromInputs.sliceAxis(0, t * batch, batch);
      Expr sums = isGru ? Expr() : matmul(state.hidden, recurrence, false, true) + fromInput;
      State next =
          isGru ? advanceGru(state, fromInput, recurrence, stateBias)
                : (isLstm ? advanceLstm(state, sums) : State{activated(0, sums), state.cell});
      outputs[t] = next.hidden;
      if (lengths) {
        Expr isLive = lengths > static_cast<double>(t);
        outputs[t] = select(isLive, next.hidden, 0);
        next = {select(isLive, next.hidden, state.hidden), select(isLive, next.cell, state.cell)};
      }
      state = next;
    }
    // An empty sequence ends in zeros, as in ONNX Runtime.
    auto last = [&](Expr y) { return lengths ? select(lengths > 0, y, 0) : y; };
    return {n.b.concat(outputs, 0).reshape({steps, batch, hidden}), last(state.hidden),
            last(state.cell)};
  }

  Node &n;
  bool isLstm, isGru, isBatchFirst;
  StringRef direction;
  int64_t directions, steps, batch, hidden, units;
  Expr lengths;
  /// Those of the direction being built.
  int64_t number = 0;
  ArrayRef<Activation> activations;
};

} // namespace

void addRecurrentOperators(OperatorTable &table) {
  for (StringRef name : {"RNN", "GRU", "LSTM"})
    table.add(name, [](Node &n) {
      return n.hasRank(Data, 3) && n.hasRank(Recurrence, 3) ? Unroller(n).run() : Results();
    });
}

} // namespace ingot::onnx
