// Loss heads: their forward value is a prediction, and their gradient is that of a loss which only
// a training step computes.

#include "compiler/frontend/mxnet/reader/Operator.h"
#include "ops/compose/Losses.h"

namespace ingot::mxnet {
namespace {

/// Unless it is normalised, MXNet leaves it to the optimiser to divide by the batch's size.
Expr attachLoss(Node &n, Expr output, Expr gradient, ValueRange measures) {
  bool isSummed = n.choice("normalization", {"null", "batch", "valid"}) == "null";
  return n.b.create<LossOp>(n[0], output, gradient.reshape(n[0].sizes()), measures,
                            n.flag("out_grad", false), isSummed);
}

/// `x` divided by how many of `flags` hold, or by 1 if none does.
Expr divideByCount(Expr x, Expr flags) {
  Expr count = flags.cast(DType::I64).reshape(flags.count()).sum(0);
  return x / apply<MaxOp>(count, 1).cast(x.dtype());
}

/// Which axes of a SoftmaxOutput's data are the classes: those from `first` up to `last`.
struct ClassAxes {
  ClassAxes(Settings &s, int64_t rank) : isMultiple(s.flag("multi_output", false)) {
    s.require(rank >= 1 + isMultiple, "the data has too few axes");
    first = !isMultiple && s.flag("preserve_shape", false) ? rank - 1 : 1;
    last = isMultiple ? 2 : rank;
  }

