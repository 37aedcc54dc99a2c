// Recurrent layers and their cells.

#include "ops/compose/Recurrent.h"
#include "compiler/frontend/torch/reader/Operators.h"

namespace ingot::torch {

namespace {

using CellKind = RecurrentCell::Kind;

/// Takes the weights of one layer in one direction from the front of `weights`.
RecurrentCell takeCell(Node &n, CellKind kind, ArrayRef<Expr> &weights, bool hasBiases,
                       bool projects) {
  auto next = [&](int64_t rank) {
    Expr x = n.require(!weights.empty() && weights.front(), "it has too few weights")
                 ? weights.consume_front()
                 : n.b.fail("");
    n.hasRank(x, rank, rank);
    n.fixed(x.count(), "the size of a weight");
    return x.widened();
  };
  bool rectifies = n.kind().contains("relu");
  RecurrentCell cell{
      .kind = kind,
      .gates = sequence(0, kind == CellKind::Lstm ? 4 : (kind == CellKind::Gru ? 3 : 1)),
      .activate =
          [=](RecurrentCell::Site site, Expr x) {
            bool isGate = site == RecurrentCell::Site::Gate && kind != CellKind::Plain;
            return isGate ? apply<SigmoidOp>(x) : (rectifies ? apply<ReluOp>(x) : apply<TanhOp>(x));
          },
      .inputWeight = next(2),
      .stateWeight = next(2)};
  if (hasBiases) {
    cell.inputBias = next(1);
    cell.stateBias = next(1);
  }
  cell.projection = projects ? next(2) : Expr();
  return cell;
}

/// The hidden state, and for an LSTM the cell.
SmallVector<Expr> readFirstState(Node &n, CellKind kind, int64_t rank) {
  SmallVector<Expr> state = n.list("hx");
  if (n.require(state.size() == (kind == CellKind::Lstm ? 2 : 1), "it needs a first state"))
    for (Expr &part : state)
      if (n.require(static_cast<bool>(part), "it needs a first state") &&
          n.hasRank(part, rank, rank))
        part = part.widened();
  return state;
}

template <CellKind kind>
Results expandLayers(Node &n) {
  Expr x = n["input"].widened();
  SmallVector<Expr> first = readFirstState(n, kind, 3), all = n.list("params");
  ArrayRef<Expr> weights = all;
  int64_t layers = n.integer("num_layers"), directions = 1 + n.flag("bidirectional");
  double rate = n.flag("train") ? n.real("dropout") : 0;
  n.ignore({"dropout"});
  if (!n.hasRank(x, 3, 3) || !n.require(layers > 0 && first[0].sizes()[0] == layers * directions,
                                        "it needs a state for each layer"))
    return {};
  for (size_t i = 1; i < n.outputCount(); ++i)
    if (!n.require(!n.hasOutput(i) || member(n.resultMeta(i), "sizes").size() <= 3,
                   "the program was traced with an extra axis in its last states, a fault of "
                   "PyTorch 2.10; export it with a later PyTorch"))
      return {};
  x = n.flag("batch_first") ? x.moveAxis(1, 0) : x;
  SmallVector<Expr> hidden, cells;
  for (int64_t layer = 0; layer < layers; ++layer) {
    x = layer > 0 ? dropOut(n, x, rate) : x;
    SmallVector<Expr> outputs;
    for (int64_t direction = 0; direction < directions; ++direction) {
      RecurrentCell cell = takeCell(n, kind, weights, n.flag("has_biases"),
                                    first.front().sizes() != first.back().sizes());
      Size steps = n.sizeOf(x, 0);
      if (!n.require(steps != 0, "the data has no time step") ||
          (RecurrentCell::isWrittenOut(n.b, steps) && !n.mayUnroll(steps.max())))
        return {};
      int64_t number = layer * directions + direction;
      auto [output, last] =
          cell.run(x, {unstack(first.front(), 0, number), unstack(first.back(), 0, number)}, {},
                   direction == 1);
      outputs.push_back(output);
      hidden.push_back(last.hidden);
      cells.push_back(last.cell);
    }
    x = n.b.concat(outputs, 2);
  }
  return {n.flag("batch_first") ? x.moveAxis(1, 0) : x, stack(hidden, 0),
          kind == CellKind::Lstm ? stack(cells, 0) : Expr()};
}

template <CellKind kind>
Results expandCell(Node &n) {
  SmallVector<Expr> first = readFirstState(n, kind, 2),
                    all{n["w_ih"], n["w_hh"], n.optional("b_ih"), n.optional("b_hh")};
  ArrayRef<Expr> weights = all;
  RecurrentCell cell = takeCell(n, kind, weights, n.has("b_ih"), /*projects=*/false);
  if (!n.hasRank(n[0], 2, 2))
    return {};
  RecurrentState last =
      cell.run(insertAxis(n[0].widened(), 0), {first.front(), first.back()}, {}, false).second;
  return {last.hidden, last.cell};
}

} // namespace

void addRecurrentOperators(OperatorTable &table) {
  using enum RecurrentCell::Kind;
  table.add("lstm.input", expandLayers<Lstm>);
  table.add("gru.input", expandLayers<Gru>);
  table.add("rnn_tanh.input rnn_relu.input", expandLayers<Plain>);
  table.add("lstm_cell", expandCell<Lstm>);
  table.add("gru_cell", expandCell<Gru>);
  table.add("rnn_tanh_cell rnn_relu_cell", expandCell<Plain>);
}

} // namespace ingot::torch
