// Decides where every value of a fused function lives.

#ifndef INGOT_PASSES_PLAN_MEMORYPLAN_H
#define INGOT_PASSES_PLAN_MEMORYPLAN_H

#include "ops/dialect/Ops.h"
#include "passes/plan/ArenaLayout.h"

#include <deque>

namespace ingot {

/// The memory of one whole value. Its views and, for a concat, its parts lie inside it.
struct Storage {
  Value value;
  Space space;
  /// As in `plan.buffer`.
  int64_t at = 0;
  /// The first and last steps that touch it.
  size_t first = SIZE_MAX, last = 0;
  /// The storage that a kernel turns into this one, in place.
  Storage *takenOver = nullptr;
  /// For a value or a list of a loop, the most bytes that it ever holds. `value` is then its first
  /// value or a row.
  std::optional<int64_t> room;

  int64_t mostBytes() const { return room ? *room : mostBytesOf(value.getType()); }
};

struct Address {
  Storage *storage = nullptr;
  int64_t offset = 0;
};

class MemoryPlan {
public:
  /// Reorders the function where state needs it. Fails if it has not been fused.
  static FailureOr<MemoryPlan> compute(func::FuncOp function, bool reuse);

  /// The kernels, the copies and the ops of control flow, in the order in which they stand.
  SmallVector<Operation *> steps;
  DenseMap<Value, Address> addresses;
  /// New values of state that could not overwrite the old at once, and are copied last.
  SmallVector<std::pair<Value, Storage *>> lateCopies;
  /// By loop: where its values lie, and then its lists.
  DenseMap<Operation *, SmallVector<Storage *>> rooms;
  llvm::MapVector<DeviceAttr, ArenaLayout> arenas;

private:
  Storage &addStorage(Value value, Space space, int64_t at = 0);
  LogicalResult placeResults(func::FuncOp function);
  LogicalResult placeInside(Value value, Address address);
  LogicalResult placeTheRest(func::FuncOp function);
  void placeLoop(RepeatOp repeat);
  void findLifetimes();
  void takeOverOperands();
  void layOutArenas(bool reuse);

  std::deque<Storage> storages;
};

} // namespace ingot

#endif
