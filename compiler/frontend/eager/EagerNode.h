// What the expansion of an operator works with, whichever format its node comes from.

#ifndef INGOT_COMPILER_FRONTEND_EAGER_EAGERNODE_H
#define INGOT_COMPILER_FRONTEND_EAGER_EAGERNODE_H

#include "compiler/frontend/eager/Elements.h"
#include "compiler/frontend/eager/Interval.h"
#include "compiler/frontend/eager/SizeLogic.h"
#include "ops/compose/Idioms.h"

namespace ingot {

class EagerGraph;

/// The sizes that a node can use, where the data decides them.
struct Usable {
  int64_t least = 0;
  /// None if the node gives no bound.
  std::optional<int64_t> most;
};

/// The first problem is reported, and each getter then gives a harmless value. So an operator reads
/// all it needs and checks `ok()` once, before it computes with them.
class EagerNode {
public:
  EagerNode(EagerGraph &graph, ExprBuilder &b, StringRef kind) : b(b), graph(graph), name(kind) {}

  StringRef kind() const { return name; }
  bool ok() const { return !b.failed(); }
  /// Reports a problem unless `condition` holds, and returns `ok()`.
  bool require(bool condition, const Twine &message);
  /// The same for relations between sizes. Each run checks one that holds in only some.
  bool requireAtMost(const Size &lhs, const Size &rhs, const Twine &message);
  bool requireEqual(const Size &lhs, const Size &rhs, const Twine &message);
  /// The number that `size` is. If it varies, that is a problem, in which `what` names it.
  int64_t fixed(const Size &size, const Twine &what);
  /// Tells the user of something that is no problem yet.
  void remark(const Twine &message);

  /// An axis of a tensor of `rank` axes, counted from the front.
  int64_t resolve(int64_t axis, int64_t rank);
  /// Distinct axes, in the order given.
  Axes resolve(ArrayRef<int64_t> axes, int64_t rank);

  //===--- values that decide shapes ---===//

  /// The value of `x` if it follows from literals alone.
  std::optional<Tensor> known(Expr x);
  /// The same, if it follows from those and from values that are given when compiling.
  std::optional<Tensor> given(Expr x);
  /// The value of `x`, which `what` names; none, and a problem, if it depends on the data.
  std::optional<Tensor> constant(Expr x, const Twine &what);
  /// The integers in `x`, which may differ between runs, if they follow from literals and sizes.
  std::optional<Sizes> knownSizes(Expr x);
  /// The same, if they are evenly spaced and follow from a size that varies.
  std::optional<Progression> knownProgression(Expr x);
  /// Whether sizes that vary decide `x`, and no data does.
  bool followsVaryingSizes(Expr x);
  /// Whether the compiler cannot know `x`, which is a short list, and a run may measure it.
  bool followsData(Expr x);
  /// Element `position` of such a list, if it is known after all or has been measured.
  std::optional<Size> findSize(Expr x, int64_t position);
  std::optional<Tensor> findLiteral(Expr x, int64_t position);
  Interval findIntervalOf(Expr x, int64_t position);
  /// The literal that the graph adds to an element of `from` to get that of `to`, if it does.
  std::optional<int64_t> findDistance(Expr from, Expr to, int64_t position);
  /// Has a run measure it. `what` names it in messages.
  Size measure(Expr x, int64_t position, Usable usable, const Twine &what);
  /// The bound on something that the data decides; `ofGraph` is the one that the graph gives.
  int64_t limit(std::optional<int64_t> ofGraph, const Twine &what);
  /// The positions at which `flags` is true, in row-major order. There are at `most` so many.
  Expr findTrue(Expr flags, int64_t most = INT64_MAX);
  /// `x` with a dimension of its own for the size of `axis`, in place of a formula.
  Expr simplifySize(Expr x, int64_t axis);
  /// As `constant`, for integers that may differ between runs.
  Sizes sizesIn(Expr x, const Twine &what, Usable usable = {});

  //===--- the rest of the graph ---===//

  /// `x`, in a run that fails with `message` unless `condition` holds.
  Expr expect(Expr x, Expr condition, const Twine &message);
  /// `positions` from `-size` on, as ones from 0 on. Any that is out of range fails the run.
  Expr checkedIndices(Expr positions, const Size &size);
  /// `positions`, in a run that fails unless each is one of the `rows` of `table`.
  Expr checkedRows(Expr positions, const Size &rows, StringRef table);
  /// Whether the results count only in the runs that take a branch or a step.
  bool isConditional() const;
  /// Fresh f32 numbers in [0, 1).
  Expr random(const Sizes &shape);
  /// Whether there is no problem, and room in the graph for `steps` more of a loop.
  bool mayUnroll(int64_t steps);

  ExprBuilder &b;
  EagerGraph &graph;
  /// Whether a value that decides a shape grows with the batch of a probe.
  bool hasReadBatch = false;

protected:
  static int64_t bounded(int64_t number) {
    return std::clamp(number, -2 * maxElements, 2 * maxElements);
  }

private:
  std::optional<Sizes> findSizes(Value value, bool takesArguments);
  void reportUnknown(Expr x, const Twine &what);

  StringRef name;
};

} // namespace ingot

#endif
