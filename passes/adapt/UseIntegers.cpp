// A quantised file says `quantize(product(dequantize(x), dequantize(w)))`, with views between. Each
// `dequantize` moves down to the product, which then multiplies the codes. Each `quantize` moves up
// to it, and the scales meet in one factor.

#include "ops/compose/ConvViews.h"
#include "ops/compose/Quantized.h"
#include "ops/dialect/Signature.h"
#include "passes/adapt/Passes.h"
#include "passes/analysis/WeightAnalysis.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace ingot {

#define GEN_PASS_DEF_USEINTEGERSPASS
#include "passes/adapt/Passes.h.inc"

namespace {

/// Whether the scale and the zero point of a `quantize` or a `dequantize` are the same all along
/// `axes`.
bool isUniformAlong(Operation *op, ArrayRef<int64_t> axes) {
  return llvm::all_of(op->getOperands().drop_front(), [&](Value parameter) {
    return Sizes(permute(sizesOf(parameter), axes)).product() == 1;
  });
}

bool isUniform(Operation *op) { return isUniformAlong(op, sequence(0, rankOf(op->getResult(0)))); }

bool areEqual(Value lhs, Value rhs) {
  std::optional<double> number = findNumber(lhs);
  return dtypeOf(lhs) == dtypeOf(rhs) &&
         (skipReshapes(lhs) == skipReshapes(rhs) || (number && number == findNumber(rhs)));
}

/// A view or a reduction of `input`, in place of its first operand.
Expr repeatOn(Operation *op, Expr input) {
  Operation *copy = input.builder().ops().clone(*op);
  copy->setOperand(0, input);
  Value result = copy->getResult(0);
  result.setType(withSizes(input.value().getType(), sizesOf(result)));
  return input.builder()(result);
}

Expr padWith(PadOp op, Expr codes, double code) {
  Expr padded = repeatOn(op, codes);
  padded.value().getDefiningOp<PadOp>().setFill(llvm::APFloat(code));
  return padded;
}

//===--- dequantize moves down ---===//

/// A parameter of `from` as one of a reshape to `to`. Null if that splits or joins its axis.
Expr followReshape(Expr parameter, const Sizes &from, const Sizes &to) {
  Sizes sizes(to.size(), 1);
  for (auto [axis, size] : llvm::enumerate(parameter.sizes()))
    for (size_t other = 0; other < to.size(); ++other)
      if (to[other] == size && to.takeFront(other).product() == from.takeFront(axis).product())
        sizes[other] = size == 1 ? sizes[other] : size;
  return sizes.product() == parameter.count() ? parameter.reshape(sizes) : Expr();
}

/// A parameter of the operand of `view` as one of its result; null if there is none such.
Expr follow(Operation *view, Expr parameter) {
  if (parameter.count() == 1)
    return parameter.reshape({});
  Sizes own = parameter.sizes();
  return llvm::TypeSwitch<Operation *, Expr>(view)
      .Case([&](ReshapeOp op) {
        return followReshape(parameter, sizesOf(op.getInput()), sizesOf(op));
      })
      .Case([&](TransposeOp op) { return parameter.transpose(op.getOrder()); })
      .Case([&](SliceOp op) {
        for (auto [axis, size] : llvm::enumerate(own))
          if (size != 1)
            parameter = parameter.sliceAxis(static_cast<int64_t>(axis), op.getStarts()[axis],
                                            op.getSizes()[axis], op.getSteps()[axis]);
        return parameter;
      })
      .Case([&](GatherOp op) {
        return own[1] == 1 ? parameter
                           : parameter.builder().create<GatherOp>(parameter, op.getIndices());
      })
      .Default(Expr());
}

Expr passView(ExprBuilder &b, Operation *view) {
  auto source = view->getOperand(0).getDefiningOp<DequantizeOp>();
  if (!source)
    return {};
  Expr scale = follow(view, b(source.getScale())), zero = follow(view, b(source.getZeroPoint()));
  if (!scale || !zero)
    return {};
  // Only numbers are sure to be applied before a broadcast, where there are fewer elements.
  if (isa<BroadcastOp>(view) && !(findNumber(scale) && findNumber(zero)))
    return {};
  auto pad = dyn_cast<PadOp>(view);
  if (!pad)
    return dequantize(repeatOn(view, b(source.getCodes())), scale, zero);
  std::optional<double> code = findNumber(zero);
  return code && pad.getFill().isPosZero()
             ? dequantize(padWith(pad, b(source.getCodes()), *code), scale, zero)
             : Expr();
}

//===--- products ---===//

/// Null unless `factor` holds bytes that are uniform along the `summed` axes.
DequantizeOp findFactor(Value factor, ArrayRef<int64_t> summed) {
  auto op = factor.getDefiningOp<DequantizeOp>();
  return op && isByte(dtypeOf(op.getCodes())) && isUniformAlong(op, summed) ? op : nullptr;
}

/// A product of floats with quantised weights. Their scales move after it, so that what it reads
/// can be stored as integers.
Expr scaleAfterwards(ExprBuilder &b, Operation *op, DequantizeOp weights, Expr scale) {
  Expr codes = moveBytes(b(weights.getCodes()), DType::I8);
  if (Expr zero = moveBytes(b(weights.getZeroPoint()), DType::I8); findNumber(zero) != 0)
    codes = codes.cast(DType::I16) - zero.cast(DType::I16);
  Expr steps = codes.cast(DType::F32);
  Operation *copy = b.ops().clone(*op);
  copy->setOperand(1, steps);
  return b(copy->getResult(0)) * scale;
}

Expr multiply(ExprBuilder &b, MatmulOp op, bool hasWeights) {
  int64_t last = rankOf(op) - 1;
  DequantizeOp lhs = findFactor(op.getLhs(), last - op.getTransposeLhs());
  DequantizeOp rhs = findFactor(op.getRhs(), last - !op.getTransposeRhs());
  if (!rhs)
    return {};
  auto left = [&](Value x) { return b(x).moveAxis(last - op.getTransposeLhs(), last); };
  auto right = [&](Value x) { return b(x).moveAxis(last - op.getTransposeRhs(), last); };
  if (!lhs || op.getDepth().max() > longestSumOfCodes)
    return hasWeights ? scaleAfterwards(b, op, rhs, right(rhs.getScale())) : Expr();
  Expr sums = multiplyCodes({left(lhs.getCodes()), left(lhs.getZeroPoint())},
                            {right(rhs.getCodes()), right(rhs.getZeroPoint())});
  Expr scale = left(lhs.getScale());
  return dequantize(sums, scale * right(rhs.getScale()));
}

Expr multiply(ExprBuilder &b, ConvOp op, bool hasWeights) {
  ConvGeometry g = op.getGeometry();
  DequantizeOp image = findFactor(op.getImage(), sequence(0, rankOf(op)));
  DequantizeOp filter = findFactor(op.getFilter(), sequence(0, rankOf(op) - 1));
  if (!filter)
    return {};
  if (!image || product(ArrayRef(g.filter).drop_back()) > longestSumOfCodes)
    return hasWeights ? scaleAfterwards(b, op, filter, b(filter.getScale())) : Expr();
  Expr sums = convolveCodes({b(image.getCodes()), b(image.getZeroPoint())},
                            {b(filter.getCodes()), b(filter.getZeroPoint())}, g);
  return dequantize(sums, b(image.getScale()) * b(filter.getScale()));
}

/// The windows that the features add to are a product of codes too.
Expr multiply(ExprBuilder &b, ConvTransposeOp op, bool /*hasWeights*/) {
  ConvGeometry g = op.getGeometry();
  int64_t last = rankOf(op) - 1;
  DequantizeOp features = findFactor(op.getFeatures(), sequence(0, last + 1));
  DequantizeOp filter = findFactor(op.getFilter(), join({sequence(0, last - 1), last}));
  std::optional<double> zero = filter ? findNumber(filter.getZeroPoint()) : std::nullopt;
  if (!features || !zero || g.isDepthwise() ||
      product(g.taps()) * g.featuresPerGroup() > longestSumOfCodes)
    return {};
  Expr products = multiplyCodes(
      {splitGroups(b(features.getCodes()), g), b(features.getZeroPoint()).reshape({})},
      {splitGroups(b(filter.getCodes()), g).transpose({0, 2, 1}),
       b.constant(dtypeOf(filter.getCodes()), {}, *zero)});
  // Each group has the same scales.
  Expr scale =
      b(features.getScale()).reshape({}) * b(filter.getScale()).reshape(countOf(filter.getScale()));
  if (scale.count() != 1)
    scale = scale.broadcast({g.groups, g.channelsPerGroup()}).reshape(g.channelCount());
  return dequantize(fold(products, g), scale);
}

//===--- quantize moves up ---===//

/// Builds the codes of values for one scale and one zero point, which are the same in every run.
class Requantizer {
public:
  Requantizer(ExprBuilder &b, QuantizeOp op, const DenseSet<Value> &weightOnly)
      : b(b), scale(b(op.getScale()).reshape({})), zero(b(op.getZeroPoint()).reshape({})),
        knownScale(findNumber(scale)), knownZero(findNumber(zero)), weightOnly(weightOnly) {}

