#include "passes/Rows.h"

#include "ops/Ops.h"

namespace ingot {

static std::optional<Rows> findRows(ArrayRef<int64_t> whole, ArrayRef<int64_t> perRow) {
  Rows rows{1, 1};
  for (auto [size, kept] : llvm::zip(whole, perRow)) {
    if (size != kept && rows.stride != 1)
      return std::nullopt;
    if (size != kept)
      rows.length *= size;
    else if (rows.length != 1)
      rows.stride *= size;
  }
  return rows.length > 1 && product(whole) > 0 ? std::optional(rows) : std::nullopt;
}

std::optional<Rows> findReducedRows(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  return reduce ? findRows(shapeOf(reduce.getInput()), shapeOf(reduce)) : std::nullopt;
}

std::optional<Rows> findStretchedRows(Operation *op) {
  auto broadcast = dyn_cast<BroadcastOp>(op);
  return broadcast ? findRows(shapeOf(broadcast), shapeOf(broadcast.getInput())) : std::nullopt;
}

bool followsReduction(Operation *op, Rows rows) {
  constexpr size_t mostOps = 16;
  llvm::SmallSetVector<Operation *, mostOps> reached;
  reached.insert(op);
  for (size_t i = 0; i < std::min(reached.size(), mostOps); ++i) {
    if (findReducedRows(reached[i]) == rows)
      return true;
    if (reached[i]->hasTrait<IsElementwise>())
      for (Value operand : reached[i]->getOperands())
        if (Operation *producer = operand.getDefiningOp())
          reached.insert(producer);
  }
  return false;
}

} // namespace ingot
