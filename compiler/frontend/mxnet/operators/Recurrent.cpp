// The fused RNN, whose one weight holds the matrices and biases of all its layers.

#include "ops/compose/Recurrent.h"
#include "compiler/frontend/mxnet/reader/Operator.h"

namespace ingot::mxnet {
namespace {

struct Layout {
  explicit Layout(Settings &s)
      : mode(s.choice("mode", {"lstm", "gru", "rnn_tanh", "rnn_relu"}, /*required=*/true)),
        hidden(s.positive("state_size")), layers(s.positive("num_layers")),
        directions(1 + s.flag("bidirectional", false)),
        projected(s.positive("projection_size", hidden)), isProjected(s.has("projection_size")) {
    constexpr int64_t mostUnits = 1 << 20, mostLayers = 1 << 10;
    if (!s.require(std::max(hidden, projected) <= mostUnits && layers <= mostLayers,
                   "state_size, projection_size or num_layers is too large"))
      hidden = projected = layers = 1;
    s.require(isLstm() || !isProjected, "only an LSTM has a projection");
  }

  bool isLstm() const { return mode == "lstm"; }
  int64_t gateUnits() const { return hidden * (isLstm() ? 4 : (mode == "gru" ? 3 : 1)); }
  int64_t cells() const { return layers * directions; }

  /// All matrices come first, cell by cell, and then all biases.
  int64_t countMatrixElements(int64_t inputs) const {
    int64_t reads = inputs + (layers - 1) * directions * projected + layers * projected;
    return directions * reads * gateUnits() + isProjected * cells() * projected * hidden;
  }

  StringRef mode;
  int64_t hidden, layers, directions, projected;
  bool isProjected;
};

InputNames listRecurrentInputs(Settings &s) {
  InputNames names{"data", "weight", "state"};
  if (Layout(s).isLstm())
    names.push_back("state_cell");
  if (s.flag("use_sequence_length", false))
    names.push_back("sequence_length");
  return names;
}

int64_t countOutputs(Settings &s) {
  return s.flag("state_outputs", false) ? 2 + Layout(s).isLstm() : 1;
}

void constrain(PendingNode &n) {
  constexpr int64_t mostInputs = 1 << 30;
  Layout layout(n);
  n.sameDTypes(llvm::to_vector(
      llvm::concat<Value>(n.inputs().take_front(3 + layout.isLstm()), n.outputs())));
  n.expectShape(n.input(0), Shape(3, unknown));
  if (!n.ok())
    return;
  Size batch = sizesOf(n.input(0))[1];
  int64_t inputs = sizesOf(n.input(0))[2].fixed().value_or(unknown);
  n.expectShape(n.input(2), {layout.cells(), batch, layout.projected});
  if (layout.isLstm())
    n.expectShape(n.input(3), {layout.cells(), batch, layout.hidden});
  n.require(sizesOf(n.input(0))[2].isFixed(), "the number of features cannot vary from run to run");
  if (inputs != unknown && n.require(inputs <= mostInputs, "the data has too many features"))
    n.expectShape(n.input(1),
                  layout.countMatrixElements(inputs) + layout.cells() * 2 * layout.gateUnits());
}

class RecurrentLayers {
public:
  explicit RecurrentLayers(Node &n)
      : n(n), layout(n), batch(n[0].sizes()[1]), steps(n[0].sizes()[0]),
        nextBias(layout.countMatrixElements(n[0].sizes()[2].constant())) {}

  Results run() {
    if (n.b.failed() || !n.require(steps != 0, "the data has no time step") ||
        (RecurrentCell::isWrittenOut(n.b, steps) && !n.mayUnroll(steps.max() * layout.cells())))
      return {};
    Expr x = n[0];
    for (int64_t layer = 0; layer < layout.layers && !n.b.failed(); ++layer) {
      if (layer > 0 && n.state.isTraining())
        x = dropOut(n, x, x.sizes(), n.real("p", 0));
      SmallVector<Expr> directions;
      for (int64_t direction = 0; direction < layout.directions; ++direction)
        directions.push_back(runCell(x, direction == 1));
      x = n.b.concat(directions, 2);
    }
    Results results(x);
    for (const SmallVector<Expr> &states : {lastHidden, lastCell})
      if (n.flag("state_outputs", false) && !states.empty())
        results.push_back(stack(states, 0));
    return results;
  }

private:
  Expr takeParameters(int64_t &cursor, ArrayRef<int64_t> shape) {
    return n[1]
        .sliceAxis(0, std::exchange(cursor, cursor + product(shape)), product(shape))
        .reshape(shape);
  }

  RecurrentCell takeCell(int64_t inputs) {
    using enum RecurrentCell::Kind;
    int64_t units = layout.gateUnits();
    RecurrentCell cell{layout.isLstm() ? Lstm : (layout.mode == "gru" ? Gru : Plain),
                       sequence(0, units / layout.hidden)};
    cell.activate = [this, kind = cell.kind](RecurrentCell::Site site, Expr x) {
      if (site == RecurrentCell::Site::Gate && kind != Plain)
        return apply<SigmoidOp>(x);
      return layout.mode == "rnn_relu" ? apply<ReluOp>(x) : apply<TanhOp>(x);
    };
    cell.inputWeight = takeParameters(nextMatrix, {units, inputs});
    cell.stateWeight = takeParameters(nextMatrix, {units, layout.projected});
    if (layout.isProjected)
      cell.projection = takeParameters(nextMatrix, {layout.projected, layout.hidden});
    cell.inputBias = takeParameters(nextBias, units);
    cell.stateBias = takeParameters(nextBias, units);
    if (layout.isLstm() && n.has("lstm_state_clip_min"))
      cell.cellLimits = {n.real("lstm_state_clip_min"), n.real("lstm_state_clip_max")};
    return cell;
  }

  Expr runCell(Expr x, bool runsBackward) {
    int64_t number = std::ssize(lastHidden);
    RecurrentCell cell = takeCell(x.sizes().back().constant());
    RecurrentState first{unstack(n[2], 0, number),
                         layout.isLstm() ? unstack(n[3], 0, number) : Expr()};
    Expr lengths = n.flag("use_sequence_length", false)
                       ? n[n.inputCount() - 1].cast(DType::I64).reshape({batch, 1})
                       : Expr();
    auto [outputs, last] = cell.run(x, first, lengths, runsBackward);
    lastHidden.push_back(last.hidden);
    if (last.cell)
      lastCell.push_back(last.cell);
    return outputs;
  }

  Node &n;
  Layout layout;
  Size batch, steps;
  int64_t nextMatrix = 0, nextBias;
  SmallVector<Expr> lastHidden, lastCell;
};

} // namespace

void addRecurrentOperators(OperatorTable &table) {
  table.add({"RNN", "_npx_rnn"}, {.expand = [](Node &n) { return RecurrentLayers(n).run(); },
                                  .constrain = constrain,
                                  .listInputs = listRecurrentInputs,
                                  .countOutputs = countOutputs});
}

} // namespace ingot::mxnet