  bool isMultiple;
  int64_t first, last;
};

/// Gives the label its usual shape, unless the user chose another.
void suggestLabel(PendingNode &n, function_ref<void(Sizes &)> fromDataShape) {
  n.sameShapes({n.input(0), n.output()});
  n.sameDTypes({n.input(0), n.output()});
  if (n.inputCount() < 2 || !isKnownTensor(n.input(0).getType()) || n.knownShape(n.input(1)))
    return;
  Sizes shape = sizesOf(n.input(0));
  fromDataShape(shape);
  n.expectShape(n.input(1), shape);
}

void constrainSoftmaxOutput(PendingNode &n) {
  suggestLabel(n, [&](Sizes &shape) {
    ClassAxes classes(n, std::ssize(shape));
    if (n.ok())
      shape.erase(shape.begin() + classes.first, shape.begin() + classes.last);
  });
}

/// `p` is [samples, classes, positions], and `label` [samples, 1, positions].
Expr classGradient(Node &n, Expr p, Expr label, const ClassAxes &axes) {
  Size samples = p.sizes()[0], classes = p.sizes()[1], positions = p.sizes()[2];
  Expr isTarget = compare(Predicate::Eq, n.b.iota({1, classes, 1}), label);
  double smoothing = axes.isMultiple ? 0 : n.real("smooth_alpha", 0);
  Quantity elsewhere = smoothing == 0 ? 0 : smoothing / n.number(classes - 1);
  Expr gradient = p - select(isTarget, p.filled(1 - smoothing), elsewhere.like(p));

  Expr isValid = compare(Predicate::Ne, label, n.real("ignore_label", -1));
  if (n.flag("use_ignore", false))
    gradient = select(isValid, gradient, 0);
  StringRef normalization = n.choice("normalization", {"null", "batch", "valid"});
  if (normalization == "valid")
    return divideByCount(gradient, isValid);
  return gradient / n.number(positions * (normalization == "batch" ? samples : 1));
}

Results expandSoftmaxOutput(Node &n) {
  ClassAxes axes(n, n[0].rank());
  if (!n.ok())
    return {};
  Expr p = n.b.create<SoftmaxOp>(n[0], sequence(axes.first, axes.last), /*logarithm=*/false);
  if (n.inputCount() < 2 || n.b.failed())
    return p;

  Sizes shape = p.sizes();
  Sizes grouped{shape.takeFront(axes.first).product(),
                shape.slice(axes.first, axes.last - axes.first).product(),
                shape.dropFront(axes.last).product()};
  Expr wide = p.widened().reshape(grouped);
  Expr logP = n.b.create<SoftmaxOp>(n[0].widened(), sequence(axes.first, axes.last),
                                    /*logarithm=*/true)
                  .reshape(grouped);
  auto attach = [&](Expr gradient, ValueRange measures) {
    return attachLoss(n, p, (gradient * n.real("grad_scale", 1)).cast(p.dtype()), measures);
  };
  // A label of the data's shape is a distribution, which a single class must not be taken for.
  Size labels = grouped[0] * grouped[2];
  bool mayBeAlike = std::ranges::equal(n[1].sizes(), shape, mayEqual);
  if (n[1].sizes() == shape || (mayBeAlike && n[1].count() != labels)) {
    n.needShape(n[1], shape);
    Expr target = n[1].cast(wide.dtype()).reshape(grouped);
    return attach(wide - target, measureDistribution(logP, target).value());
  }

  if (!n.require(n.needEqual(n[1].count(), labels) && (!mayBeAlike || n.needAtMost(2, grouped[1])),
                 "the label has shape " + n[1].sizes().str() + ", but the data needs " +
                     labels.str() + " labels"))
    return {};
  Expr label = n[1].reshape({grouped[0], 1, grouped[2]});
  std::optional<double> ignored;
  if (n.flag("use_ignore", false))
    ignored = n.real("ignore_label", -1);
  return attach(classGradient(n, wide, label.cast(DType::I64), axes),
                measureClasses(logP, label, ignored));
}

void constrainRegression(PendingNode &n) {
  suggestLabel(n, [](Sizes &shape) {
    if (shape.size() == 2 && shape[1] == 1)
      shape.pop_back();
  });
}

enum class Regression : uint8_t { Linear, Absolute, Logistic };

template <Regression kind>
Results expandRegression(Node &n) {
  Expr output = kind == Regression::Logistic ? apply<SigmoidOp>(n[0]) : n[0];
  if (n.inputCount() < 2)
    return output;
  if (!n.require(n.needEqual(n[1].count(), n[0].count()) && n[0].rank() > 0,
                 "the label has shape " + n[1].sizes().str() + ", but the data " +
                     n[0].sizes().str()))
    return {};
  Expr target = n[1].reshape(output.sizes()).cast(output.dtype()), error = output - target;
  Expr loss = error.widened() * error.widened();
  if (kind == Regression::Logistic)
    loss = apply<SoftplusOp>(n[0].widened()) - n[0].widened() * target.widened();
  if (kind == Regression::Absolute) {
    loss = apply<AbsOp>(error);
    error = select(compare(Predicate::Gt, error, 0), error.filled(1), -1);
  }
  Quantity perSample = n.number(n[0].sizes().dropFront().product());
  return attachLoss(n, output, error * (n.real("grad_scale", 1) / perSample),
                    meanOfAll(loss).value());
}

void constrainHinge(PendingNode &n) {
  suggestLabel(n, [](Sizes &shape) { shape.truncate(std::min<size_t>(shape.size(), 1)); });
}

Results expandHinge(Node &n) {
  if (n.inputCount() < 2)
    return n[0];
  if (!n.require(n[0].rank() > 0 && n.needEqual(n[1].count(), n[0].sizes()[0]),
                 "it needs one label for each sample"))
    return {};
  Expr x = groupAxes(n[0], 1, n[0].rank()), label = n[1].cast(DType::I64).alongAxis(0, 3);
  Expr isTarget = equal(positions(n.b, x.sizes()[1], 1, 3), label),
       side = select(isTarget, x.filled(1), -1);
  Expr shortfall = apply<ReluOp>(n.real("margin", 1) - side * x);
  bool isLinear = n.flag("use_linear", false);
  Expr slope = isLinear ? sign(shortfall) : shortfall * 2;
  Expr loss = (isLinear ? shortfall : shortfall * shortfall).sum(1);
  return attachLoss(n, n[0], slope * side * -n.real("regularization_coefficient", 1),
                    meanOfAll(loss).value());
}

/// An ordinary operator: the loss itself, summed over the batch.
Results expandCrossEntropy(Node &n) {
  if (!n.require(n[0].rank() == 2 && n.needShape(n[1], n[0].sizes()[0]),
                 "it needs data of (batch, classes) and one label for each sample"))
    return {};
  Expr logits = n.b.create<SoftmaxOp>(n[0], 1, /*logarithm=*/true);
  return -takeAlong(logits, insertAxis(n[1].conform(n[0].sizes()[0]), 1), 1).sum(0).reshape({1});
}

Results expandMakeLoss(Node &n) {
  Expr x = n[0];
  if (!isFloat(x.dtype()))
    return x;
  Expr gradient = x.filled(n.real("grad_scale", 1));
  StringRef normalization = n.choice("normalization", {"null", "batch", "valid"});
  if (normalization == "valid")
    gradient = divideByCount(gradient, compare(Predicate::Gt, x, n.real("valid_thresh", 0)));
  else if (normalization == "batch" && x.rank() > 0)
    gradient = gradient / n.number(x.sizes()[0]);
  return attachLoss(n, x, gradient, meanOfAll(x).value());
}

} // namespace

void addLossOperators(OperatorTable &table) {
  InputNames labelled{"data", labelInput};
  table.add({"SoftmaxOutput", "Softmax"}, {expandSoftmaxOutput, labelled, constrainSoftmaxOutput});
  table.add({"LinearRegressionOutput"},
            {expandRegression<Regression::Linear>, labelled, constrainRegression});
  table.add({"MAERegressionOutput"},
            {expandRegression<Regression::Absolute>, labelled, constrainRegression});
  table.add({"LogisticRegressionOutput"},
            {expandRegression<Regression::Logistic>, labelled, constrainRegression});
  table.add({"SVMOutput"}, {expandHinge, labelled, constrainHinge});
  table.add({"softmax_cross_entropy"}, {expandCrossEntropy, {"data", "target"}, dtypeOfFirstInput});
  table.add({"MakeLoss", "make_loss"}, {.expand = expandMakeLoss, .constrain = sameShapeAndDType});
}

} // namespace ingot::mxnet
