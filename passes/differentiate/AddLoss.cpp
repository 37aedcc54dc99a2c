#include "ops/compose/Losses.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/differentiate/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_ADDLOSSPASS
#include "passes/differentiate/Passes.h.inc"

namespace {

/// Needs: static types, and no gradients yet.
/// Leaves: `ingot.loss` ops that give the gradient of a mean over the batch, no gradient from any
/// head, and the result `train.loss`. The ops may have no reader, so differentiation comes next.
struct AddLossPass final : impl::AddLossPassBase<AddLossPass> {
  using Base::Base;

  Operation *end() { return getOperation().front().getTerminator(); }

  /// The first input decides it.
  int64_t findBatchSize() {
    for (BlockArgument argument : getOperation().getArguments())
      if (Port::ofArgument(argument).role() == Role::Input && shapeOf(argument).size() > batchAxis)
        return shapeOf(argument)[batchAxis];
    return 1;
  }

  Expr addLabel(ExprBuilder &b, DType dtype, ArrayRef<int64_t> shape) {
    func::FuncOp function = getOperation();
    for (BlockArgument argument : function.getArguments())
      if (Port::ofArgument(argument).name() == train::label)
        return b.fail("--loss adds the input '" + train::label + "', but the graph has that name");
    if (!labelShape.empty() &&
        (!isValidShape(*labelShape) || product(*labelShape) != product(shape)))
      return b.fail(Twine("the ") + kind + " of this output needs a label of shape " +
                    formatShape(shape) + ", not " + formatShape(*labelShape));
    auto type = RankedTensorType::get(labelShape.empty() ? shape : ArrayRef<int64_t>(*labelShape),
                                      toType(parseDType(labelType).value_or(dtype), &getContext()));
    mlir::NamedAttrList port =
        makePortAttributes(Port::ofResult(function, 0), train::label, Role::Input);
    return b(SignatureEditor(function).appendArgument(type, port, end()->getOperand(0).getLoc()))
        .reshape(shape);
  }

  static void attach(Expr x, Expr gradient, ValueRange measures) {
    x.builder().create<LossOp>(x, x, gradient.cast(x.dtype()).reshape(x.shape()), measures,
                               /*scaled=*/false, /*summed=*/false);
  }

  /// The last axis, but the channels of an image, unless the label's shape says otherwise.
  int64_t findClassAxis(ArrayRef<int64_t> shape) {
    auto suitsLabel = [&](size_t axis) {
      Shape others = join({shape.take_front(axis), shape.drop_front(axis + 1)});
      return labelShape.empty() || llvm::equal(others, *labelShape);
    };
    size_t last = shape.size() - 1;
    bool prefersChannels = shape.size() > 3 || (shape.size() == 3 && !suitsLabel(last));
    return prefersChannels && (suitsLabel(1) || !suitsLabel(last)) ? 1 : std::ssize(shape) - 1;
  }

  void addCrossEntropy(ExprBuilder &b, Expr head) {
    if (head.rank() < 2) {
      b.fail("cross-entropy needs scores of (batch, classes), but the output has shape " +
             formatShape(head.shape()));
      return;
    }
    int64_t first = findClassAxis(head.shape()), last = first;
    // The scores of a graph that ends in probabilities are those before its softmax.
    if (auto softmax = head.value().getDefiningOp<SoftmaxOp>();
        softmax && !softmax.getAxes().empty() &&
        softmax.getAxes() ==
            ArrayRef(sequence(softmax.getAxes().front(), softmax.getAxes().back() + 1))) {
      head = b(softmax.getInput());
      first = softmax.getAxes().front();
      last = softmax.getAxes().back();
    }
    ArrayRef<int64_t> shape = head.shape(), before = shape.take_front(first),
                      after = shape.drop_front(last + 1);
    Shape grouped{product(before), product(shape.slice(first, last + 1 - first)), product(after)};
    Expr logP = b.create<SoftmaxOp>(head.widened().reshape(grouped), 1, /*logarithm=*/true);
    auto count = static_cast<double>(grouped[0] * grouped[2]);
    if (ArrayRef<int64_t>(*labelShape) == shape && grouped[1] > 1) {
      Expr target = addLabel(b, head.dtype(), shape).cast(logP.dtype()).reshape(grouped);
      return attach(head, (apply<ExpOp>(logP) * target.sum(1) - target) / count,
                    measureDistribution(logP, target).value());
    }
    Expr label =
        addLabel(b, DType::I64, join({before, after})).reshape({grouped[0], 1, grouped[2]});
    Expr isTarget = compare(Predicate::Eq, b.iota({1, grouped[1], 1}), label.cast(DType::I64));
    attach(head, (apply<ExpOp>(logP) - isTarget.cast(logP.dtype())) / count,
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
    auto count = static_cast<double>(head.size());
    if (!isFloat(head.dtype()) || head.size() == 0) {
      b.fail("a loss needs an output with floats, not " + formatType(head.value().getType()));
    } else if (kind == "cross-entropy") {
      addCrossEntropy(b, head);
    } else if (kind == "mse") {
      Expr wide = head.widened(),
           error = wide - addLabel(b, head.dtype(), head.shape()).cast(wide.dtype());
      attach(head, error * (2 / count), meanOfAll(error * error).value());
    } else {
      attach(head, head.filled(1 / count), meanOfAll(head).value());
    }
    return failure(b.failed());
  }

  LogicalResult chooseLosses() {
    if (kind != "heads")
      return addToOutput();
    if (!getOperation().getOps<LossOp>().empty())
      return success();
    if (ArrayRef<int64_t> shape = shapeOf(end()->getOperand(0));
        shape.size() < 2 && product(shape) == 1)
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
    auto samples = static_cast<double>(findBatchSize());
    for (LossOp loss : getOperation().getOps<LossOp>()) {
      OpBuilder builder(loss);
      ExprBuilder b(builder, loss.getLoc());
      if (loss.getSummed())
        loss.getGradientMutable().set(b(loss.getGradient()) / samples);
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
