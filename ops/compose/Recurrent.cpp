#include "ops/compose/Recurrent.h"

#include "ops/compose/BatchProbe.h"
#include "ops/compose/Loops.h"

namespace ingot {
namespace {

/// The steps of one cell.
class Stepper : RecurrentCell {
public:
  explicit Stepper(const RecurrentCell &cell)
      : RecurrentCell(cell),
        size(stateWeight.shape()[0] / std::max<int64_t>(std::ssize(gates), 1)) {}

  /// Only a GRU's reset gate may come between the two biases.
  bool keepsBiasesApart() const { return stateBias && kind == Kind::Gru && !resetsFirst; }

  RecurrentState advance(RecurrentState old, Expr fromState, Expr fromInput) const {
    if (kind == Kind::Gru)
      return advanceGru(old, fromState, fromInput);
    Expr sums = fromState + fromInput;
    return kind == Kind::Lstm ? advanceLstm(old, sums)
                              : RecurrentState{activate(Site::Gate, sums), old.cell};
  }

  Expr project(Expr x, Expr weight, bool isState) const {
    return multiply ? multiply(x, weight, isState) : matmul(x, weight, false, true);
  }

  /// What the state gives to all the gates that do not wait for the reset gate.
  Expr recall(Expr hidden) const {
    bool waits = kind == Kind::Gru && resetsFirst;
    Expr sums = project(hidden, waits ? stateWeight.sliceAxis(0, 0, 2 * size) : stateWeight,
                        /*isState=*/true);
    return keepsBiasesApart() ? sums + stateBias : sums;
  }

private:
  Expr gate(Expr all, size_t number) const {
    return all.sliceAxis(all.rank() - 1, gates[number] * size, size);
  }

  RecurrentState advanceGru(RecurrentState old, Expr fromState, Expr fromInput) const {
    enum : uint8_t { Reset, Update, Candidate };
    auto open = [&](size_t number) {
      Expr own = gate(fromInput, number);
      return activate(Site::Gate, own + gate(fromState, number));
    };
    Expr reset = open(Reset), update = open(Update);
    Expr recalled = reset * (resetsFirst ? old.hidden : gate(fromState, Candidate));
    if (resetsFirst)
      recalled = matmul(recalled, stateWeight.sliceAxis(0, 2 * size, size), false, true);
    Expr fresh = activate(Site::Candidate, recalled + gate(fromInput, Candidate));
    return {fresh + update * (old.hidden - fresh), old.cell};
  }

  RecurrentState advanceLstm(RecurrentState old, Expr sums) const {
    enum : uint8_t { Input, Forget, Candidate, Output };
    auto open = [&](size_t number, Expr cell) {
      Expr sum = gate(sums, number);
      return activate(Site::Gate, peepholes ? sum + gate(peepholes, number) * cell : sum);
    };
    Expr kept = (couplesGates ? 1 - open(Input, old.cell) : open(Forget, old.cell)) * old.cell;
    Expr admitted = open(Input, old.cell);
    Expr cell = kept + admitted * activate(Site::Candidate, gate(sums, Candidate));
    if (cellLimits)
      cell = clamp(cell, cellLimits->first, cellLimits->second);
    Expr shown = open(Output, cell), hidden = shown * activate(Site::Cell, cell);
    return {projection ? matmul(hidden, projection, false, true) : hidden, cell};
  }

  int64_t size;
};

} // namespace

bool RecurrentCell::isWrittenOut(ExprBuilder &b, const Size &steps) {
  // Steps that are written out share their kernels, and spare the copies of the state.
  return !isProbe(b) && writesOut(b, steps, /*mostSteps=*/64);
}

/// The input's product is done for all steps at once.
std::pair<Expr, RecurrentState> RecurrentCell::run(Expr data, RecurrentState first, Expr lengths,
                                                   bool runsBackward) const {
  ExprBuilder &b = data.builder();
  if (b.failed())
    return {data, first};
  Size steps = data.sizes()[0], batch = data.sizes()[1];
  Stepper stepper(*this);
  if (b.failed())
    return {data, first};
  Expr bias = !inputBias || stepper.keepsBiasesApart() ? inputBias : inputBias + stateBias;
  Expr fromInputs = stepper.project(data.reshape({steps * batch, data.sizes()[2]}), inputWeight,
                                    /*isState=*/false);
  fromInputs = bias ? fromInputs + bias : fromInputs;
  if (b.failed())
    return {data, first};

  auto forBatch = [&](Expr x) { return x && x.rank() == 2 ? x.conform({batch, x.sizes()[1]}) : x; };
  RecurrentState state{forBatch(first.hidden), forBatch(first.cell)};
  // Gives the output of step `t`, and moves the state on.
  auto advance = [&](Expr fromInput, Operand t) {
    RecurrentState next = stepper.advance(state, stepper.recall(state.hidden), fromInput);
    Expr output = next.hidden;
    if (lengths) {
      Expr isLive = lengths > t;
      output = select(isLive, next.hidden, 0);
      next = {select(isLive, next.hidden, state.hidden),
              next.cell ? select(isLive, next.cell, state.cell) : Expr()};
    }
    state = next;
    return output;
  };
  Sizes shape{steps, batch, stateWeight.shape()[1]};
  Expr byStep = fromInputs.reshape({steps, batch, fromInputs.sizes().back()});

  // Two steps show a probe all that depends on what, and any number would take it too long.
  if (isProbe(b)) {
    advance(unstack(byStep, 0, 0), 0);
    return {advance(unstack(byStep, 0, 0), 0).broadcast(shape), state};
  }
  if (isWrittenOut(b, steps)) {
    SmallVector<Expr> outputs(b.fixed(steps, "the number of steps of a recurrent layer"), data);
    for (int64_t i = 0; i < std::ssize(outputs) && !b.failed(); ++i) {
      int64_t t = runsBackward ? std::ssize(outputs) - 1 - i : i;
      outputs[t] = advance(fromInputs.sliceAxis(0, t * batch, batch), static_cast<double>(t));
    }
    return {b.concat(outputs, 0).reshape(shape), state};
  }

  auto listState = [&] {
    return kind == Kind::Lstm ? SmallVector<Expr>{state.hidden, state.cell}
                              : SmallVector<Expr>{state.hidden};
  };
  // The first state is often zeros. In a step before the loop, its product then folds away.
  SmallVector<Expr> outputs;
  Size rest = steps;
  if (steps.min() > 0 && steps.max() > 1) {
    rest -= 1;
    Size first = runsBackward ? rest : 0;
    outputs.push_back(
        insertAxis(advance(unstack(byStep, 0, first), b.constant(DType::I64, {}, first)), 0));
  }
  Loop loop(b, b.constant(DType::I64, {}, rest), {}, rest.max(), listState());
  auto readState = [&] {
    state.hidden = loop.carried(0, state.hidden.sizes());
    if (kind == Kind::Lstm)
      state.cell = loop.carried(1, state.cell.sizes());
  };
  readState();
  Expr t = runsBackward ? loop.step().filled(rest - 1) - loop.step()
                        : loop.step() + loop.step().filled(steps - rest);
  Expr unchanged = state.cell, output = advance(take(byStep, t, 0), t);
  loop.repeat({}, listState(), output);
  state.cell = kind == Kind::Lstm ? state.cell : unchanged;
  readState();
  outputs.push_back(loop.collected(0, rest));
  Expr all = b.concat(outputs, 0);
  return {runsBackward ? reverse(all, 0) : all, state};
}

} // namespace ingot
