// Finds GELU, the norms, log-softmax and convolutions that do needless work in the ops that
// frameworks spell them with. Unlike the rules of `ingot-simplify` these change the rounding,
// though not what becomes of NaN and infinity.

#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/ReducedAxis.h"
#include "passes/simplify/Passes.h"

#include <numbers>

namespace ingot {

#define GEN_PASS_DEF_RECOGNIZEPASS
#include "passes/simplify/Passes.h.inc"

namespace {

std::optional<double> asNumber(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant ? std::optional(constant.getScalar().real(0)) : std::nullopt;
}

/// But for rounding to float32.
bool isNear(double x, double y) { return std::abs(x - y) <= 3e-7 * std::abs(y); }

/// A number times tensors, in whatever order they were multiplied.
struct Product {
  /// Does not look into `atom`, nor into a value that others read.
  explicit Product(Value root, Value atom = {}) { add(root, atom, /*depth=*/0); }

  double number = 1;
  SmallVector<Value, 2> factors;

private:
  void add(Value value, Value atom, int depth) {
    constexpr int deepest = 3;
    Operation *op = value != atom && depth < deepest && (depth == 0 || value.hasOneUse())
                        ? value.getDefiningOp()
                        : nullptr;
    std::optional<double> divisor =
        llvm::isa_and_nonnull<DivOp>(op) ? asNumber(op->getOperand(1)) : std::nullopt;
    if (std::optional<double> factor = asNumber(value)) {
      number *= *factor;
    } else if (divisor) {
      number /= *divisor;
      add(op->getOperand(0), atom, depth + 1);
    } else if (llvm::isa_and_nonnull<MulOp>(op)) {
      add(op->getOperand(0), atom, depth + 1);
      add(op->getOperand(1), atom, depth + 1);
    } else {
      factors.push_back(value);
    }
  }
};

/// The `c` with `value == c * (1 + erf(x / sqrt(2)))`.
std::optional<double> matchDistribution(Value value, Value x) {
  auto sum = value.getDefiningOp<AddOp>();
  for (unsigned side = 0; sum && side < 2; ++side) {
    std::optional<double> offset = asNumber(sum->getOperand(side));
    Product term(sum->getOperand(1 - side));
    auto erf = term.factors.size() == 1 ? term.factors[0].getDefiningOp<ErfOp>() : nullptr;
    if (!offset || !erf || !isNear(term.number, *offset))
      continue;
    Product argument(erf.getX(), x);
    if (argument.factors == ArrayRef(x) && isNear(argument.number, 1 / std::numbers::sqrt2))
      return offset;
  }
  return std::nullopt;
}

Expr recognizeGelu(Operation *op, ExprBuilder &b) {
  Product whole(op->getResult(0));
  for (size_t side = 0; whole.factors.size() == 2 && side < 2; ++side)
    if (std::optional<double> scale =
            matchDistribution(whole.factors[1 - side], whole.factors[side]);
        scale && isNear(whole.number * *scale, 0.5))
      return apply<GeluOp>(b(whole.factors[side]));
  return {};
}

/// The tanh form of GELU has a cube, for which C's `pow` would be called on each element.
Expr recognizeCube(PowOp op, ExprBuilder &b) {
  Expr x = b(op.getLhs());
  return asNumber(op.getRhs()) == 3 ? x * x * x : Expr();
}

/// LayerNorm and RMSNorm divide each row by a root, whose reciprocal is always in range. What is
/// left of them, `ingot-fuse` knows as a norm.
Expr recognizeNorm(DivOp op, ExprBuilder &b) {
  auto stretched = op.getRhs().getDefiningOp<BroadcastOp>();
  auto root = stretched ? stretched.getInput().getDefiningOp<SqrtOp>() : nullptr;
  std::optional<ReducedAxis> axis = root ? findStretchedAxis(stretched) : std::nullopt;
  return axis && followsReduction(root, *axis) ? b(op.getLhs()) * (1 / b(root)) : Expr();
}

/// What `value` was before any conversions between floats.
Value skipCasts(Value value) {
  auto conversion = value.getDefiningOp<CastOp>();
  return conversion && isFloat(dtypeOf(conversion.getX())) ? skipCasts(conversion.getX()) : value;
}

/// In the logarithm of a softmax's sum the largest term is 1, which would swamp all the small ones.
Expr recognizeLogOfTotal(LogOp op, ExprBuilder &b) {
  auto total = skipCasts(op.getX()).getDefiningOp<ReduceOp>();
  auto powers = total ? skipCasts(total.getInput()).getDefiningOp<ExpOp>() : nullptr;
  auto shifted = powers ? powers.getX().getDefiningOp<SubOp>() : nullptr;
  auto shift = shifted ? shifted.getRhs().getDefiningOp<BroadcastOp>() : nullptr;
  auto largest = shift ? skipCasts(shift.getInput()).getDefiningOp<ReduceOp>() : nullptr;
  if (!largest || largest.getKind() != ReduceKind::Max || total.getKind() != ReduceKind::Sum ||
      skipCasts(largest.getInput()) != skipCasts(shifted.getLhs()) ||
      largest.getAxes() != total.getAxes())
    return {};
  Expr isLargest = compare(Predicate::Eq, b(shifted), 0);
  Expr others = select(isLargest, 0, b(total.getInput())).widened().sum(total.getAxes());
  // Sharing `isLargest` would store it, where the two sums are not one kernel.
  Expr ties = compare(Predicate::Eq, b(shifted.getLhs()), b(shift))
                  .cast(others.dtype())
                  .sum(total.getAxes());
  return apply<Log1pOp>(others + (ties - 1)).cast(dtypeOf(op.getType()));
}

/// PyTorch's convolutions pad both sides alike, so uneven padding comes as an op of its own.
void absorbPadding(ConvOp conv) {
  auto pad = conv.getImage().getDefiningOp<PadOp>();
  if (!pad || !pad->hasOneUse() || !pad.getFill().isZero() || !isFloat(dtypeOf(pad.getType())) ||
      !sizesOf(pad.getInput()).isFixed() || countOf(pad.getInput()) == 0 ||
      llvm::any_of(pad.getBetween(), [](int64_t gap) { return gap != 0; }))
    return;
  auto widen = [](const Sizes &zeros, ArrayRef<int64_t> own) -> std::optional<Shape> {
    if (!zeros.isFixed() || zeros.front() != 0 || zeros.back() != 0)
      return std::nullopt;
    Shape sums(own), more = zeros.shape();
    for (auto [sum, each] : llvm::zip(sums, llvm::drop_begin(more)))
      sum += each;
    return *llvm::min_element(more) < 0 ? std::nullopt : std::optional(sums);
  };
  std::optional<Shape> before = widen(pad.getBefore(), conv.getPadBefore()),
                       after = widen(pad.getAfter(), conv.getPadAfter());
  if (!before || !after)
    return;
  conv.getImageMutable().assign(pad.getInput());
  conv.setPadBefore(*before);
  conv.setPadAfter(*after);
}

/// With a dilation as large as the image, only the middle taps ever meet it.
Expr dropIdleTaps(ConvOp op, ExprBuilder &b) {
  ConvGeometry g = op.getGeometry();
  if (!g.imageSize().isFixed() || !isFloat(dtypeOf(op.getType())))
    return {};
  Expr filter = b(op.getFilter());
  for (auto [axis, dilation] : llvm::enumerate(g.dilations)) {
    // How far the window could move, which its stride may not use up.
    int64_t reach = g.imageSize()[axis].constant() + g.padAfter[axis] - 1 -
                    g.imagePosition<int64_t>(axis, 0, g.taps()[axis] - 1);
    auto countIdle = [&](int64_t padding) {
      return std::clamp<int64_t>(ceilDiv(padding - reach, dilation), 0, padding / dilation);
    };
    int64_t before = countIdle(g.padBefore[axis]), after = countIdle(g.padAfter[axis]);
    if (dilation == 1 || before + after >= g.taps()[axis])
      continue;
    filter = filter.sliceAxis(static_cast<int64_t>(axis), before, g.taps()[axis] - before - after);
    g.padBefore[axis] -= before * dilation;
    g.padAfter[axis] -= after * dilation;
  }
  return filter.value() == op.getFilter() ? Expr() : conv(b(op.getImage()), filter, g);
}

/// A pointwise convolution and a sum over pixels may change places, and fewer pixels are then
/// multiplied.
Expr poolBeforeConv(ReduceOp sum, ExprBuilder &b) {
  auto windows = sum.getInput().getDefiningOp<WindowsOp>();
  Value features = windows ? windows.getInput() : sum.getInput();
  auto biased = features.getDefiningOp<AddOp>();
  auto bias = biased ? biased.getRhs().getDefiningOp<BroadcastOp>() : nullptr;
  auto op = (bias ? biased.getLhs() : features).getDefiningOp<ConvOp>();
  if (!op || sum.getKind() != ReduceKind::Sum || !op->hasOneUse() || !features.hasOneUse() ||
      !sum.getInput().hasOneUse() || usesVaryingSizes(op) || countOf(sum.getInput()) == 0 ||
      (bias && sizesOf(bias.getInput()).dropBack().product() != 1))
    return {};
  ConvGeometry g = op.getGeometry();
  int64_t rank = std::ssize(g.features);
  Sizes pooled = sizesOf(sum).takeFront(rank);
  if (product(g.taps()) != 1 || g.imageSize() != g.featureSize() || product(g.strides) != 1 ||
      pooled.back() != g.features.back() || pooled.product() != countOf(sum) ||
      2 * pooled.product().constant() > g.features.product().constant())
    return {};
  Expr image = b(op.getImage());
  if (windows)
    image = image.windows(windows.getSizes(), windows.getStrides());
  Expr result =
      conv(image.sum(sum.getAxes()).reshape(Sizes::join({pooled.dropBack(), g.image.back()})),
           b(op.getFilter()), g);
  auto terms = static_cast<double>((countOf(sum.getInput()) / countOf(sum)).constant());
  return (bias ? result + b(bias.getInput()) * terms : result).reshape(sizesOf(sum));
}

/// Needs: simplified ops. Leaves dead ones behind for `ingot-simplify`.
struct RecognizePass final : impl::RecognizePassBase<RecognizePass> {
  void runOnOperation() override {
    for (Operation &op : getOperation().front().without_terminator()) {
      if (auto conv = dyn_cast<ConvOp>(op))
        absorbPadding(conv);
      OpBuilder builder(&op);
      ExprBuilder b(builder, op.getLoc());
      Expr known = isa<LogOp>(op) ? recognizeLogOfTotal(cast<LogOp>(op), b) : Expr();
      if (auto conv = dyn_cast<ConvOp>(op))
        known = dropIdleTaps(conv, b);
      // A narrower type is rounded after each op.
      if (DType type = dtypeOf(op.getResult(0)); type == DType::F32 || type == DType::F64) {
        if (isa<MulOp, DivOp>(op))
          known = recognizeGelu(&op, b);
        if (auto quotient = dyn_cast<DivOp>(op); quotient && !known)
          known = recognizeNorm(quotient, b);
        if (auto power = dyn_cast<PowOp>(op))
          known = recognizeCube(power, b);
        if (auto sum = dyn_cast<ReduceOp>(op))
          known = poolBeforeConv(sum, b);
      }
      if (known)
        op.getResult(0).replaceAllUsesWith(known);
    }
  }
};

} // namespace
} // namespace ingot
