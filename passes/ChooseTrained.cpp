#include "ops/Expr.h"
#include "ops/Ops.h"
#include "ops/Signature.h"
#include "passes/NamePattern.h"
#include "passes/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_CHOOSETRAINEDPASS
#include "passes/Passes.h.inc"

namespace {

/// Needs: static types, and no gradients yet.
/// Leaves: each weight's factors in its attributes, and those with a rate of 0 frozen. The others
/// are at least f32, since small updates would round away in a narrower type.
struct ChooseTrainedPass final : impl::ChooseTrainedPassBase<ChooseTrainedPass> {
  using Base::Base;

  LogicalResult setFactor(StringRef flag, StringRef pattern, StringRef key, double factor) {
    func::FuncOp function = getOperation();
    bool isFound = false;
    for (BlockArgument argument : function.getArguments()) {
      Port port = Port::ofArgument(argument);
      if (!port.isStored() || !matchesName(pattern, port.name()))
        continue;
      function.setArgAttr(argument.getArgNumber(), key,
                          mlir::Builder(function).getF64FloatAttr(factor));
      isFound = true;
    }
    if (!isFound)
      return mlir::emitError(function.getLoc()) << flag << " '" << pattern << "' matches no weight";
    return success();
  }

  LogicalResult setFactors(StringRef flag, ArrayRef<std::string> entries, StringRef key) {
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
        function.setArgAttr(argument.getArgNumber(), attr::frozen,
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
