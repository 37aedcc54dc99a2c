// Fusion walks the graph backward. An op may only join the kernel of its earliest reader, or a
// kernel that runs before all its readers, so the kernels stay in a valid order by construction.

#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/Decisions.h"
#include "passes/analysis/Fusability.h"
#include "passes/analysis/ReducedAxis.h"
#include "passes/fuse/Destinations.h"
#include "passes/fuse/Passes.h"

#include "mlir/IR/IRMapping.h"

#include <deque>

namespace ingot {

#define GEN_PASS_DEF_FUSEPASS
#include "passes/fuse/Passes.h.inc"

namespace {

/// Bounds the code of one kernel, and the streams of memory that it keeps open.
constexpr size_t maxComputingOps = 48, maxOps = 256;

/// Each reshape of a rearranged index multiplies the size of its expression.
constexpr unsigned maxNestedReshapes = 4;

/// At which positions a kernel evaluates one of its ops.
struct Access {
  /// The use whose index map was the last to change the position; null if it is the kernel's own.
  OpOperand *through = nullptr;
  bool repeats = false;
  /// Set if the op has one element for all of the kernel's own positions along this axis.
  std::optional<ReducedAxis> axis;

  bool operator==(const Access &) const = default;
};

/// On a CPU the lanes run along the axis, and threads share the others.
bool suitsDevice(ReducedAxis axis, Operation *op) {
  constexpr int64_t shortest = 32, longest = 1 << 18;
  return getDevice(op).isGpu() ||
         (axis.stride == 1 && axis.length.max() >= shortest && axis.length.typical() <= longest);
}

/// Whether `op` lies between an attention's products, or is the first of them.
bool isInsideAttention(Operation *op, const Access &access) {
  return access.through && getSchedule(access.through->getOwner()) == Schedule::AttentionValues &&
         access.through->getOperandNumber() == 0 &&
         (!op->hasTrait<IsReduction>() || isa<RowSoftmaxOp>(op) ||
          getSchedule(op) == Schedule::AttentionScores);
}

/// The ops of one future kernel.
struct Group {
  /// The last op; the kernel takes its place.
  Operation *root;
  size_t time;
  bool isForward;
  /// Latest first.
  SmallVector<Operation *> ops;
  size_t computingOps = 0;
  bool hasReduction = false;
  /// The contraction whose sums the kernel turns into codes, which may not have joined it yet.
  Operation *rounded = nullptr;
  /// Set if the kernel is a norm. It may then hold any number of reductions along this axis.
  std::optional<ReducedAxis> axis;
};

class Grouping {
public:
  Grouping(func::FuncOp function, bool merge)
      : destinations(function), merge(merge), nesting(findNestingByPlace(function.front())) {
    auto ops = llvm::to_vector(llvm::make_pointer_range(function.front()));
    for (auto [time, op] : llvm::enumerate(ops))
      times[op] = time;
    for (Operation *op : llvm::drop_begin(llvm::reverse(ops)))
      visit(op);
  }

  void outline() {
    for (Group &group : groups)
      outline(group);
    for (Operation *op : spent)
      op->erase();
  }

private:
  struct Member {
    Group *group = nullptr;
    Access access;
    /// Those on the way from the kernel's position to this op's operands.
    unsigned reshapes = 0;
  };

  Group *groupOf(Operation *op) const { return members.lookup(op).group; }
  size_t timeOf(Operation *op) const {
    Group *group = groupOf(op);
    return group ? group->time : times.at(op);
  }

  /// Whether the reader is in a kernel that could compute the operand instead of loading it.
  bool takesProducer(OpOperand &use) const {
    Operation *reader = use.getOwner();
    return groupOf(reader) && isFusable(reader) && isa<Fusable>(reader);
  }

