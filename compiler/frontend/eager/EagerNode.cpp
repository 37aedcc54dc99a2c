#include "compiler/frontend/eager/EagerNode.h"

#include "compiler/frontend/eager/EagerGraph.h"

namespace ingot {

bool EagerNode::require(bool condition, const Twine &message) {
  if (!condition)
    b.fail(kind() + ": " + message);
  return ok();
}

bool EagerNode::requireAtMost(const Size &lhs, const Size &rhs, const Twine &message) {
  b.requireAtMost(lhs, rhs, kind() + ": " + message);
  return ok();
}

bool EagerNode::requireEqual(const Size &lhs, const Size &rhs, const Twine &message) {
  b.requireEqual(lhs, rhs, kind() + ": " + message);
  return ok();
}

int64_t EagerNode::fixed(const Size &size, const Twine &what) {
  return b.fixed(size, kind() + ": " + what);
}

void EagerNode::remark(const Twine &message) {
  mlir::emitRemark(b.location(), kind() + ": " + message);
}

int64_t EagerNode::resolve(int64_t axis, int64_t rank) {
  if (!require(axis >= -rank && axis < rank,
               "there is no axis " + Twine(axis) + " among " + Twine(rank)))
    return 0;
  return axis < 0 ? axis + rank : axis;
}

Axes EagerNode::resolve(ArrayRef<int64_t> axes, int64_t rank) {
  Shape all;
  for (int64_t axis : axes) {
    int64_t resolved = resolve(axis, rank);
    if (!require(!llvm::is_contained(all, resolved), "axis " + Twine(axis) + " is named twice"))
      return {};
    all.push_back(resolved);
  }
  return all;
}

Expr EagerNode::expect(Expr x, Expr condition, const Twine &message) {
  std::optional<Tensor> holds = known(condition);
  // What is said of every element says nothing in a run that has none.
  if (!holds && ok() && graph.constants.followsVaryingSizes(condition, Constants::Source::Counters))
    if (holds = graph.constants.elements.findUniform(condition);
        holds && holds->integer(0) == 0 && condition.count().min() == 0)
      holds.reset();
  if (holds) {
    bool fails = llvm::is_contained(holds->reals(), 0);
    if (!fails || !require(static_cast<bool>(graph.condition), message))
      return x;
  }
  if (graph.condition)
    condition = ~b(graph.condition) | condition;
  return b.create<ExpectOp>(x, condition, b.ops().getStringAttr(kind() + ": " + message));
}

/// Whether `positions` are some of those that a search or a sort gave for an axis of at most
/// `size`.
static bool areFoundPositions(Value positions, const Size &size) {
  Operation *op = positions.getDefiningOp();
  while (llvm::isa_and_nonnull<ReshapeOp, TransposeOp, SliceOp, BroadcastOp, GatherOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return llvm::isa_and_nonnull<FindOp, ArgsortOp>(op) &&
         isAtMost(sizesOf(op->getOperand(0)).back(), size);
}

Expr EagerNode::checkedIndices(Expr positions, const Size &size) {
  if (areFoundPositions(positions, size))
    return positions;
  // Positions that count up follow from the sizes, which a run checks before it starts.
  if (auto steps = isConditional() || positions.count().min() <= 0 ? std::nullopt
                                                                   : knownProgression(positions);
      steps && steps->step > 0 && steps->first.min() >= 0) {
    Size last = steps->first + (positions.count() - 1) * steps->step;
    requireAtMost(last + 1, size,
                  "the index " + last.str() + " must lie within an axis of size " + size.str());
    return positions;
  }
  Expr isNegative = positions < 0;
  Expr wrapped = select(isNegative, positions + positions.filled(size), positions);
  Expr isAfterStart = wrapped >= 0;
  return expect(wrapped, isAfterStart & (wrapped < wrapped.filled(size)),
                "an index is outside an axis of size " + size.str());
}

Expr EagerNode::checkedRows(Expr positions, const Size &rows, StringRef table) {
  Expr isAfterStart = positions >= 0;
  return expect(positions, isAfterStart & (positions < positions.filled(rows)),
                "an index is outside the " + rows.str() + " rows of " + table);
}

bool EagerNode::isConditional() const { return static_cast<bool>(graph.condition); }

Expr EagerNode::random(const Sizes &shape) { return graph.random(b, shape); }

bool EagerNode::mayUnroll(int64_t steps) {
  return require(graph.loops.admit(steps), "the graph's loops are too long to write out");
}

} // namespace ingot
