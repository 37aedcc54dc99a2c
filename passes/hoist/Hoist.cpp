#include "ops/dialect/Ops.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/hoist/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace ingot {

#define GEN_PASS_DEF_HOISTPASS
#include "passes/hoist/Passes.h.inc"

namespace {

/// The uses of each value to store, by the device that needs it: weights are never copied in a run.
using Frontier = llvm::MapVector<std::pair<Value, DeviceAttr>, SmallVector<OpOperand *, 1>>;

/// The storable values that the results depend on directly or through unstorable ones.
Frontier findFrontier(func::FuncOp function) {
  DenseSet<Value> storable = findStorableValues(function), needed;
  SmallVector<Operation *> remaining;
  for (Operation &op : llvm::reverse(function.front())) {
    auto isComputed = [&](Value value) {
      return needed.contains(value) && !storable.contains(value);
    };
    if (isa<func::ReturnOp, MeasureOp, RepeatOp>(op) || llvm::any_of(op.getResults(), isComputed)) {
      needed.insert_range(op.getOperands());
      remaining.push_back(&op);
    }
  }
  // In order of first use, so that a run reads the weights file from front to back.
  Frontier frontier;
  for (Operation *op : llvm::reverse(remaining))
    for (OpOperand &use : op->getOpOperands())
      if (storable.contains(use.get()))
        frontier[{use.get(), getIntendedDevice(use)}].push_back(&use);
  return frontier;
}

void buildPrepare(func::FuncOp main, const Frontier &frontier) {
  OpBuilder builder(main);
  mlir::IRMapping mapping;
  auto prepare = cast<func::FuncOp>(builder.clone(*main, mapping));
  prepare.setName(prepareName);
  prepare.removeResAttrsAttr();
  attr::requirements.remove(prepare);
  prepare.front().getTerminator()->setOperands(llvm::map_to_vector(
      frontier, [&](auto &entry) { return mapping.lookup(entry.first.first); }));
  updateFunctionType(prepare);
  // Those that have effects go too.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(prepare.front())))
    if (op.use_empty() && !isa<func::ReturnOp>(op))
      op.erase();
  eraseUnusedArguments(prepare, [](BlockArgument) { return true; });
}

void readPreparedWeights(func::FuncOp main, const Frontier &frontier) {
  MLIRContext *context = main.getContext();
  SmallVector<mlir::DictionaryAttr> attributes;
  main.getAllArgAttrs(attributes);
  unsigned firstPrepared = main.getNumArguments();
  for (auto [number, entry] : llvm::enumerate(frontier)) {
    auto [value, device] = entry.first;
    mlir::NamedAttrList weight =
        makePortAttributes(context, "prepared." + Twine(number), Role::Weight);
    if (device != DeviceAttr::get(context, DeviceKind::Cpu, 0))
      attr::device.set(weight, device);
    attributes.push_back(weight.getDictionary(context));
    Value prepared = main.front().addArgument(value.getType(), value.getLoc());
    for (OpOperand *use : entry.second)
      use->set(prepared);
  }
  updateFunctionType(main);
  main.setAllArgAttrs(attributes);
  eraseDeadOps(main.front());
  eraseUnusedArguments(main, [&](BlockArgument argument) {
    return argument.getArgNumber() < firstPrepared &&
           Port::ofArgument(argument).role() == Role::Weight;
  });
}

/// Needs: a function @main.
/// Leaves: @prepare, whose results are, in order, the weight arguments of @main.
struct HoistPass final : impl::HoistPassBase<HoistPass> {
  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>(mainName);
    if (!main)
      return;
    Frontier frontier = findFrontier(main);
    buildPrepare(main, frontier);
    readPreparedWeights(main, frontier);
  }
};

} // namespace
} // namespace ingot