  Access accessOf(OpOperand &use) const {
    Access reader = members.at(use.getOwner()).access;
    Reads reads = cast<Fusable>(use.getOwner()).getReads(use.getOperandNumber());
    // An attention's kernel reads its operands once, into scratch memory.
    if (reads == Reads::SamePosition || isa<RowSoftmaxOp>(use.getOwner()))
      return reader;
    if (isAttention(getSchedule(use.getOwner())))
      return {&use};
    // The axis stays in registers or in the cache, so a kernel can reduce it and then use it again.
    if (!reader.through) {
      if (std::optional<ReducedAxis> stretched = findStretchedAxis(use.getOwner());
          stretched && !reader.axis && suitsDevice(*stretched, use.getOwner()))
        return {.axis = stretched};
      if (reader.axis && reader.axis == findReducedAxis(use.getOwner()))
        return {};
    }
    return {&use, reader.repeats || reader.axis || reads == Reads::Repeatedly};
  }

  /// How `group` would evaluate `op`; none if it needs it in memory.
  std::optional<Access> accessIn(Group *group, Operation *op) const {
    std::optional<Access> access;
    for (OpOperand &use : op->getUses()) {
      if (groupOf(use.getOwner()) != group)
        continue;
      if (!takesProducer(use))
        return std::nullopt;
      access = !access || access == accessOf(use) ? accessOf(use) : Access{&use, true};
    }
    return access;
  }

  unsigned reshapesAbove(const Group *group, Operation *op) const {
    unsigned most = 0;
    for (Operation *user : op->getUsers())
      if (Member reader = members.lookup(user); reader.group == group)
        most = std::max(most, reader.reshapes);
    return most;
  }

  void join(Group &group, Operation *op, Access access) {
    unsigned reshapes = reshapesAbove(&group, op) + (isa<ReshapeOp>(op) && access.through);
    members[op] = {&group, access, op->hasTrait<IsContraction>() ? 0 : reshapes};
    group.ops.push_back(op);
    group.computingOps += !op->hasTrait<IsFree>();
    group.hasReduction |= op->hasTrait<IsReduction>();
    if (access.axis && op->hasTrait<IsReduction>()) {
      group.axis = access.axis;
      setTiling(op, Schedule::Norm);
    }
  }

  bool hasRoomFor(const Group &group, Operation *op, const Access &access = {}) const {
    bool suitsLoops = access.axis ? (!group.hasReduction || group.axis == access.axis) &&
                                        followsReduction(op, *access.axis)
                                  : !(group.hasReduction && op->hasTrait<IsReduction>());
    if (nesting.lookup(op) != nesting.lookup(group.root))
      return false;
    if (isInsideAttention(op, access))
      return merge && group.ops.size() < maxOps / 2;
    // Each pass along the axis would compute it again.
    if (group.axis && isEpilogue(op))
      return false;
    return merge && group.computingOps < maxComputingOps && group.ops.size() < maxOps / 2 &&
           group.isForward == destinations.isForward(op) && suitsLoops;
  }

  void copyIntoReaders(Operation *op) {
    llvm::MapVector<Group *, SmallVector<OpOperand *>> readers;
    for (OpOperand &use : op->getUses())
      if (takesProducer(use))
        readers[groupOf(use.getOwner())].push_back(&use);
    for (auto &[group, uses] : readers) {
      if ((group->ops.size() >= maxOps && op->getNumOperands() > 0) ||
          (isa<ReshapeOp>(op) && reshapesAbove(group, op) >= maxNestedReshapes))
        continue;
      Operation *copy = OpBuilder(op).clone(*op);
      for (OpOperand *use : uses)
        use->set(copy->getResult(0));
      join(*group, copy, accessIn(group, copy).value_or(Access()));
    }
  }

  /// Whether `op` is a view that is just an address in its operand.
  bool isAlias(Operation *op) const {
    auto slice = dyn_cast<SliceOp>(op);
    return (isa<ReshapeOp>(op) || (slice && slice.getContiguousOffset())) &&
           llvm::none_of(op->getUses(), [&](OpOperand &use) { return destinations.contains(use); });
  }

