#include "passes/analysis/ReducedAxis.h"

#include "ops/dialect/Ops.h"

namespace ingot {

static std::optional<ReducedAxis> findAxis(const Sizes &whole, const Sizes &reduced) {
  ReducedAxis axis{1, 1};
  for (auto [size, kept] : llvm::zip(whole, reduced)) {
    if (size != kept && axis.stride != 1)
      return std::nullopt;
    if (size != kept)
      axis.length *= size;
    else if (axis.length != 1)
      axis.stride *= size;
  }
  return axis.length.max() > 1 && whole.product() != 0 ? std::optional(axis) : std::nullopt;
}

std::optional<ReducedAxis> findReducedAxis(Operation *op) {
  auto reduce = dyn_cast<ReduceOp>(op);
  return reduce ? findAxis(sizesOf(reduce.getInput()), sizesOf(reduce)) : std::nullopt;
}

std::optional<ReducedAxis> findStretchedAxis(Operation *op) {
  auto broadcast = dyn_cast<BroadcastOp>(op);
  return broadcast ? findAxis(sizesOf(broadcast), sizesOf(broadcast.getInput())) : std::nullopt;
}

bool followsReduction(Operation *op, ReducedAxis axis) {
  constexpr size_t mostOps = 16;
  llvm::SmallSetVector<Operation *, mostOps> reached;
  reached.insert(op);
  for (size_t i = 0; i < std::min(reached.size(), mostOps); ++i) {
    if (findReducedAxis(reached[i]) == axis)
      return true;
    if (reached[i]->hasTrait<IsElementwise>() || isa<WidenOp>(reached[i]))
      for (Value operand : reached[i]->getOperands())
        if (Operation *producer = operand.getDefiningOp())
          reached.insert(producer);
  }
  return false;
}

} // namespace ingot
