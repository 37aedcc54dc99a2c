#include "passes/plan/MemoryPlan.h"

#include "ops/base/SizeBounds.h"
#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/Signature.h"
#include "passes/analysis/ForwardFirst.h"

namespace ingot {
namespace {

bool isStep(Operation *op) {
  return isa<KernelOp, CopyOp, AllReduceOp, MeasureOp, LoopOp, RepeatOp>(op);
}

/// Whether every path from `value` to a kernel's results keeps each element's position.
bool isReadInStep(Value value) {
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      if (isa<YieldOp>(use.getOwner()))
        continue;
      auto reader = dyn_cast<Fusable>(use.getOwner());
      if (!reader || reader.getReads(use.getOperandNumber()) != Reads::SamePosition)
        return false;
      reached.insert(reader->getResult(0));
    }
  }
  return true;
}

/// Whether `result` can be written over the operand of `use`, as far as that use goes.
bool canOverwrite(OpOperand &use, Value result) {
  if (isa<AllReduceOp>(use.getOwner()))
    return true;
  auto kernel = dyn_cast<KernelOp>(use.getOwner());
  return kernel && bytesOf(use.get().getType()) == bytesOf(result.getType()) &&
         byteSizeOf(dtypeOf(use.get())) == byteSizeOf(dtypeOf(result)) &&
         isReadInStep(kernel.getBody()->getArgument(use.getOperandNumber()));
}

/// The uses by steps of `value` and of its views.
void collectReads(Value value, SmallVectorImpl<OpOperand *> &reads) {
  for (OpOperand &use : value.getUses()) {
    if (isStep(use.getOwner()))
      reads.push_back(&use);
    else if (isa<ReshapeOp, SliceOp>(use.getOwner()))
      collectReads(use.getOwner()->getResult(0), reads);
  }
}

/// The operand that `step` updates in its own memory; null if it is no such step.
Value findUpdatedTable(Operation *step) {
  auto kernel = llvm::dyn_cast_if_present<KernelOp>(step);
  return kernel && isa<UpdateOp>(kernel.getBody()->front()) ? kernel.getOperand(0) : Value();
}

/// Moves `reader`, and what it needs, before `writer`, unless it needs `writer` itself.
void runFirst(Operation *reader, Operation *writer) {
  llvm::SetVector<Operation *> needed;
  needed.insert(reader);
  for (size_t i = 0; i < needed.size(); ++i)
    for (Value operand : needed[i]->getOperands())
      if (Operation *op = operand.getDefiningOp(); op && !op->isBeforeInBlock(writer))
        needed.insert(op);
  if (needed.contains(writer))
    return;
  SmallVector<Operation *> ordered = needed.takeVector();
  llvm::sort(ordered, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : ordered)
    op->moveBefore(writer);
}

struct StateUpdate {
  Value newValue;
  SmallVector<OpOperand *> oldReads;
  /// Whether the run may stop halfway, and must then leave the old value.
  bool mayStop = false;

  Operation *writer() const { return newValue.getDefiningOp(); }

  /// Whether the new value can go straight over the old.
  bool isSafe() const {
    return writer() && isStep(writer()) && (!mayStop || findUpdatedTable(writer())) &&
           llvm::all_of(oldReads, [&](OpOperand *read) {
             return read->getOwner() == writer()
                        ? findUpdatedTable(writer()) || canOverwrite(*read, newValue)
                        : read->getOwner()->isBeforeInBlock(writer());
           });
  }
};

/// Finds the updates by result number, and runs the old values' other readers first.
DenseMap<unsigned, StateUpdate> orderStateUpdates(func::FuncOp function) {
  DenseMap<unsigned, StateUpdate> updates;
  DenseSet<Operation *> forward = findForwardOps(function);
  for (auto [result, argument] : llvm::enumerate(getUpdatedArguments(function))) {
    if (!argument)
      continue;
    StateUpdate &update = updates[result];
    update.newValue = skipReshapes(function.front().getTerminator()->getOperand(result));
    collectReads(function.getArgument(*argument), update.oldReads);
    update.mayStop = hasControlFlow(function.front());
    Operation *writer = update.mayStop ? nullptr : update.writer();
    for (OpOperand *read : update.oldReads)
      if (writer && writer->isBeforeInBlock(read->getOwner()) &&
          forward.contains(writer) == forward.contains(read->getOwner()))
        runFirst(read->getOwner(), writer);
  }
  return updates;
}

LogicalResult reportUnfused(Location loc) {
  return mlir::emitError(loc, "cannot be planned before ingot-fuse has run");
}

} // namespace