  /// The steps of a sequence stay addresses, so that the kernels which read them are one function.
  bool isOneOfManyParts(Operation *op) const {
    constexpr unsigned manyParts = 8;
    auto isSlice = [](Operation *user) { return isa<SliceOp>(user); };
    return isSlice(op) && isAlias(op) &&
           llvm::hasNItemsOrMore(op->getOperand(0).user_begin(), op->getOperand(0).user_end(),
                                 manyParts, isSlice);
  }

  /// Whether `op` is a tiled product whose reader's kernel only takes its rows in another order.
  bool storesMovedRows(Operation *op) const {
    if (!llvm::is_contained({Schedule::Matmul, Schedule::Strassen, Schedule::AttentionValues},
                            getSchedule(op)))
      return false;
    SmallVector<Operation *> views = findRowMoves(op);
    if (views.empty())
      return false;
    Member last = members.lookup(views.back());
    return last.group && last.access == Access() &&
           llvm::all_of(views, [&](Operation *view) { return groupOf(view) == last.group; });
  }

  bool joinReader(Operation *op, Operation *reader) {
    Group *group = groupOf(reader);
    // A view has been copied into every kernel that can take it.
    if (!group || op->hasTrait<IsFree>())
      return false;
    std::optional<Access> access = storesMovedRows(op) ? Access() : accessIn(group, op);
    if (!access || access->repeats || !hasRoomFor(*group, op, *access))
      return false;
    // A stored value must be computed at every position, and a contraction drives the loops.
    bool isStored =
        llvm::any_of(op->getUsers(), [&](Operation *user) { return groupOf(user) != group; });
    if (*access != Access() &&
        (isStored || (op->hasTrait<IsContraction>() && !isInsideAttention(op, *access))))
      return false;
    // Of two products that meet, one must be stored, and its codes are smaller than its sums.
    if (Operation *source = isa<NearestOp>(op) ? findEpilogueSource(op) : nullptr) {
      if (group->hasReduction || (group->rounded && group->rounded != source))
        return false;
      group->rounded = source;
    }
    join(*group, op, *access);
    return true;
  }

  /// Joins a kernel that reads one of the same operands in step, so that it is loaded once.
  bool joinSibling(Operation *op, size_t deadline) {
    constexpr size_t maxCandidates = 256;
    auto isStore = [&](OpOperand &use) { return destinations.contains(use); };
    if (llvm::hasNItemsOrMore(op->use_begin(), op->use_end(), Destinations::mostStores, isStore))
      return false;
    auto fusable = dyn_cast<Fusable>(op);
    for (OpOperand &operand : op->getOpOperands()) {
      if (!fusable || fusable.getReads(operand.getOperandNumber()) != Reads::SamePosition)
        continue;
      // Sharing these saves no load, and could part `op` from the product whose epilogue it is.
      if (llvm::isa_and_nonnull<ConstantOp, BroadcastOp>(operand.get().getDefiningOp()))
        continue;
      for (auto [count, use] : llvm::enumerate(operand.get().getUses())) {
        if (count == maxCandidates)
          break;
        Group *group = groupOf(use.getOwner());
        if (takesProducer(use) && group->time < deadline && hasRoomFor(*group, op) &&
            accessOf(use) == Access()) {
          join(*group, op, Access());
          return true;
        }
      }
    }
    return false;
  }

  void visit(Operation *op) {
    if (destinations.isBookkeeping(op) || op->hasTrait<IsControl>() ||
        isa<CopyOp, AllReduceOp, KernelOp>(op))
      return;
    if (op->hasTrait<IsFree>() && !isOneOfManyParts(op))
      copyIntoReaders(op);
    if (op->use_empty()) {
      spent.push_back(op);
      op->dropAllReferences();
      return;
    }
    if (isAlias(op))
      return;

    auto users = op->getUsers();
    Operation *first = *std::min_element(users.begin(), users.end(),
                                         [&](auto *a, auto *b) { return timeOf(a) < timeOf(b); });
    if (isFusable(op) && (joinReader(op, first) || joinSibling(op, timeOf(first))))
      return;
    join(groups.emplace_back(Group{op, times.at(op), destinations.isForward(op)}), op, Access());
  }

