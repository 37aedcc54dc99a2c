#ifndef INGOT_PASSES_FUSE_DESTINATIONS_H
#define INGOT_PASSES_FUSE_DESTINATIONS_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// The uses that need a value stored at an address of their choosing: the function's results, and
/// the parts of a concat that is assembled in place. So does a value of a loop that becomes another
/// of its values. One value may have many.
///
/// Building this rewrites the function so that each destination can be written directly:
///  - A reshape before a destination becomes that destination's own, and is only a change of type.
///  - Where the producer cannot store to all destinations (an argument, a copy, a library call) or
///    belongs to the other call, they all read one identity op instead, which becomes one kernel.
///    Very many destinations get several of those.
///  - `ingot.in_memory` becomes a reshape that no kernel absorbs.
///  - All forward ops come before all backward ops.
class Destinations {
public:
  /// Of one value in one kernel. LLVM takes quadratic time in a kernel's stores.
  static constexpr size_t mostStores = 32;

  explicit Destinations(func::FuncOp function);

  bool contains(OpOperand &use) const { return uses.contains(&use); }
  /// Whether other readers may share the destination's memory. An output may not serve the
  /// backward call, because the caller is free to change it in between.
  bool isReadable(OpOperand &use) const { return !callerOwned.contains(&use); }
  /// Whether `op` only describes addresses and stays outside all kernels.
  bool isBookkeeping(Operation *op) const { return bookkeeping.contains(op); }
  bool isForward(Operation *op) const { return forward.contains(op); }

private:
  void add(OpOperand &use, bool isForwardUse, bool isCallerOwned);
  bool isReadable(Value value) const;
  bool assemblesInPlace(Operation *op) const;
  void insertIdentities(Value value);

  DenseSet<OpOperand *> uses, callerOwned, forwardUses;
  DenseSet<Operation *> bookkeeping, forward;
};

} // namespace ingot

#endif
