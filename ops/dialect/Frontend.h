// How `ingot-infer` asks a frontend about its operators.

#ifndef INGOT_OPS_DIALECT_FRONTEND_H
#define INGOT_OPS_DIALECT_FRONTEND_H

#include "ops/dialect/Ops.h"

namespace ingot {

/// Counts the steps of all the loops that are written out in one graph.
class UnrollingBudget {
public:
  /// Accounts for `steps` more; false if the graph grows too large.
  bool admit(int64_t steps) {
    taken += std::min(steps, mostSteps + 1);
    return taken <= mostSteps;
  }

  static constexpr int64_t mostSteps = 100'000;

private:
  int64_t taken = 0;
};

class RandomSource {
public:
  virtual ~RandomSource() = default;

  /// The argument that random ops draw from.
  virtual Value getSeed() = 0;
  /// Fresh random f32 numbers in [0, 1), decided by the seed that the caller passes.
  virtual Expr random(ExprBuilder &b, const Sizes &shape) = 0;
};

/// What inference offers to the operator that it is working on.
class InferenceState : public RandomSource {
public:
  /// Learns that `value` has `shape`, in which sizes may be `ShapedType::kDynamic`. False, with
  /// nothing learnt, if that contradicts what is known. A known size stays as it is, and if it
  /// agrees with the new one only in some runs, each run checks that.
  virtual bool refineShape(Value value, const Sizes &shape) = 0;
  virtual bool refineDType(Value value, DType dtype) = 0;

  virtual bool isTraining() = 0;
  /// Accounts for `steps` more of a loop that is written out; false if the graph grows too large.
  virtual bool mayUnroll(int64_t steps) = 0;
  /// Overwrites the variable `state` with `update` of its latest value at the end of the run.
  virtual void updateState(Expr state, function_ref<Expr(Expr)> update) = 0;
};

class Frontend {
public:
  virtual ~Frontend() = default;

  /// Refines the types of the operands and results of `op` from one another. Called again
  /// whenever one of them changes.
  virtual LogicalResult constrain(ForeignOp op, InferenceState &state) const = 0;
  /// Builds the results of `op`, whose operands are all known. Returns none if the results'
  /// types must be known first. Errors go to `b`.
  virtual SmallVector<Expr> expand(ForeignOp op, ExprBuilder &b, InferenceState &state) const = 0;
};

} // namespace ingot

#endif