  /// Splits the outside uses of `value` into sets that can share one stored copy.
  void addResults(Value value, const Group &group, SmallVector<SmallVector<OpOperand *>> &results) {
    SmallVector<OpOperand *> readers, stores;
    for (OpOperand &use : value.getUses())
      if (groupOf(use.getOwner()) != &group)
        (destinations.contains(use) ? stores : readers).push_back(&use);
    // Use lists have no stable order.
    llvm::sort(stores, [](OpOperand *a, OpOperand *b) {
      return a->getOwner() == b->getOwner() ? a->getOperandNumber() < b->getOperandNumber()
                                            : a->getOwner()->isBeforeInBlock(b->getOwner());
    });
    for (OpOperand *store : stores) {
      results.push_back({store});
      if (destinations.isReadable(*store))
        results.back().append(std::exchange(readers, {}));
    }
    if (!readers.empty())
      results.push_back(readers);
  }

  void outline(Group &group) {
    llvm::SetVector<Value> inputs;
    SmallVector<SmallVector<OpOperand *>> results;
    SmallVector<Location> locations;
    for (Operation *op : llvm::reverse(group.ops)) {
      for (Value operand : op->getOperands())
        if (groupOf(operand.getDefiningOp()) != &group)
          inputs.insert(operand);
      addResults(op->getResult(0), group, results);
      if (!op->hasTrait<IsFree>() || op == group.root)
        locations.push_back(op->getLoc());
    }
    auto stored = llvm::map_to_vector(results, [](auto &uses) { return uses[0]->get(); });

    OpBuilder b(group.root);
    Location loc = b.getFusedLoc(locations);
    auto kernel = KernelOp::create(b, loc, ValueRange(stored).getTypes(), inputs.getArrayRef());
    if (DeviceAttr device = attr::device.get(group.root))
      attr::device.set(kernel, device);
    Block *body = b.createBlock(&kernel.getRegion());
    mlir::IRMapping inside;
    for (Value input : inputs)
      inside.map(input, body->addArgument(input.getType(), loc));
    for (Operation *op : llvm::reverse(group.ops))
      attr::device.remove(b.clone(*op, inside));
    YieldOp::create(b, loc, llvm::map_to_vector(stored, [&](Value v) { return inside.lookup(v); }));

    for (auto [uses, result] : llvm::zip(results, kernel.getResults()))
      for (OpOperand *use : uses)
        use->set(result);
    for (Operation *op : group.ops) {
      spent.push_back(op);
      op->dropAllReferences();
    }
  }

  Destinations destinations;
  bool merge;
  Nesting nesting;
  DenseMap<Operation *, size_t> times;
  DenseMap<Operation *, Member> members;
  std::deque<Group> groups;
  /// Replaced ops are erased last, so that no new op takes an address that the tables still hold.
  SmallVector<Operation *> spent;
};

/// Needs: no composite op, and every op placed.
/// Leaves: kernels, copies, and the reshapes, slices and concats that are only addresses. Each
/// destination has a value of its own.
struct FusePass final : impl::FusePassBase<FusePass> {
  using Base::Base;

  void runOnOperation() override {
    if (getOperation().getName() == prepareName)
      return;
    // From here on, where an op stands says which loop it is in.
    if (Block &body = getOperation().front(); hasControlFlow(body))
      orderByDependence(body);
    for (InsideOp inside : llvm::to_vector(getOperation().getOps<InsideOp>())) {
      inside.replaceAllUsesWith(inside.getInput());
      inside.erase();
    }
    Grouping(getOperation(), merge).outline();
  }
};

} // namespace
} // namespace ingot
