#include "ops/compose/Losses.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/differentiate/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_ADDLOSSPASS
#include "passes/differentiate/Passes.h.inc"

namespace {

/// Needs: known types, and no gradients yet.
/// Leaves: `ingot.loss` ops that give the gradient of a mean over the batch, no gradient from any
/// head, and the result `train.loss`. The ops may have no reader, so differentiation comes next.
struct AddLossPass final : impl::AddLossPassBase<AddLossPass> {
  using Base::Base;

  Operation *end() { return getOperation().front().getTerminator(); }

  /// The first input decides it.
  Size findBatchSize() {
    for (BlockArgument argument : getOperation().getArguments())
      if (Port::ofArgument(argument).role() == Role::Input && sizesOf(argument).size() > batchAxis)
        return sizesOf(argument)[batchAxis];
    return 1;
  }

  /// The label's shape as it was given, with the varying ones of `wanted` for those that vary.
  Sizes completeLabelShape(const Sizes &wanted) {
    Sizes given = *labelShape;
    const Size *next = wanted.begin();
    for (Size &size : given) {
      next = std::find_if_not(next, wanted.end(), std::mem_fn(&Size::isFixed));
      if (size == ShapedType::kDynamic && next != wanted.end())
        size = *next++;
    }
    return given.empty() ? wanted : given;
  }

  Expr addLabel(ExprBuilder &b, DType dtype, const Sizes &shape) {
    func::FuncOp function = getOperation();
    for (BlockArgument argument : function.getArguments())
      if (Port::ofArgument(argument).name() == train::label)
        return b.fail("--loss adds the input '" + train::label + "', but the graph has that name");
    Sizes given = completeLabelShape(shape);
    if (!isValidShape(given) || given.product() != shape.product())
      return b.fail(Twine("the ") + kind + " of this output needs a label of shape " + shape.str() +
                    ", not " + given.str());
    auto type = makeTensorType(given, toType(parseDType(labelType).value_or(dtype), &getContext()));
    mlir::NamedAttrList port =
        makePortAttributes(Port::ofResult(function, 0), train::label, Role::Input);
    return b(SignatureEditor(function).appendArgument(type, port, end()->getOperand(0).getLoc()))
        .reshape(shape);
  }

  static void attach(Expr x, Expr gradient, ValueRange measures) {
    x.builder().create<LossOp>(x, x, gradient.cast(x.dtype()).reshape(x.sizes()), measures,
                               /*scaled=*/false, /*summed=*/false);
  }

  /// The last axis, but the channels of an image, unless the label's shape says otherwise.
  int64_t findClassAxis(const Sizes &shape) {
    auto suitsLabel = [&](size_t axis) {
      Sizes others = Sizes::join({shape.takeFront(axis), shape.dropFront(axis + 1)});
      return completeLabelShape(others) == others;
    };
    size_t last = shape.size() - 1;
    bool prefersChannels = shape.size() > 3 || (shape.size() == 3 && !suitsLabel(last));
    return prefersChannels && (suitsLabel(1) || !suitsLabel(last)) ? 1 : std::ssize(shape) - 1;
  }

  void addCrossEntropy(ExprBuilder &b, Expr head) {
    if (head.rank() < 2) {
      b.fail("cross-entropy needs scores of (batch, classes), but the output has shape " +
             head.sizes().str());
      return;
    }
    int64_t first = findClassAxis(head.sizes()), last = first;
    // The scores of a graph that ends in probabilities are those before its softmax.
    if (auto softmax = head.value().getDefiningOp<SoftmaxOp>();
        softmax && !softmax.getAxes().empty() &&
        softmax.getAxes() ==
            ArrayRef(sequence(softmax.getAxes().front(), softmax.getAxes().back() + 1))) {
      head = b(softmax.getInput());
      first = softmax.getAxes().front();
      last = softmax.getAxes().back();
    }
    Sizes shape = head.sizes(), before = shape.takeFront(first), after = shape.dropFront(last + 1);
    Sizes grouped{before.product(), shape.slice(first, last + 1 - first).product(),
                  after.product()};
    Expr logP = b.create<SoftmaxOp>(head.widened().reshape(grouped), 1, /*logarithm=*/true);
    auto average = [&](Expr x) { return x / x.filled(grouped[0] * grouped[2]); };
    if (!labelShape.empty() && completeLabelShape(shape) == shape && grouped[1].max() > 1) {
      Expr target = addLabel(b, head.dtype(), shape).cast(logP.dtype()).reshape(grouped);
      return attach(head, average(apply<ExpOp>(logP) * target.sum(1) - target),
                    measureDistribution(logP, target).value());
    }
    Expr label =
        addLabel(b, DType::I64, Sizes::join({before, after})).reshape({grouped[0], 1, grouped[2]});
    Expr isTarget = compare(Predicate::Eq, b.iota({1, grouped[1], 1}), label.cast(DType::I64));
    attach(head, average(apply<ExpOp>(logP) - isTarget.cast(logP.dtype())),
           measureClasses(logP, label));
  }

