#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/NamePattern.h"
#include "passes/differentiate/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_CHOOSETRAINEDPASS
#include "passes/differentiate/Passes.h.inc"

namespace {

/// Needs: static types, and no gradients yet.
/// Leaves: each weight's factors in its attributes, and those with a rate of 0 frozen. The others
/// are at least f32, since small updates would round away in a narrower type.
struct ChooseTrainedPass final : impl::ChooseTrainedPassBase<ChooseTrainedPass> {
  using Base::Base;

  LogicalResult setFactor(StringRef flag, StringRef pattern, Key<mlir::FloatAttr> key,
                          double factor) {
    func::FuncOp function = getOperation();
    bool isFound = false;
    for (BlockArgument argument : function.getArguments()) {
      Port port = Port::ofArgument(argument);
      if (!port.isStored() || !matchesName(pattern, port.name()))
        continue;
      key.setOnArgument(function, argument.getArgNumber(),
                        mlir::Builder(function).getF64FloatAttr(factor));
      isFound = true;
    }
    if (!isFound)
      return mlir::emitError(function.getLoc()) << flag << " '" << pattern << "' matches no weight";
    return success();
  }

  LogicalResult setFactors(StringRef flag, ArrayRef<std::string> entries,
                           Key<mlir::FloatAttr> key) {
    for (StringRef entry : entries) {
      auto [pattern, text] = entry.rsplit('=');
      double factor = 0;
      if (text.getAsDouble(factor) || !std::isfinite(factor) || factor < 0)
        return mlir::emitError(getOperation().getLoc())
               << flag << " '" << entry << "' is not PATTERN=FACTOR, with a factor of at least 0";
      if (failed(setFactor(flag, pattern, key, factor)))
        return failure();
    }
    return success();
  }

  LogicalResult applyOptions() {
    if (failed(setFactors("--lr-mult", *rateFactors, attr::rateFactor)) ||
        failed(setFactors("--wd-mult", *decayFactors, attr::decayFactor)))
      return failure();
    for (StringRef pattern : frozen)
      if (failed(setFactor("--freeze", pattern, attr::rateFactor, 0)))
        return failure();
    return success();
  }

  static void widen(BlockArgument weight) {
    DType narrow = dtypeOf(weight);
    weight.setType(
        cast<ShapedType>(weight.getType()).clone(toType(DType::F32, weight.getContext())));
    OpBuilder builder = OpBuilder::atBlockBegin(weight.getOwner());
    Value rounded = ExprBuilder(builder, weight.getLoc())(weight).cast(narrow);
    weight.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
  }

  void runOnOperation() override {
    if (failed(applyOptions()))
      return signalPassFailure();
    func::FuncOp function = getOperation();
    bool trainsAny = false;
    for (BlockArgument argument : function.getArguments()) {
      if (Port::ofArgument(argument).factor(attr::rateFactor) == 0)
        attr::frozen.setOnArgument(function, argument.getArgNumber(),
                                   mlir::UnitAttr::get(&getContext()));
      if (!Port::ofArgument(argument).isTrainable())
        continue;
      trainsAny = true;
      if (byteSizeOf(dtypeOf(argument)) < byteSizeOf(DType::F32))
        widen(argument);
    }
    updateFunctionType(function);
    if (trainsAny)
      return;
    mlir::emitError(function.getLoc(),
                    "there is no weight to train; add --params, or freeze fewer");
    signalPassFailure();
  }
};

} // namespace
} // namespace ingot
