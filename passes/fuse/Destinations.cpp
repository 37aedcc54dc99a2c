#include "passes/fuse/Destinations.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/ForwardFirst.h"
#include "passes/analysis/Fusability.h"

namespace ingot {

static ReshapeOp buildReshape(OpBuilder &b, Value value, Type type) {
  auto reshape = ReshapeOp::create(b, value.getLoc(), type, value);
  setDevice(reshape, getDevice(value));
  return reshape;
}

/// Whether `use` reads a value that the loop carries, and that the end of the step may have
/// replaced by then.
static bool mayBeOverwritten(RepeatOp repeat, OpOperand &use) {
  Value source = use.get();
  while (llvm::isa_and_nonnull<ReshapeOp, SliceOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  auto carried = source.getDefiningOp<CarriedOp>();
  return carried && carried.getAt() == repeat.getStep() &&
         (source != use.get() ||
          use.getOperandNumber() !=
              repeat.getValues().getBeginOperandIndex() + carried.getNumber());
}

Destinations::Destinations(func::FuncOp function) {
  Block &body = function.front();
  for (InMemoryOp stored : llvm::to_vector(function.getOps<InMemoryOp>())) {
    OpBuilder b(stored);
    ReshapeOp alias = buildReshape(b, stored.getInput(), stored.getType());
    stored.replaceAllUsesWith(alias.getResult());
    stored.erase();
    bookkeeping.insert(alias);
  }
  forward = findForwardOps(function);
  bool twoCalls = hasBackward(function);
  for (OpOperand &result : body.getTerminator()->getOpOperands()) {
    Port port = Port::ofResult(function, result.getOperandNumber());
    add(result, !port.isBackward(), twoCalls && !port.isBackward());
  }
  for (RepeatOp repeat : llvm::to_vector(function.getOps<RepeatOp>()))
    for (OpOperand &use : repeat->getOpOperands())
      if (mayBeOverwritten(repeat, use))
        add(use, /*isForwardUse=*/true, /*isCallerOwned=*/false);
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(body)))) {
    if (mlir::isOpTriviallyDead(op)) {
      forward.erase(op);
      bookkeeping.erase(op);
      op->erase();
    } else if (assemblesInPlace(op)) {
      bookkeeping.insert(op);
      bool isCallerOwned = !isReadable(op->getResult(0));
      for (OpOperand &part : op->getOpOperands())
        add(part, isForward(op), isCallerOwned);
    }
  }

  SmallVector<Value> values(body.getArguments());
  for (Operation &op : body)
    llvm::append_range(values, op.getResults());
  for (Value value : values)
    insertIdentities(value);

  runForwardFirst(function, forward);
}

void Destinations::add(OpOperand &use, bool isForwardUse, bool isCallerOwned) {
  OpOperand *destination = &use;
  Value source = skipReshapes(use.get());
  if (source != use.get()) {
    OpBuilder b(use.getOwner());
    ReshapeOp own = buildReshape(b, source, use.get().getType());
    bookkeeping.insert(own);
    if (isForwardUse)
      forward.insert(own);
    use.set(own);
    destination = &own.getInputMutable();
  }
  uses.insert(destination);
  if (isForwardUse)
    forwardUses.insert(destination);
  if (isCallerOwned)
    callerOwned.insert(destination);
}

bool Destinations::isReadable(Value value) const {
  return llvm::all_of(value.getUses(), [&](OpOperand &use) { return isReadable(use); });
}

bool Destinations::assemblesInPlace(Operation *op) const {
  auto concat = dyn_cast<ConcatOp>(op);
  if (!concat || !concat.isContiguous())
    return false;
  // A few parts that are all arguments are copied sooner by one kernel than by one each.
  constexpr unsigned manyParts = 64;
  return op->getNumOperands() > manyParts ||
         (llvm::any_of(concat.getInputs(), [](Value part) { return part.getDefiningOp(); }) &&
          isReadable(concat));
}

void Destinations::insertIdentities(Value value) {
  Operation *producer = value.getDefiningOp();
  SmallVector<OpOperand *> all;
  for (OpOperand &use : value.getUses())
    if (contains(use))
      all.push_back(&use);
  if (all.empty())
    return;

  bool storesToAll =
      producer && all.size() <= mostStores && isFusable(producer) && !isBookkeeping(producer);
  bool storesToOne = producer && !producer->hasTrait<IsControl>() && all.size() == 1 &&
                     (value.hasOneUse() || isReadable(*all[0]));
  for (bool inForward : {true, false}) {
    if ((storesToAll || storesToOne) && isForward(producer) == inForward)
      continue;
    Value identity;
    size_t stores = 0;
    for (OpOperand *use : all) {
      if (forwardUses.contains(use) != inForward)
        continue;
      if (stores++ % mostStores == 0) {
        OpBuilder b(value.getContext());
        b.setInsertionPointAfterValue(value);
        identity = buildReshape(b, value, value.getType());
        if (inForward)
          forward.insert(identity.getDefiningOp());
      }
      use->set(identity);
    }
  }
}

} // namespace ingot