FailureOr<MemoryPlan> MemoryPlan::compute(func::FuncOp function, bool reuse) {
  // A view that both calls read may have become a kernel for the backward call alone.
  runForwardFirst(function, findForwardOps(function));
  MemoryPlan plan;
  if (failed(plan.placeResults(function)) || failed(plan.placeTheRest(function)))
    return failure();
  // Then no sum of sizes can overflow.
  uint64_t bytes = 0;
  for (const Storage &storage : plan.storages) {
    if (storage.mostBytes() > maxTensorBytes)
      return mlir::emitError(storage.value.getLoc())
             << formatType(storage.value.getType()) << " is too large: the limit is "
             << (maxTensorBytes >> 40) << " TiB";
    bytes = llvm::SaturatingAdd<uint64_t>(bytes, storage.mostBytes());
  }
  if (!llvm::isUInt<60>(bytes))
    return mlir::emitError(function.getLoc(), "the graph's tensors are too large to address");
  plan.findLifetimes();
  if (reuse)
    plan.takeOverOperands();
  plan.layOutArenas(reuse);
  return plan;
}

Storage &MemoryPlan::addStorage(Value value, Space space, int64_t at) {
  return storages.emplace_back(Storage{value, space, at});
}

/// Gives `value` its address, and passes that on to the values that it is assembled from.
LogicalResult MemoryPlan::placeInside(Value value, Address address) {
  Operation *producer = value.getDefiningOp();
  if (!producer || isa<SliceOp>(producer) || !addresses.try_emplace(value, address).second)
    return reportUnfused(value.getLoc());
  if (!isa<ReshapeOp, ConcatOp>(producer))
    return success();
  for (Value part : producer->getOperands()) {
    if (failed(placeInside(part, address)))
      return failure();
    address.offset += mostBytesOf(part.getType());
  }
  return success();
}

LogicalResult MemoryPlan::placeResults(func::FuncOp function) {
  DenseMap<unsigned, StateUpdate> updates = orderStateUpdates(function);
  for (auto [number, argument] : llvm::enumerate(getUpdatedArguments(function))) {
    auto at = static_cast<int64_t>(number);
    Value result = function.front().getTerminator()->getOperand(number);
    Storage &output = addStorage(result, Space::Output, at);
    if (argument) {
      Value old = function.getArgument(*argument);
      addresses[old] = {&addStorage(old, Space::Previous, at)};
    }
    if (argument && !updates[number].isSafe())
      lateCopies.emplace_back(result, &output);
    else if (failed(placeInside(result, {&output})))
      return failure();
    // Each update of a chain is another value in the same memory.
    for (Value table = findUpdatedTable(skipReshapes(result).getDefiningOp()); table;
         table = findUpdatedTable(table.getDefiningOp()))
      if (table = skipReshapes(table); table.getDefiningOp())
        addresses[table] = {&addStorage(table, Space::Output, at)};
  }
  return success();
}

LogicalResult MemoryPlan::placeTheRest(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    Space space = Port::ofArgument(argument).role() == Role::Weight ? Space::Weights : Space::Input;
    if (!addresses.contains(argument))
      addresses[argument] = {&addStorage(argument, space, argument.getArgNumber())};
  }
  // Outer concats come later, and must choose before the inner ones that are their parts.
  for (Operation &op : llvm::reverse(function.front())) {
    auto concat = dyn_cast<ConcatOp>(op);
    if (concat && !concat.isContiguous())
      return reportUnfused(op.getLoc());
    if (concat && !addresses.contains(concat) &&
        failed(placeInside(concat, {&addStorage(concat, Space::Arena)})))
      return failure();
  }
  llvm::for_each(function.getOps<RepeatOp>(), [&](RepeatOp repeat) { placeLoop(repeat); });
  for (Operation &op : function.front().without_terminator()) {
    if (isStep(&op))
      steps.push_back(&op);
    if (isa<MeasureOp>(op))
      continue;
    for (Value result : op.getResults()) {
      if (addresses.contains(result))
        continue;
      auto slice = dyn_cast<SliceOp>(op);
      std::optional<int64_t> start = slice ? slice.getContiguousOffset() : 0;
      if (!isStep(&op) && (!isa<ReshapeOp, SliceOp>(op) || !start))
        return reportUnfused(op.getLoc());
      Address address =
          isStep(&op) ? Address{&addStorage(result, Space::Arena)} : addresses.at(op.getOperand(0));
      address.offset += start.value_or(0) * byteSizeOf(dtypeOf(result));
      addresses[result] = address;
    }
  }
  return success();
}

