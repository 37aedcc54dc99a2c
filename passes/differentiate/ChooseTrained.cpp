#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/SignatureEditor.h"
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

  /// The numbers of the arguments that `pattern` matches.
  FailureOr<SmallVector<unsigned>> findWeights(StringRef flag, StringRef pattern) {
    SmallVector<unsigned> found;
    SmallVector<StringRef> names;
    for (BlockArgument argument : getOperation().getArguments())
      if (Port port = Port::ofArgument(argument);
          port.isStored() && matchesName(pattern, names.emplace_back(port.name())))
        found.push_back(argument.getArgNumber());
    if (found.empty())
      return mlir::emitError(getOperation().getLoc(), describeNoMatch(flag, pattern, names));
    return found;
  }

  void setFactor(unsigned argument, Key<mlir::FloatAttr> key, double factor) {
    signature->set(getOperation().getArgument(argument), key,
                   mlir::Builder(&getContext()).getF64FloatAttr(factor));
  }

  LogicalResult setFactor(StringRef flag, StringRef pattern, Key<mlir::FloatAttr> key,
                          double factor) {
    FailureOr<SmallVector<unsigned>> found = findWeights(flag, pattern);
    for (unsigned argument : found.value_or(SmallVector<unsigned>()))
      setFactor(argument, key, factor);
    return found;
  }

  LogicalResult freezeAllOthers() {
    DenseSet<unsigned> named;
    for (StringRef pattern : only) {
      FailureOr<SmallVector<unsigned>> found = findWeights("--train", pattern);
      if (failed(found))
        return failure();
      named.insert_range(*found);
    }
    for (BlockArgument argument : getOperation().getArguments())
      if (!only.empty() && Port::ofArgument(argument).isStored() &&
          !named.contains(argument.getArgNumber()))
        setFactor(argument.getArgNumber(), attr::rateFactor, 0);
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
    return freezeAllOthers();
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
    func::FuncOp function = getOperation();
    SignatureEditor editor(function);
    signature = &editor;
    if (failed(applyOptions()))
      return signalPassFailure();
    bool trainsAny = false;
    for (BlockArgument argument : function.getArguments()) {
      if (editor.portOf(argument).factor(attr::rateFactor) == 0)
        editor.set(argument, attr::frozen, mlir::UnitAttr::get(&getContext()));
      if (!editor.portOf(argument).isTrainable())
        continue;
      trainsAny = true;
      if (byteSizeOf(dtypeOf(argument)) < byteSizeOf(DType::F32))
        widen(argument);
    }
    if (trainsAny)
      return;
    mlir::emitError(function.getLoc(),
                    "there is no weight to train; add --params, or freeze fewer");
    signalPassFailure();
  }

  SignatureEditor *signature = nullptr;
};

} // namespace
} // namespace ingot
