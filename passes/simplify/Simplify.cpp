// Every rule here gives the same bits for every input, NaN, infinity and signed zeros included.
// That rules out `x * 0`, `x - x`, `x / x` and `x + 0`.

#include "ops/dialect/Ops.h"
#include "passes/simplify/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <cmath>

namespace ingot {

#define GEN_PASS_DEF_SIMPLIFYPASS
#include "passes/simplify/Passes.h.inc"

namespace {

bool isConstant(Value value) { return value.getDefiningOp<ConstantOp>(); }

bool isConstant(Value value, double number) {
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant)
    return false;
  double held = constant.getScalar().real(0);
  return held == number && (!isFloat(dtypeOf(value)) || std::signbit(held) == std::signbit(number));
}

Value buildConstant(ExprBuilder &b, const Tensor &scalar, const Sizes &shape) {
  if (isFloat(scalar.dtype()))
    return b.constant(scalar.dtype(), shape, scalar.real(0));
  return b.createAs<ConstantOp>(scalar.dtype(), shape,
                                b.ops().getI64IntegerAttr(scalar.integer(0)));
}

/// A detached copy of an elementwise op, with a result of another shape.
Operation *cloneWithShape(Operation *op, const Sizes &shape) {
  Operation *copy = op->clone();
  Value result = copy->getResult(0);
  result.setType(withSizes(result.getType(), shape));
  return copy;
}

// Each rule returns a simpler value for its op's result, or null.

Value foldEmpty(Evaluable op, ExprBuilder &b) {
  Expr result = b(op->getResult(0));
  return result.count() == 0 && !isa<ConstantOp>(op) ? result.filled(0) : Value();
}

Value foldConstants(Evaluable op, ExprBuilder &b) {
  SmallVector<Tensor> scalars;
  for (Value operand : op->getOperands()) {
    if (!isConstant(operand))
      return {};
    scalars.push_back(operand.getDefiningOp<ConstantOp>().getScalar());
  }
  Sizes shape = sizesOf(op->getResult(0));
  if (op->hasTrait<IsFree>() && scalars.size() == 1 && !isa<PadOp, WordsOp>(op))
    return buildConstant(b, scalars[0], shape);
  if (!op->hasTrait<IsElementwise>())
    return {};
  mlir::OwningOpRef<Evaluable> scalarOp = cast<Evaluable>(cloneWithShape(op, {}));
  return buildConstant(b, scalarOp->evaluate(scalars), shape);
}

/// Computes on the small tensors, and broadcasts the result.
Value delayBroadcast(Evaluable op, ExprBuilder &b) {
  if (!op->hasTrait<IsElementwise>())
    return {};
  std::optional<Sizes> small;
  for (Value operand : op->getOperands()) {
    if (isConstant(operand))
      continue;
    auto broadcast = operand.getDefiningOp<BroadcastOp>();
    if (!broadcast || (small && small != sizesOf(broadcast.getInput())))
      return {};
    small = sizesOf(broadcast.getInput());
  }
  if (!small)
    return {};
  Operation *copy = cloneWithShape(op, *small);
  for (OpOperand &operand : copy->getOpOperands()) {
    auto constant = operand.get().getDefiningOp<ConstantOp>();
    operand.set(constant ? buildConstant(b, constant.getScalar(), *small)
                         : operand.get().getDefiningOp()->getOperand(0));
  }
  return b(b.ops().insert(copy)->getResult(0)).broadcast(sizesOf(op->getResult(0)));
}

Value dropNeutralAddend(AddOp op, ExprBuilder &) {
  if (isConstant(op.getLhs(), -0.0))
    return op.getRhs();
  return isConstant(op.getRhs(), -0.0) ? op.getLhs() : Value();
}

Value dropZeroSubtrahend(SubOp op, ExprBuilder &) {
  return isConstant(op.getRhs(), 0) ? op.getLhs() : Value();
}

Value dropUnitFactor(MulOp op, ExprBuilder &) {
  if (isConstant(op.getLhs(), 1))
    return op.getRhs();
  return isConstant(op.getRhs(), 1) ? op.getLhs() : Value();
}

Value dropUnitDivisor(DivOp op, ExprBuilder &) {
  return isConstant(op.getRhs(), 1) ? op.getLhs() : Value();
}

Value expandSmallPower(PowOp op, ExprBuilder &b) {
  if (isConstant(op.getRhs(), 2))
    return b(op.getLhs()) * b(op.getLhs());
  return isConstant(op.getRhs(), 1) ? op.getLhs() : Value();
}

Value mergeReshapes(ReshapeOp op, ExprBuilder &b) {
  if (auto inner = op.getInput().getDefiningOp<ReshapeOp>())
    return b(inner.getInput()).reshape(sizesOf(op));
  return op.getInput().getType() == op.getType() ? op.getInput() : Value();
}

Value simplifyTranspose(TransposeOp op, ExprBuilder &b) {
  Value input = op.getInput();
  if (auto inner = input.getDefiningOp<TransposeOp>())
    return b(inner.getInput()).transpose(permute(inner.getOrder(), op.getOrder()));
  if (auto inner = input.getDefiningOp<BroadcastOp>())
    return b(inner.getInput()).transpose(op.getOrder()).broadcast(sizesOf(op));
  Axes moved(op.getOrder());
  llvm::erase_if(moved, [&](int64_t axis) { return sizesOf(input)[axis] == 1; });
  return llvm::is_sorted(moved) ? b(input).reshape(sizesOf(op)) : Value();
}

Value mergeBroadcasts(BroadcastOp op, ExprBuilder &b) {
  auto inner = op.getInput().getDefiningOp<BroadcastOp>();
  return inner ? b(inner.getInput()).broadcast(sizesOf(op)) : Value();
}

Value dropEmptyParts(ConcatOp op, ExprBuilder &b) {
  SmallVector<Expr> parts;
  for (Value part : op.getInputs())
    if (countOf(part) != 0)
      parts.push_back(b(part));
  if (parts.empty() || parts.size() == op.getNumOperands())
    return {};
  return b.concat(parts, op.getAxisAttr().getInt());
}

Value absorbTransposes(MatmulOp op, ExprBuilder &b) {
  Axes swapLast = sequence(0, op.getType().getRank());
  std::swap(swapLast.back(), swapLast[swapLast.size() - 2]);
  auto unwrap = [&](Value operand) -> Value {
    auto transpose = operand.getDefiningOp<TransposeOp>();
    return transpose && transpose.getOrder() == ArrayRef(swapLast) ? transpose.getInput() : operand;
  };
  Value lhs = unwrap(op.getLhs()), rhs = unwrap(op.getRhs());
  if (lhs == op.getLhs() && rhs == op.getRhs())
    return {};
  Value product = matmul(b(lhs), b(rhs), op.getTransposeLhs() != (lhs != op.getLhs()),
                         op.getTransposeRhs() != (rhs != op.getRhs()));
  product.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return product;
}

template <typename Op>
using PatternBase =
    std::conditional_t<std::is_same_v<Op, Evaluable>, mlir::OpInterfaceRewritePattern<Op>,
                       mlir::OpRewritePattern<Op>>;

template <typename Op>
struct Rule final : PatternBase<Op> {
  Rule(MLIRContext *context, Value (*rule)(Op, ExprBuilder &))
      : PatternBase<Op>(context), rule(rule) {}