void MemoryPlan::placeLoop(RepeatOp repeat) {
  LoopOp loop = repeat.getLoop();
  addresses[repeat] = addresses[loop] = {&addStorage(loop, Space::Arena)};
  SmallVector<Storage *> &own = rooms[loop];
  for (auto [first, next] : llvm::zip(loop.getInitial(), repeat.getNext())) {
    own.push_back(&addStorage(first, Space::Arena));
    own.back()->room = std::max(mostBytesOf(first.getType()), mostBytesOf(next.getType()));
  }
  for (Value row : repeat.getRows()) {
    own.push_back(&addStorage(row, Space::Arena));
    own.back()->room = saturatingMultiply(mostBytesOf(row.getType()), loop.getLimitAttr().getInt());
  }
  for (Operation *end : {loop.getOperation(), repeat.getOperation()})
    for (auto carried : llvm::make_filter_range(end->getUsers(), llvm::IsaPred<CarriedOp>)) {
      Storage *storage = own[cast<CarriedOp>(carried).getNumber()];
      storage->room = std::max(*storage->room, mostBytesOf(carried->getResult(0).getType()));
      addresses[carried->getResult(0)] = {storage};
    }
}

void MemoryPlan::findLifetimes() {
  // Each open loop with the step at which it began, and the older storages that its body touches.
  SmallVector<std::pair<size_t, SmallVector<Storage *>>> loops;
  auto keep = [&](Storage *storage, size_t step) {
    storage->first = std::min(storage->first, step);
    storage->last = std::max(storage->last, step);
    for (auto &[begin, older] : loops)
      if (storage->first <= begin)
        older.push_back(storage);
  };
  auto touch = [&](ValueRange values, size_t step) {
    for (Value value : values)
      keep(addresses.at(value).storage, step);
  };
  for (auto [time, step] : llvm::enumerate(steps)) {
    touch(step->getOperands(), time);
    if (!isa<MeasureOp>(step))
      touch(step->getResults(), time);
    if (auto loop = dyn_cast<LoopOp>(step)) {
      loops.emplace_back().first = time;
      touch(loop.getCount(), time);
      for (Storage *room : rooms[loop])
        keep(room, time);
    } else if (isa<RepeatOp>(step)) {
      // The next step reads them again.
      for (Storage *older : loops.pop_back_val().second)
        older->last = time;
    }
  }
  for (auto [value, output] : lateCopies)
    touch(value, steps.size());
}

/// A result takes over an operand's storage if this kernel is the last to touch that storage
/// under any name, and reads each element only where it writes. Equal shapes, or equal
/// bounds, prove nothing.
void MemoryPlan::takeOverOperands() {
  for (auto [time, step] : llvm::enumerate(steps)) {
    if (step->hasTrait<IsControl>())
      continue;
    llvm::MapVector<Storage *, SmallVector<OpOperand *, 1>> dying;
    for (OpOperand &use : step->getOpOperands())
      if (Storage *old = addresses.at(use.get()).storage;
          old->space == Space::Arena && !old->room && old->last == time)
        dying[old].push_back(&use);

    for (Value result : step->getResults()) {
      Storage *storage = addresses.at(result).storage;
      if (storage->space != Space::Arena || storage->value != result)
        continue;
      auto *free = llvm::find_if(dying, [&](auto &candidate) {
        return bytesOf(candidate.first->value.getType()) == bytesOf(result.getType()) &&
               llvm::all_of(candidate.second,
                            [&](OpOperand *use) { return canOverwrite(*use, result); });
      });
      if (free == dying.end())
        continue;
      storage->takenOver = free->first;
      dying.erase(free);
    }
  }
}

void MemoryPlan::layOutArenas(bool reuse) {
  SmallVector<Storage *> inArenas;
  for (Storage &storage : storages)
    if (storage.space == Space::Arena)
      inArenas.push_back(&storage);
  llvm::stable_sort(inArenas, [](Storage *a, Storage *b) { return a->first < b->first; });

  // A chain of in-place updates is one block.
  llvm::MapVector<DeviceAttr, std::vector<ArenaBlock>> blocks;
  DenseMap<Storage *, size_t> blockOf;
  for (Storage *storage : inArenas) {
    std::vector<ArenaBlock> &onDevice = blocks[getDevice(storage->value)];
    size_t block = storage->takenOver ? blockOf.at(storage->takenOver) : onDevice.size();
    if (!storage->takenOver)
      onDevice.push_back({0, storage->first, 0});
    onDevice[block].bytes = std::max(onDevice[block].bytes, storage->mostBytes());
    onDevice[block].last = storage->last;
    blockOf[storage] = block;
  }
  for (auto &[device, onDevice] : blocks)
    arenas[device] = layOutArena(onDevice, reuse);
  for (Storage *storage : inArenas)
    storage->at = arenas[getDevice(storage->value)].offsets[blockOf.at(storage)];
}

} // namespace ingot