  Expr codesOf(Value x, int depth = 0) {
    Operation *op = x.getDefiningOp();
    // The file asks for just this quotient, and nothing has been rounded before it.
    if (auto source = dyn_cast_if_present<DequantizeOp>(op);
        !op || weightOnly.contains(x) || (source && dtypeOf(source.getCodes()) != DType::I32))
      return source && undoes(source) ? b(source.getCodes()) : quantize(b(x), scale, zero);

    bool isFree = isa<ReshapeOp, TransposeOp>(op);
    if (depth < deepest && (isFree || x.hasOneUse())) {
      auto reduce = dyn_cast<ReduceOp>(op);
      if (isFree || isa<WindowsOp>(op) || (isa<SliceOp>(op) && op->getOperand(0).hasOneUse()) ||
          (reduce && reduce.getKind() == ReduceKind::Max && keepsOrder()))
        return repeatOn(op, codesOf(op->getOperand(0), depth + 1));
      if (auto pad = dyn_cast<PadOp>(op); pad && knownScale && knownZero)
        return padWith(pad, codesOf(pad.getInput(), depth + 1),
                       codeOf(pad.getFill().convertToDouble()));
      if (auto concat = dyn_cast<ConcatOp>(op))
        return b.concat(llvm::map_to_vector(concat.getInputs(),
                                            [&](Value part) { return codesOf(part, depth + 1); }),
                        concat.getAxisAttr().getInt());
      if (isIdleClip(op))
        return codesOf(op->getOperand(0), depth + 1);
    }
    return apply<NearestOp>(stepsOf(x), zero);
  }

private:
  static constexpr int deepest = 16;

