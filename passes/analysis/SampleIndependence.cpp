#include "passes/analysis/SampleIndependence.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"

namespace ingot {
namespace {

/// Where a value holds the batch. Position `i` of the axis belongs to sample `i / run % samples`.
struct RowLayout {
  /// `wholeOperand` for a value that is the same for any batch.
  int64_t axis = wholeOperand;
  /// 0 if all slices along the axis are equal, so that any run would do.
  Size run;

  bool isBatched() const { return axis != wholeOperand; }
  bool agreeOn(const Size &otherRun) {
    run = run == 0 ? otherRun : run;
    return otherRun == 0 || otherRun == run;
  }
};

/// None unless the shapes are equal but for one axis, which grows in step with the batch.
std::optional<int64_t> findBatchAxis(Value few, Value many) {
  if (sizesOf(few).size() != sizesOf(many).size() || dtypeOf(few) != dtypeOf(many))
    return std::nullopt;
  int64_t found = wholeOperand;
  for (auto [axis, small, large] : llvm::enumerate(sizesOf(few), sizesOf(many))) {
    if (small == large)
      continue;
    if (found != wholeOperand || !large.isMultipleOf(manySamples) ||
        large / manySamples * fewSamples != small)
      return std::nullopt;
    found = static_cast<int64_t>(axis);
  }
  return found;
}

/// A list of sizes may differ where the result's shape does.
bool haveEqualAttributes(Operation *few, Operation *many, int64_t axis) {
  auto isEqual = [&](mlir::NamedAttribute small, mlir::NamedAttribute large) {
    auto isShapeOf = [](Operation *op, Attribute list) {
      return list == makeSizesAttr(op->getContext(), sizesOf(op->getResult(0)));
    };
    return small == large ||
           (axis != wholeOperand && small.getName() == large.getName() &&
            isShapeOf(few, small.getValue()) && isShapeOf(many, large.getValue()));
  };
  return std::ranges::equal(few->getAttrDictionary().getValue(),
                            many->getAttrDictionary().getValue(), isEqual);
}

bool keepsPositions(Operation *op) {
  auto fusable = dyn_cast<Fusable>(op);
  return fusable && op->getNumOperands() > 0 &&
         llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
           return fusable.getReads(use.getOperandNumber()) == Reads::SamePosition;
         });
}

SmallVector<Operation *> listLiveOps(func::FuncOp function) {
  DenseSet<Operation *> live = findForwardOps(function);
  return llvm::filter_to_vector(llvm::make_pointer_range(function.front().without_terminator()),
                                [&](Operation *op) { return live.contains(op); });
}

class Prover {
public:
  bool prove(func::FuncOp few, func::FuncOp many) {
    if (few.getAllArgAttrs() != many.getAllArgAttrs() ||
        few.getAllResultAttrs() != many.getAllResultAttrs())
      return false;
    for (auto [small, large] : llvm::zip(few.getArguments(), many.getArguments()))
      if (!addArgument(small, large))
        return false;
    SmallVector<Operation *> smallOps = listLiveOps(few), largeOps = listLiveOps(many);
    if (smallOps.size() != largeOps.size())
      return false;
    for (auto [small, large] : llvm::zip(smallOps, largeOps))
      if (!addOp(small, large))
        return false;
    Operation *results = many.front().getTerminator();
    return readsTheSame(few.front().getTerminator(), results) &&
           llvm::all_of(results->getOpOperands(), [&](OpOperand &result) {
             return Port::ofResult(many, result.getOperandNumber()).role() == Role::Output &&
                    hasSamplesInTurn(result.get());
           });
  }

private:
  bool hasSamplesInTurn(Value value) {
    RowLayout layout = layouts[value];
    return !layout.isBatched() ||
           (layout.axis == 0 && layout.agreeOn(sizesOf(value)[0] / manySamples));
  }

  bool addArgument(Value few, Value many) {
    std::optional<int64_t> axis = findBatchAxis(few, many);
    twins[few] = many;
    if (axis == 0)
      layouts[many] = {0, sizesOf(many)[0] / manySamples};
    return axis == 0 || axis == wholeOperand;
  }

  bool readsTheSame(Operation *few, Operation *many) {
    auto twinOf = [&](Value value) { return twins.lookup(value); };
    return llvm::equal(llvm::map_range(few->getOperands(), twinOf), many->getOperands());
  }

  bool addOp(Operation *few, Operation *many) {
    if (few->getName() != many->getName() || !readsTheSame(few, many))
      return false;
    std::optional<int64_t> axis = findBatchAxis(few->getResult(0), many->getResult(0));
    if (!axis || !haveEqualAttributes(few, many, *axis))
      return false;
    twins[few->getResult(0)] = many->getResult(0);
    RowLayout layout{*axis};
    auto isBatched = [&](Value operand) { return layouts[operand].isBatched(); };
    if (!layout.isBatched())
      return llvm::none_of(many->getOperands(), isBatched);
    bool holds = keepsPositions(many) ? followPositions(many, layout) : followSlices(many, layout);
    layouts[many->getResult(0)] = layout;
    return holds;
  }

  /// The samples stay where they are in row-major order, whatever the shape.
  bool followPositions(Operation *op, RowLayout &layout) {
    Sizes to = sizesOf(op->getResult(0));
    Size stride = to.dropFront(layout.axis + 1).product();
    return llvm::all_of(op->getOperands(), [&](Value operand) {
      auto [axis, run] = layouts[operand];
      if (axis == wholeOperand || stride == 0)
        return false;
      Sizes from = sizesOf(operand).dropFront(axis);
      if (from[0] == to[layout.axis] && from.dropFront().product() == stride)
        return layout.agreeOn(run);
      Size elements = (run == 0 ? from[0] / manySamples : run) * from.dropFront().product();
      return elements.isMultipleOf(stride) &&
             (to[layout.axis] / manySamples).isMultipleOf(elements / stride) &&
             layout.agreeOn(elements / stride);
    });
  }

  bool followSlices(Operation *op, RowLayout &layout) {
    auto separable = dyn_cast<Separable>(op);
    SliceAxes axes = separable ? separable.getSliceAxes(layout.axis) : std::nullopt;
    return axes && llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
             auto [axis, run] = layouts[use.get()];
             return axis == (*axes)[use.getOperandNumber()] && layout.agreeOn(run);
           });
  }

  /// From the values for few samples to those for many.
  DenseMap<Value, Value> twins;
  DenseMap<Value, RowLayout> layouts;
};

} // namespace

bool areSamplesIndependent(func::FuncOp few, func::FuncOp many) {
  return Prover().prove(few, many);
}

} // namespace ingot
