#include "ops/compose/Idioms.h"
#include "ops/dialect/Requirements.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/analysis/WeightAnalysis.h"
#include "passes/simplify/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_KEEPCACHESPASS
#include "passes/simplify/Passes.h.inc"

namespace {

bool hasOneReader(Value value) {
  while (value.hasOneUse() && isa<ReshapeOp>(*value.user_begin()))
    value = value.user_begin()->getResult(0);
  return value.hasOneUse();
}

/// For each op, whether all that the run expects before it holds.
class Expectations {
public:
  explicit Expectations(func::FuncOp main) {
    Value all;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(main.front()))) {
      before[op] = all;
      auto expect = dyn_cast<ExpectOp>(op);
      if (!expect)
        continue;
      OpBuilder builder(op);
      ExprBuilder b(builder, op->getLoc());
      Expr holds = b(expect.getCondition()).cast(DType::I32);
      holds = holds.reduce(ReduceKind::Min, sequence(0, holds.rank())).reshape({}) > 0;
      all = all ? b(all) & holds : holds;
    }
  }

  Expr unlessFailedBefore(Operation *op, Expr value, Operand otherwise) const {
    Value holds = before.lookup(op);
    return holds ? select(value.builder()(holds), value, otherwise) : value;
  }

private:
  DenseMap<Operation *, Value> before;
};

/// One pair that `--state` names. Its memory has the sizes `room`.
class KeptState {
public:
  KeptState(OpOperand &result, const Port &port, BlockArgument argument, const Sizes &room,
            const Expectations &expectations)
      : result(result), argument(argument), room(room), before(sizesOf(argument)),
        expectations(expectations), builder(argument.getContext()) {
    if (auto given = port.get(attr::cacheAxis))
      axis = given.getInt();
  }

  /// Returns whether the state is updated in place.
  bool rewrite() {
    SmallVector<Operation *> updates = findUpdates();
    if (updates.empty())
      replaceWhole();
    else
      updateInPlace(updates);
    return !updates.empty();
  }

private:
  /// The concats and scatters that lead from the argument to the result, in order. None unless
  /// each is the only reader of what it changes.
  SmallVector<Operation *> findUpdates() const {
    SmallVector<Operation *> updates;
    Sizes sizes = sizesOf(result.get());
    for (Value value = skipReshapes(result.get()); value != argument;) {
      Operation *op = updates.emplace_back(value.getDefiningOp());
      if (!op || getIntendedDevice(op) != getDevice(argument))
        return {};
      if (auto concat = dyn_cast<ConcatOp>(op); concat && concat.getAxisAttr().getInt() == axis &&
                                                sizesOf(concat) == sizes &&
                                                op->getNumOperands() > 1) {
        value = concat.getInputs()[0];
        sizes = sizesOf(value);
      } else if (auto scatter = dyn_cast<ScatterOp>(op);
                 scatter && scatter.getOverwrites() && scatter.getTable() &&
                 (!axis || sizesOf(scatter)[2] == rowLength())) {
        value = scatter.getTable();
      } else {
        return {};
      }
      value = skipReshapes(value);
      if (!hasOneReader(value))
        return {};
    }
    return sizes == before ? llvm::to_vector(llvm::reverse(updates)) : SmallVector<Operation *>();
  }

  Size rowLength() const { return room.dropFront(*axis + 1).product(); }

  Expr filledPart(Expr memory, const Sizes &sizes) const {
    return axis ? memory.reshape(room).sliceAxis(*axis, 0, sizes[*axis]) : memory.reshape(room);
  }

  Expr update(Expr memory, Expr rows, Expr at, const Size &length, bool isDistinct) const {
    return memory.builder().create<UpdateOp>(memory.reshape({room.product() / length, length}),
                                             rows.reshape({at.count(), length}),
                                             at.reshape(at.count()), isDistinct);
  }

  /// A run that fails leaves the length as it was, so these rows need no guard.
  Expr append(Expr memory, ConcatOp op, const Size &length) const {
    ExprBuilder &b = memory.builder();
    Expr rows = b.concat(
        llvm::map_to_vector(op.getInputs().drop_front(), [&](Value part) { return b(part); }),
        *axis);
    Expr first = positions(b, room.takeFront(*axis).product(), 0, 2);
    Expr step = positions(b, rows.sizes()[*axis], 1, 2);
    step = step + step.filled(length);
    return update(memory, rows, first * first.filled(room[*axis]) + step, rowLength(),
                  /*isDistinct=*/true);
  }

  /// The scatter sees the state with `sizes`, and its indices count the rows of that.
  Expr overwrite(Expr memory, ScatterOp op, const Sizes &sizes) const {
    ExprBuilder &b = memory.builder();
    Sizes table = sizesOf(op);
    Expr first = positions(b, table[0], 0, 2), at = b(op.getIndices());
    at = first * first.filled(table[1]) + clamp(at, 0, at.filled(table[1] - 1));
    if (axis)
      at = at + at / at.filled(sizes[*axis]) * at.filled(room[*axis] - sizes[*axis]);
    return update(memory, b(op.getUpdates()), expectations.unlessFailedBefore(op, at, -1), table[2],
                  /*isDistinct=*/false);
  }