  bool keepsOrder() const { return knownScale > 0; }

  bool undoes(DequantizeOp source) const {
    return isUniform(source) && areEqual(source.getScale(), scale) &&
           areEqual(source.getZeroPoint(), zero);
  }

  /// The scale and the zero point must be known.
  double codeOf(double number) const {
    std::pair<double, double> range = rangeOf(zero.dtype());
    double steps = std::nearbyint(static_cast<float>(number / knownScale.value_or(1)));
    return std::fmin(std::fmax(steps + knownZero.value_or(0), range.first), range.second);
  }

  /// The bound of a ReLU, or of a maximum or a minimum with a number.
  static std::optional<double> findBound(Operation *op) {
    if (isa<MaxOp, MinOp>(op))
      return findNumber(op->getOperand(1));
    return isa<ReluOp>(op) ? std::optional(0.0) : std::nullopt;
  }

  /// Whether `op` cuts off only what saturates anyway.
  bool isIdleClip(Operation *op) const {
    std::optional<double> bound = findBound(op);
    return bound && keepsOrder() && knownZero && !std::isnan(*bound) &&
           codeOf(*bound) == codeOf(isa<MinOp>(op) ? HUGE_VAL : -HUGE_VAL);
  }

  /// `x / scale`, with the division folded into the scales and the biases that `x` has.
  Expr stepsOf(Value x, int depth = 0) {
    Operation *op = x.getDefiningOp();
    auto operand = [&](unsigned i) { return stepsOf(op->getOperand(i), depth + 1); };
    if (auto source = dyn_cast_if_present<DequantizeOp>(op))
      return dequantize(b(source.getCodes()), b(source.getScale()) / scale,
                        b(source.getZeroPoint()));
    if (llvm::isa_and_nonnull<ReshapeOp, TransposeOp, BroadcastOp>(op) && depth < deepest)
      return repeatOn(op, operand(0));
    if (weightOnly.contains(x))
      return b(x) / scale;
    if (op && x.hasOneUse() && depth < deepest) {
      if (isa<AddOp, SubOp>(op) &&
          llvm::any_of(op->getOperands(), [&](Value term) { return absorbs(term); })) {
        Expr lhs = operand(0), rhs = operand(1);
        return isa<AddOp>(op) ? lhs + rhs : lhs - rhs;
      }
      if (isa<MulOp>(op) && weightOnly.contains(op->getOperand(1)))
        return b(op->getOperand(0)) * operand(1);
      if (std::optional<double> bound = findBound(op); bound && keepsOrder()) {
        Expr steps = operand(0),
             limit = b.constant(DType::F32, {}, *bound / knownScale.value_or(1));
        return isa<MinOp>(op) ? apply<MinOp>(steps, limit) : apply<MaxOp>(steps, limit);
      }
    }
    return b(x) * (1 / scale);
  }

