#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/simplify/Passes.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

namespace ingot {

#define GEN_PASS_DEF_MERGEPRODUCTSPASS
#include "passes/simplify/Passes.h.inc"

namespace {

/// A product with weights, and the bias that is added to it, if any.
struct Projection {
  MatmulOp product;
  Value bias, result;
};

/// Whether the value is soon a factor of a product of two activations, as in attention. Other
/// products are better left apart, each with its own epilogue.
bool feedsAttention(Value value, const DenseSet<Value> &weightOnly) {
  constexpr size_t mostValues = 32;
  llvm::SmallSetVector<Value, mostValues> reached;
  reached.insert(value);
  for (size_t i = 0; i < std::min(reached.size(), mostValues); ++i) {
    for (Operation *user : reached[i].getUsers()) {
      if (isa<MatmulOp>(user) &&
          llvm::none_of(user->getOperands(), [&](Value x) { return weightOnly.contains(x); }))
        return true;
      if (user->hasTrait<IsFree>() || user->hasTrait<IsElementwise>() ||
          isa<ConcatOp, UpdateOp>(user))
        reached.insert(user->getResult(0));
    }
  }
  return false;
}

Projection findProjection(MatmulOp product, const DenseSet<Value> &weightOnly) {
  Value value = product;
  if (value.hasOneUse() && isa<ReshapeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  auto sum = value.hasOneUse() ? dyn_cast<AddOp>(*value.user_begin()) : nullptr;
  Value other = sum ? sum->getOperand(sum.getLhs() == value) : Value();
  if (auto stretched = other ? other.getDefiningOp<BroadcastOp>() : nullptr)
    other = stretched.getInput();
  Size columns = sizesOf(product).back();
  if (weightOnly.contains(other) && rankOf(other) > 0 && sizesOf(other).back() == columns &&
      countOf(other) == columns)
    return {product, other, sum};
  return {product, {}, product};
}

void merge(ArrayRef<Projection> parts) {
  MatmulOp first = parts[0].product;
  OpBuilder builder(first);
  ExprBuilder b(builder, builder.getFusedLoc(llvm::map_to_vector(
                             parts, [](Projection part) { return part.product.getLoc(); })));
  SmallVector<Expr> weights, biases;
  for (auto [product, bias, result] : parts) {
    Size columns = sizesOf(product).back();
    weights.push_back(b(product.getRhs()).moveAxis(product.getTransposeRhs(), 0));
    biases.push_back(bias ? b(bias).reshape(columns) : b.constant(dtypeOf(result), columns, -0.0));
  }
  Expr all = matmul(b(first.getLhs()), b.concat(weights, 1));
  if (llvm::any_of(parts, [](const Projection &part) { return part.bias; }))
    all = all + b.concat(biases, 0);
  Size start;
  for (auto [product, bias, result] : parts) {
    Size columns = sizesOf(product).back();
    result.replaceAllUsesWith(
        all.sliceAxis(1, std::exchange(start, start + columns), columns).reshape(sizesOf(result)));
  }
}

/// Needs: simplified ops, so that the products read one value.
/// Leaves: the queries, keys and values of an attention as columns of one product, and dead ops.
struct MergeProductsPass final : impl::MergeProductsPassBase<MergeProductsPass> {
  void runOnOperation() override {
    DenseSet<Value> weightOnly = findWeightOnlyValues(getOperation());
    llvm::MapVector<std::pair<Value, DeviceAttr>, SmallVector<Projection, 3>> groups;
    for (MatmulOp op : getOperation().getOps<MatmulOp>())
      if (op.getType().getRank() == 2 && isFloat(dtypeOf(op.getType())) && !op.getTransposeLhs() &&
          weightOnly.contains(op.getRhs()) && !weightOnly.contains(op.getLhs()) &&
          feedsAttention(op, weightOnly))
        groups[{op.getLhs(), getIntendedDevice(op)}].push_back(findProjection(op, weightOnly));
    groups.remove_if([](auto &group) { return group.second.size() < 2; });
    for (auto &[source, parts] : groups)
      merge(parts);
    // The later products' weights may have been made after the first product.
    if (!groups.empty())
      mlir::sortTopologically(&getOperation().front());
  }
};

} // namespace
} // namespace ingot
