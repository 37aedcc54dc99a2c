// Recurrent layers.

#ifndef INGOT_OPS_COMPOSE_RECURRENT_H
#define INGOT_OPS_COMPOSE_RECURRENT_H

#include "ops/compose/Idioms.h"

namespace ingot {

struct RecurrentState {
  /// [batch, size]. Only an LSTM changes `cell`, and the others need none.
  Expr hidden, cell;
};

/// One layer, in one direction.
struct RecurrentCell {
  enum class Kind : uint8_t { Plain, Gru, Lstm };
  /// What an activation is applied to. A plain cell's only one counts as a gate's.
  enum class Site : uint8_t { Gate, Candidate, Cell };

  /// Whether `run` writes out each of so many steps.
  static bool isWrittenOut(ExprBuilder &b, const Size &steps);

  /// `data` is [steps, batch, inputs]. Gives the hidden states of all steps, and the last state.
  /// Beyond its length a sequence keeps its state and gives zeros. `lengths` is [batch, 1], or
  /// null. The steps and the batch may vary from run to run.
  std::pair<Expr, RecurrentState> run(Expr data, RecurrentState first, Expr lengths,
                                      bool runsBackward) const;

  Kind kind;
  /// Where each gate stands among the weights' rows. An LSTM's are input, forget, candidate and
  /// output, and a GRU's are reset, update and candidate.
  Integers gates;
  std::function<Expr(Site, Expr)> activate;
  /// [gates * size, inputs] and [gates * size, hidden size].
  Expr inputWeight, stateWeight;
  /// If set, it stands for the product of `x` and one of those two, transposed.
  std::function<Expr(Expr x, Expr weight, bool isState)> multiply;
  /// Both or neither.
  Expr inputBias, stateBias;

  /// Whether a GRU resets its state before the product, and not the product's result.
  bool resetsFirst = false;

  // The rest is for LSTMs, and optional.
  /// The cell's weights in the input, forget and output gates, placed as those are.
  Expr peepholes;
  /// [hidden size, size]
  Expr projection;
  std::optional<std::pair<double, double>> cellLimits;
  /// Whether it forgets just as much as it admits, with no gate for that.
  bool couplesGates = false;
};

} // namespace ingot

#endif