  /// Puts a loss of the first output in place of the graph's own.
  LogicalResult addToOutput() {
    for (LossOp own : llvm::to_vector(getOperation().getOps<LossOp>())) {
      own.replaceAllUsesWith(own.getOutput());
      own.erase();
    }
    OpBuilder builder(end());
    ExprBuilder b(builder, end()->getOperand(0).getLoc());
    Expr head = b(end()->getOperand(0));
    auto dividedByCount = [&](double number, Expr like) {
      if (std::optional<int64_t> count = head.count().fixed())
        return like.filled(number / static_cast<double>(*count));
      return (number / b.constant(DType::F64, {}, head.count()))
          .cast(like.dtype())
          .broadcast(like.sizes());
    };
    if (!isFloat(head.dtype()) || head.count() == 0) {
      b.fail("a loss needs an output with floats, not " + formatType(head.value().getType()));
    } else if (kind == "cross-entropy") {
      addCrossEntropy(b, head);
    } else if (kind == "mse") {
      Expr wide = head.widened(),
           error = wide - addLabel(b, head.dtype(), head.sizes()).cast(wide.dtype());
      attach(head, error * dividedByCount(2, error), meanOfAll(error * error).value());
    } else {
      attach(head, dividedByCount(1, head), meanOfAll(head).value());
    }
    return failure(b.failed());
  }

  LogicalResult chooseLosses() {
    if (kind != "heads")
      return addToOutput();
    if (!getOperation().getOps<LossOp>().empty())
      return success();
    if (Value head = end()->getOperand(0); rankOf(head) < 2 && countOf(head) == 1)
      return addToOutput();
    return mlir::emitError(getOperation().getLoc(),
                           "the graph has no loss head; add --loss cross-entropy or --loss mse, or "
                           "--loss output if its first output is the loss");
  }

  void report(Value measure, StringRef name) {
    mlir::NamedAttrList port =
        makePortAttributes(Port::ofResult(getOperation(), 0), name, Role::Output);
    SignatureEditor(getOperation()).appendResult(measure, port);
  }

  LogicalResult collectMeasures() {
    OpBuilder builder(end());
    Value total, accuracy;
    for (LossOp loss : getOperation().getOps<LossOp>()) {
      if (loss.getMeasures().empty())
        return mlir::emitError(loss.getLoc(),
                               "this loss gives no value for training to report; "
                               "add one as its fourth input, or convert the graph again");
      ExprBuilder b(builder, loss.getLoc());
      auto measure = [&](size_t i) {
        return b(loss.getMeasures()[i]).cast(DType::F32).reshape({});
      };
      total = total ? b(total) + measure(0) : measure(0);
      if (!accuracy && reportsAccuracy && loss.getMeasures().size() > 1)
        accuracy = measure(1);
      loss.getMeasuresMutable().clear();
    }
    report(total, train::loss);
    if (accuracy)
      report(accuracy, train::accuracy);
    return success();
  }

  void averageGradients() {
    Size samples = findBatchSize();
    for (LossOp loss : getOperation().getOps<LossOp>()) {
      OpBuilder builder(loss);
      ExprBuilder b(builder, loss.getLoc());
      if (Expr gradient = b(loss.getGradient()); loss.getSummed())
        loss.getGradientMutable().set(gradient / gradient.filled(samples));
      loss.setSummed(false);
      if (llvm::is_contained(end()->getOperands(), loss.getResult()))
        loss.setScaled(false);
    }
  }

  void runOnOperation() override {
    if (failed(chooseLosses()) || failed(collectMeasures()))
      return signalPassFailure();
    averageGradients();
    OpBuilder builder(end());
    for (OpOperand &head : end()->getOpOperands()) {
      ExprBuilder b(builder, head.get().getLoc());
      if (Port::ofResult(getOperation(), head.getOperandNumber()).role() == Role::Output)
        head.set(apply<StopGradientOp>(b(head.get())));
    }
  }
};

} // namespace
} // namespace ingot
