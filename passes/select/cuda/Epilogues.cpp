// cuBLASLt's ReLU may turn NaN into 0, and its GELU is an approximation. Those stay generated.

#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/Signature.h"
#include "passes/select/cuda/Factors.h"
#include "passes/select/cuda/LibraryOps.h"

namespace ingot::cuda {
namespace {

/// The one use of the product, beyond any reshapes; null if there are several.
OpOperand *findOnlyUse(GemmOp op) {
  Value value = op;
  while (value.hasOneUse() && isa<ReshapeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  bool isOnly = value.hasOneUse() && getIntendedDevice(*value.use_begin()) == getIntendedDevice(op);
  return isOnly ? &*value.use_begin() : nullptr;
}

/// What to append to the product's terms so that it adds `other`; null if it cannot.
Expr asTerm(GemmOp op, Expr other) {
  Size columns = sizesOf(op).back();
  Operation *source = skipReshapes(other).getDefiningOp();
  if (auto stretched = llvm::dyn_cast_if_present<BroadcastOp>(source)) {
    Value row = stretched.getInput();
    bool isBias = op.getTerms().empty() && rankOf(row) > 0 && countOf(row) == columns &&
                  sizesOf(row).back() == columns;
    return isBias ? other.builder()(row).reshape(columns) : Expr();
  }
  // A view would have to be stored first, and a term from a loop would draw the product into it.
  if (op.getAddend() || (source && source->hasTrait<IsFree>()) || hasControlFlow(*op->getBlock()))
    return {};
  return other.reshape(sizesOf(op));
}

/// The product that does the work of the op of `use` too; null if there is none.
GemmOp absorb(GemmOp op, OpOperand &use) {
  Operation *user = use.getOwner();
  OpBuilder builder(user);
  ExprBuilder b(builder, op.getLoc());
  SmallVector<Value> terms = op.getTerms();
  DType factors = dtypeOf(op.getLhs());
  if (isa<AddOp>(user)) {
    Expr term = asTerm(op, b(user->getOperand(1 - use.getOperandNumber())));
    if (!term)
      return {};
    terms.push_back(term);
  } else if (isa<CastOp>(user) && dtypeOf(user->getResult(0)) == factors &&
             llvm::all_of(terms, [&](Value term) { return findHalfType(term) == factors; })) {
    for (Value &term : terms)
      term = narrow(b(term), factors);
  } else {
    return {};
  }
  Value result = user->getResult(0);
  Expr fused = b.createAs<GemmOp>(dtypeOf(result), sizesOf(op), op.getLhs(), op.getRhs(), terms,
                                  op.getTransposeLhs(), op.getTransposeRhs());
  result.replaceAllUsesWith(fused.reshape(sizesOf(result)));
  user->erase();
  return fused.value().getDefiningOp<GemmOp>();
}

} // namespace

void absorbEpilogue(GemmOp op) {
  while (op && isFloat(dtypeOf(op.getType()))) {
    OpOperand *use = findOnlyUse(op);
    op = use ? absorb(op, *use) : nullptr;
  }
}

} // namespace ingot::cuda