  void updateInPlace(ArrayRef<Operation *> updates) {
    argument.setType(withSizes(argument.getType(), room));
    Value memory = argument;
    Sizes sizes = before;
    for (Operation *op : updates) {
      builder.setInsertionPoint(op);
      ExprBuilder b(builder, op->getLoc());
      if (auto concat = dyn_cast<ConcatOp>(op)) {
        memory = append(b(memory), concat, sizes[*axis]);
        sizes = sizesOf(concat);
      } else {
        memory = overwrite(b(memory), cast<ScatterOp>(op), sizes);
      }
    }
    ExprBuilder b(builder, updates.back()->getLoc());
    Value last = updates.back()->getResult(0);
    last.replaceAllUsesWith(filledPart(b(memory), sizes).reshape(sizesOf(last)));
    result.set(b(memory).reshape(room));
  }

  void replaceWhole() {
    ExprBuilder b(builder, result.get().getLoc());
    auto readers = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    argument.setType(withSizes(argument.getType(), room));
    builder.setInsertionPointAfterValue(argument);
    Value old = filledPart(b(argument), before);
    for (OpOperand *reader : readers)
      reader->set(old);

    builder.setInsertionPoint(result.getOwner());
    Sizes none(room.size(), 0), rest = none;
    if (axis)
      rest[*axis] = room[*axis] - sizesOf(result.get())[*axis];
    result.set(expectations.unlessFailedBefore(result.getOwner(), b(result.get()).pad(none, rest),
                                               b(argument)));
  }

  OpOperand &result;
  BlockArgument argument;
  Sizes room, before;
  std::optional<int64_t> axis;
  const Expectations &expectations;
  OpBuilder builder;
};

/// The requirements may tie it to a dimension with a lower bound, such as the length of a mask.
int64_t findMostLength(func::FuncOp main, const Size &length) {
  int64_t most = length.max();
  for (RequirementAttr requirement : getRequirements(main)) {
    most = std::min(most, (length + requirement.getSize()).max());
    if (requirement.getIsEquality())
      most = std::min(most, (length - requirement.getSize()).max());
  }
  return most;
}

/// Needs: `ingot.expect` still there, in a module that holds all the variants.
/// Leaves: state of fixed sizes. A cache's own sizes are in `ingot.declared`, before and after.
struct KeepCachesPass final : impl::KeepCachesPassBase<KeepCachesPass> {
  static LogicalResult measure(func::FuncOp main, llvm::StringMap<Shape> &rooms) {
    for (unsigned number = 0; number < main.getNumResults(); ++number) {
      Port port = Port::ofResult(main, number);
      if (!port.has(attr::kept))
        continue;
      Shape own = sizesOf(port.type).max();
      auto axis = port.get(attr::cacheAxis);
      if (axis)
        own[axis.getInt()] = findMostLength(main, sizesOf(port.type)[axis.getInt()]);
      Shape &room = rooms.try_emplace(port.name(), own).first->second;
      if (axis && room.size() == own.size())
        room[axis.getInt()] = own[axis.getInt()] =
            std::max(room[axis.getInt()], own[axis.getInt()]);
      if (own != room)
        return mlir::emitError(main.getLoc())
               << "'" << port.name() << "' is state, so all variants must give it one shape, not "
               << formatShape(room) << " and " << formatShape(own);
    }
    return success();
  }

  static void rewrite(func::FuncOp main, const llvm::StringMap<Shape> &rooms) {
    eraseDeadOps(main.front());
    Expectations expectations(main);
    SignatureEditor signature(main);
    MLIRContext *context = main.getContext();
    SmallVector<StringRef> copied;
    for (auto [number, updated] : llvm::enumerate(getUpdatedArguments(main))) {
      Port port = Port::ofResult(main, number);
      if (!port.has(attr::kept))
        continue;
      BlockArgument argument = main.getArgument(*updated);
      Sizes before = getDeclaredSizes(Port::ofArgument(argument));
      bool isInPlace = KeptState(main.front().getTerminator()->getOpOperand(number), port, argument,
                                 rooms.at(port.name()), expectations)
                           .rewrite();
      if (!port.has(attr::cacheAxis))
        continue;
      signature.set(argument, attr::declared, SizesAttr::get(context, before));
      signature.setOnResult(number, attr::declared, SizesAttr::get(context, sizesOf(port.type)));
      if (isInPlace)
        signature.setOnResult(number, attr::grows, mlir::UnitAttr::get(context));
      else
        copied.push_back(port.name());
    }
    eraseDeadOps(main.front());
    if (!copied.empty())
      mlir::emitRemark(mlir::UnknownLoc::get(context))
          << "the graph does more than add to '" << copied[0]
          << "', so each run writes all of that cache, and it cannot be shortened";
  }

  void runOnOperation() override {
    llvm::StringMap<Shape> rooms;
    SmallVector<func::FuncOp> variants = listVariantFunctions(getOperation());
    if (llvm::any_of(variants, [&](func::FuncOp main) { return failed(measure(main, rooms)); }))
      return signalPassFailure();
    if (!rooms.empty())
      for (func::FuncOp main : variants)
        rewrite(main, rooms);
  }
};

} // namespace
} // namespace ingot