  /// Whether dividing `x` may take no further op in a run.
  static bool absorbs(Value x, int depth = 0) {
    constexpr int reach = 4;
    Operation *op = x.getDefiningOp();
    return op &&
           (isa<DequantizeOp>(op) ||
            (depth < reach && isa<ReshapeOp, TransposeOp, AddOp, SubOp, ReluOp, MaxOp, MinOp>(op) &&
             llvm::any_of(
                 op->getOperands(), [&](Value each) { return absorbs(each, depth + 1); })));
  }

  ExprBuilder &b;
  Expr scale, zero;
  std::optional<double> knownScale, knownZero;
  const DenseSet<Value> &weightOnly;
};

//===--- the pass ---===//

/// x86 multiplies unsigned activations, so this lets them be stored as such.
Expr makeUnsigned(ExprBuilder &b, QuantizeOp op) {
  if (dtypeOf(op.getType()) != DType::I8 ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<DequantizeOp>))
    return {};
  for (Operation *reader : op->getUsers())
    if (reader->getOperand(2) == op)
      return {};
  Expr codes =
      quantize(b(op.getValues()), b(op.getScale()), moveBytes(b(op.getZeroPoint()), DType::U8));
  for (Operation *reader : llvm::to_vector(op->getUsers())) {
    OpBuilder builder(reader);
    ExprBuilder there(builder, reader->getLoc());
    auto old = cast<DequantizeOp>(reader);
    old.replaceAllUsesWith(dequantize(there(codes), there(old.getScale()),
                                      moveBytes(there(old.getZeroPoint()), DType::U8))
                               .value());
    old.erase();
  }
  return codes;
}

/// Needs: no gradients.
/// Leaves: on CPUs, products of bytes in place of those of dequantised bytes. No `ingot.quantize`
/// and no `ingot.dequantize`.
struct UseIntegersPass final : impl::UseIntegersPassBase<UseIntegersPass> {
  /// Replaces each of `ops` for which `rewrite` gives a value.
  void replace(ArrayRef<Operation *> ops, function_ref<Expr(ExprBuilder &, Operation *)> rewrite) {
    for (Operation *op : ops) {
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      Expr better = rewrite(b, op);
      if (b.failed())
        return signalPassFailure();
      if (better) {
        op->getResult(0).replaceAllUsesWith(better);
        op->erase();
      }
    }
    eraseDeadOps(getOperation().front());
  }

  SmallVector<Operation *> list(function_ref<bool(Operation *)> isWanted) {
    return llvm::filter_to_vector(llvm::make_pointer_range(getOperation().front()), isWanted);
  }

  void runOnOperation() override {
    auto isScaling = [](Operation *op) { return isa<QuantizeOp, DequantizeOp>(op); };
    if (list(isScaling).empty())
      return;
    eraseDeadOps(getOperation().front());
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    auto quantizesInRun = [&](Operation *op) {
      return isa<QuantizeOp>(op) && !weightOnly.contains(op->getResult(0));
    };
    replace(list(quantizesInRun),
            [](ExprBuilder &b, Operation *op) { return makeUnsigned(b, cast<QuantizeOp>(op)); });

    replace(list(llvm::IsaPred<ReshapeOp, TransposeOp, BroadcastOp, SliceOp, WindowsOp, PadOp,
                               GatherOp>),
            passView);
    weightOnly = findWeightOnlyValues(getOperation());
    replace(findRunTimeWork(getOperation()), [&](ExprBuilder &b, Operation *op) {
      return llvm::TypeSwitch<Operation *, Expr>(op)
          .Case<MatmulOp, ConvOp, ConvTransposeOp>([&](auto known) {
            return multiply(b, known, weightOnly.contains(op->getOperand(1)));
          })
          .Default(Expr());
    });

    weightOnly = findWeightOnlyValues(getOperation());
    replace(list(quantizesInRun), [&](ExprBuilder &b, Operation *each) {
      // The reciprocal of an extreme scale would overflow.
      auto op = cast<QuantizeOp>(each);
      double size = std::abs(findNumber(op.getScale()).value_or(1));
      bool isSteady =
          isUniform(op) && weightOnly.contains(op.getScale()) && size > 0x1p-60 && size < 0x1p60;
      return isSteady ? Requantizer(b, op, weightOnly).codesOf(op.getValues()) : Expr();
    });
    replace(list(isScaling),
            [](ExprBuilder &b, Operation *op) { return cast<Composite>(op).decompose(b); });
  }
};

} // namespace
} // namespace ingot