  LogicalResult matchAndRewrite(Op op, mlir::PatternRewriter &rewriter) const override {
    ExprBuilder b(rewriter, op.getLoc());
    Value simpler = rule(op, b);
    if (simpler)
      rewriter.replaceOp(op, simpler);
    return success(static_cast<bool>(simpler));
  }

  Value (*rule)(Op, ExprBuilder &);
};

template <typename... Ops>
mlir::RewritePatternSet makePatterns(MLIRContext *context, Value (*...rules)(Ops, ExprBuilder &)) {
  mlir::RewritePatternSet patterns(context);
  (patterns.add<Rule<Ops>>(context, rules), ...);
  return patterns;
}

struct SimplifyPass final : impl::SimplifyPassBase<SimplifyPass> {
  LogicalResult initialize(MLIRContext *context) override {
    patterns = makePatterns(context, foldEmpty, foldConstants, delayBroadcast, dropNeutralAddend,
                            dropZeroSubtrahend, dropUnitFactor, dropUnitDivisor, expandSmallPower,
                            mergeReshapes, simplifyTranspose, mergeBroadcasts, dropEmptyParts,
                            absorbTransposes);
    return success();
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    // Stopping short of a fixed point costs speed, not correctness.
    (void)mlir::applyPatternsGreedily(function, patterns,
                                      mlir::GreedyRewriteConfig().setUseTopDownTraversal());
    mlir::IRRewriter rewriter(function);
    mlir::eliminateCommonSubExpressions(rewriter, getAnalysis<mlir::DominanceInfo>(), function);
    // The caller's inputs and state stay, used or not: they are the model's interface.
    eraseUnusedArguments(function, [](BlockArgument argument) {
      Role role = Port::ofArgument(argument).role();
      return role != Role::Input && role != Role::State;
    });
  }

  mlir::FrozenRewritePatternSet patterns;
};

} // namespace
} // namespace ingot
