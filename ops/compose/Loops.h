// Loops that a run goes through, and sizes that it takes from the data.

#ifndef INGOT_OPS_COMPOSE_LOOPS_H
#define INGOT_OPS_COMPOSE_LOOPS_H

#include "ops/compose/Idioms.h"

namespace ingot {

/// Whether the graph may have loops and branches. If not, they must be written out.
bool mayLoop(ExprBuilder &b);
/// Whether a loop of `steps` is better written out, or has to be.
bool writesOut(ExprBuilder &b, const Size &steps, int64_t mostSteps = 16);

/// The size that the one integer in `count` is. A run fails unless that is from `least` to `most`;
/// `what` then names it.
Size measure(Expr count, int64_t least, int64_t most, const Twine &what);
/// The positions at which `flags` is true, in row-major order. There may be `most`.
Expr findTrue(Expr flags, int64_t most, const Twine &what);

/// Begins a loop. All that is built from here until `repeat` is its body.
class Loop {
public:
  /// It takes at most `count` steps, and none unless `goes`. Null stands for no such condition. A
  /// run fails if it would take more than `limit`.
  Loop(ExprBuilder &b, Expr count, Expr goes, int64_t limit, ArrayRef<Expr> initial);

  /// The number of this step. After `repeat`, how many there were.
  Expr step() const { return at; }
  /// One of the values that it carries, in this step or at the end. It has `sizes` in every run.
  Expr carried(size_t number, const Sizes &sizes) const;
  /// Ends the body. `goes` may be null. Each of `rows` is added to a list.
  void repeat(Expr goes, ArrayRef<Expr> next, ArrayRef<Expr> rows = {});
  /// At the end, the `steps` rows of a list along a new first axis.
  Expr collected(size_t list, const Size &steps) const;

private:
  ExprBuilder &b;
  Expr at;
  /// The first values that it carries, and after `repeat` also the rows.
  SmallVector<Expr> values;
  size_t carriedCount;
};

/// Two sides, of which a run takes one. Each is built between `begin` and `end`.
class Branch {
public:
  explicit Branch(Expr condition) : b(condition.builder()), condition(condition) {}

  /// The side for a true condition comes first.
  void begin();
  /// What the side has required of the sizes then holds only for the runs that take it.
  void end();
  /// After both sides, the result of the one that was taken. They may differ in size.
  Expr merge(Expr onTrue, Expr onFalse);

private:
  struct Side {
    RepeatOp end;
    /// The last op that has been built for its results.
    Operation *last;
    /// For a size before the side and one at its end, the size after it.
    SmallVector<std::array<Size, 3>> sizes;
  };

  Expr replaceIfTaken(Side &side, Expr before, Expr after, const Sizes &least);

  ExprBuilder &b;
  Expr condition;
  LoopOp open;
  size_t earlierRequirements = 0;
  SmallVector<Side, 2> sides;
};

} // namespace ingot

#endif
