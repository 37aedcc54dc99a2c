// Replays the plan on a model of memory that records, for every byte, which buffer last wrote it.
// It trusts no lifetime, no tie and no wait, and shares no code with the planner.
//
// A buffer whose sizes vary counts as large as any run can make it. A run uses the start of that,
// so what is apart here is apart in every run. A loop's body is replayed twice, and afterwards only
// that counts which holds after no step too.

#include "ops/base/SizeBounds.h"
#include "ops/dialect/ControlFlow.h"
#include "passes/plan/Passes.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

namespace ingot {

#define GEN_PASS_DEF_VERIFYPLANPASS
#include "passes/plan/Passes.h.inc"

namespace {

/// One arena or one output.
class Memory {
public:
  void write(int64_t begin, int64_t end, Operation *owner) {
    if (begin == end)
      return;
    Operation *after = ownerAt(end);
    runs.erase(runs.lower_bound(begin), runs.upper_bound(end));
    runs[begin] = owner;
    runs[end] = after;
  }

  /// The owners of the bytes in a range; null for bytes that nothing has written.
  SmallVector<Operation *> owners(int64_t begin, int64_t end) const {
    SmallVector<Operation *> found;
    if (begin == end)
      return found;
    found.push_back(ownerAt(begin));
    for (auto run = runs.upper_bound(begin); run != runs.end() && run->first < end; ++run)
      found.push_back(run->second);
    return found;
  }

  /// Forgets the owner of each byte that has another in `other`.
  void keepCommon(const Memory &other) {
    std::map<int64_t, Operation *> common;
    for (const auto &[begin, owner] :
         llvm::concat<const std::pair<const int64_t, Operation *>>(std::as_const(runs), other.runs))
      common[begin] = ownerAt(begin) == other.ownerAt(begin) ? ownerAt(begin) : nullptr;
    runs = std::move(common);
  }

private:
  Operation *ownerAt(int64_t byte) const {
    auto next = runs.upper_bound(byte);
    return next == runs.begin() ? nullptr : std::prev(next)->second;
  }

  /// Each run lasts until the next begins.
  std::map<int64_t, Operation *> runs;
};

struct Range {
  plan::BufferOp root;
  /// Null for inputs and weights, which nothing may write.
  Memory *memory;
  int64_t begin, end;

  bool overlaps(const Range &other) const {
    return memory && memory == other.memory &&
           std::max(begin, other.begin) < std::min(end, other.end);
  }
};

/// Whether the kernel uses each element of its argument only for the results' elements at the
/// same position.
bool staysInPosition(BlockArgument argument) {
  DenseSet<Value> derived{argument};
  for (Operation &op : argument.getOwner()->without_terminator()) {
    if (llvm::none_of(op.getOperands(), [&](Value value) { return derived.contains(value); }))
      continue;
    auto lookup = dyn_cast<LookupOp>(op);
    if (lookup ? derived.contains(lookup.getTable())
               : !op.hasTrait<IsElementwise>() && !isa<ReshapeOp, WidenOp>(op))
      return false;
    derived.insert(op.getResult(0));
  }
  return true;
}

bool isUpdatedInPlace(BlockArgument argument) {
  return argument.hasOneUse() && isa<UpdateOp>(*argument.user_begin()) &&
         argument.use_begin()->getOperandNumber() == 0;
}

class Verifier {
public:
  Verifier(ModuleOp module, func::FuncOp main)
      : symbols(module), main(main), outputs(main.getNumResults()) {}

  LogicalResult verify(func::FuncOp function) {
    for (plan::ArenaOp arena : function.getOps<plan::ArenaOp>())
      arenas[arena.getDevice().str()].bytes = arena.getBytesAttr().getInt();
    for (plan::BufferOp buffer : function.getOps<plan::BufferOp>())
      if (failed(declare(buffer)))
        return failure();
    for (const Dimension &dimension : plan::listMeasuredDimensions(function))
      unmeasured.insert(dimension.name);
    FailureOr<Operation *> end = replayFrom(&function.front().front());
    if (succeeded(end) && isa<plan::RepeatOp>(*end))
      return reject(*end) << "a repeat has no loop";
    return failed(end) ? failure() : checkOutputs(function);
  }

private:
  struct Arena {
    Memory memory;
    int64_t bytes = 0;
  };
  struct Work {
    std::vector<Range> reads, writes;
  };

  static mlir::InFlightDiagnostic reject(Operation *op) {
    return mlir::emitError(op->getLoc()) << "unsafe memory plan: ";
  }

  static bool isResult(plan::BufferOp buffer) {
    return buffer.getSpace() == Space::Output || buffer.getSpace() == Space::Previous;
  }

  Port portOf(plan::BufferOp buffer) {
    return isResult(buffer) ? Port::ofResult(main, buffer.getAt())
                            : Port::ofArgument(main, buffer.getAt());
  }

  LogicalResult declare(plan::BufferOp buffer) {
    int64_t bytes = mostBytesOf(buffer.getType()), at = buffer.getAtAttr().getInt();
    if (buffer.getSpace() == Space::Arena) {
      if (at < 0 || at > arenas[buffer.getDevice().str()].bytes - bytes)
        return reject(buffer) << "a buffer lies outside the arena of " << buffer.getDevice().str();
      if (at % byteSizeOf(dtypeOf(buffer.getType())) != 0)
        return reject(buffer) << "a buffer is misaligned";
      return success();
    }
    if (buffer.getAt() >= (isResult(buffer) ? main.getNumResults() : main.getNumArguments()))
      return reject(buffer) << "@main has no " << stringifyEnum(buffer.getSpace()) << " " << at;
    Port port = portOf(buffer);
    if (bytesOf(buffer.getType()) != bytesOf(port.type) || port.device() != buffer.getDevice())
      return reject(buffer) << "a buffer differs from '" << port.name() << "' in size or device";
    if (buffer.getSpace() == Space::Previous) {
      if (!port.has(attr::updates))
        return reject(buffer) << "'" << port.name() << "' is not state, and has no previous value";
      outputs[at].write(0, bytes, buffer);
    }
    return success();
  }

  Range rangeOf(Value buffer) {
    auto [root, offset, bytes] = plan::getExtent(buffer);
    Memory *memory = isResult(root) ? &outputs[root.getAt()] : nullptr;
    if (root.getSpace() == Space::Arena) {
      memory = &arenas[root.getDevice().str()].memory;
      offset += root.getAtAttr().getInt();
    }
    return {root, memory, offset, offset + bytes};
  }

  LogicalResult checkOrder(Operation *step, ValueRange reads, ValueRange writes) {
    DeviceAttr host, worker;
    for (Value buffer : llvm::reverse(step->getOperands()))
      if (DeviceAttr device = rangeOf(buffer).root.getDevice(); device.isGpu())
        worker = device;
    if (isa<plan::AllReduceOp>(step))
      worker = DeviceAttr::get(step->getContext(), DeviceKind::Network, 0);
    if (isa<plan::LoopOp, plan::RepeatOp>(step))
      return checkOrder(step, host, step->getOperands().take_front(2), step->getOperand(2));
    if (auto append = dyn_cast<plan::AppendOp>(step))
      return success(succeeded(checkOrder(step, host, append.getCounter(), {})) &&
                     succeeded(checkOrder(step, worker, append.getRow(), append.getList())));
    if (auto copy = dyn_cast<plan::CopyOp>(step); copy && copy.getAtOnce())
      return success(succeeded(checkOrder(step, host, reads, {})) &&
                     succeeded(checkOrder(step, worker, {}, writes)));
    return checkOrder(step, isa<plan::MeasureOp>(step) ? host : worker, reads, writes);
  }

  /// The replay goes in the plan's order. A GPU may lag behind that, so nothing else may touch what
  /// it has yet to write, or write what it has yet to read. The host is no `worker`.
  LogicalResult checkOrder(Operation *step, DeviceAttr worker, ValueRange reads,
                           ValueRange writes) {
    for (Value buffer : llvm::concat<Value>(reads, writes))
      if (DeviceAttr device = rangeOf(buffer).root.getDevice(); device.isGpu() && !worker)
        return reject(step) << "the host cannot reach the memory of " << device.str();
    auto touches = [&](ValueRange buffers, ArrayRef<Range> ranges) {
      return llvm::any_of(buffers, [&](Value buffer) {
        Range own = rangeOf(buffer);
        return llvm::any_of(ranges, [&](const Range &range) { return range.overlaps(own); });
      });
    };
    for (const auto &[gpu, work] : unfinished)
      if (gpu != worker && (touches(reads, work.writes) || touches(writes, work.writes) ||
                            touches(writes, work.reads)))
        return reject(step) << gpu.str() << " may still be using this step's memory";
    if (!worker)
      return success();
    for (Value buffer : reads)
      unfinished[worker].reads.push_back(rangeOf(buffer));
    for (Value buffer : writes)
      unfinished[worker].writes.push_back(rangeOf(buffer));
    return success();
  }

  /// Gives the `plan.repeat` or the terminator at which the steps end.
  FailureOr<Operation *> replayFrom(Operation *op) {
    for (; !isa<plan::RepeatOp, func::ReturnOp>(op); op = op->getNextNode()) {
      auto loop = dyn_cast<plan::LoopOp>(op);
      FailureOr<Operation *> last = loop ? replayLoop(loop) : op;
      if (failed(last) || (!loop && (failed(checkSizes(op)) || failed(replay(op)))))
        return failure();
      op = *last;
    }
    return op;
  }

  FailureOr<Operation *> replayLoop(plan::LoopOp loop) {
    SmallVector<Value> made = loop.getLists();
    made.push_back(loop.getCounter());
    if (failed(replayAccesses(loop, {loop.getGoes(), loop.getCount()}, made)))
      return failure();
    auto arenasBefore = arenas;
    auto outputsBefore = outputs;
    auto writtenBefore = written;
    auto unmeasuredBefore = unmeasured;
    auto unfinishedBefore = unfinished;
    llvm::SaveAndRestore current(innermost, loop);
    Operation *end = nullptr;
    for (int step = 0; step < 2; ++step) {
      written = writtenBefore;
      replaced.clear();
      end = replayFrom(loop->getNextNode()).value_or(nullptr);
      auto repeat = llvm::dyn_cast_if_present<plan::RepeatOp>(end);
      if (end && (!repeat || repeat.getCounter() != loop.getCounter() ||
                  repeat.getCount() != loop.getCount()))
        return reject(loop) << "a loop has no repeat";
      if (!end || failed(replayAccesses(repeat, repeat.getOperands(), {})))
        return failure();
      unmeasured = unmeasuredBefore;
    }
    replaced.clear();
    for (auto &[device, arena] : arenas)
      arena.memory.keepCommon(arenasBefore[device].memory);
    for (auto [memory, before] : llvm::zip(outputs, outputsBefore))
      memory.keepCommon(before);
    for (const auto &[gpu, work] : unfinishedBefore) {
      llvm::append_range(unfinished[gpu].reads, work.reads);
      llvm::append_range(unfinished[gpu].writes, work.writes);
    }
    return end;
  }

  /// A step may use only the sizes that every run which comes to it has measured.
  LogicalResult checkSizes(Operation *step) {
    if (auto measure = dyn_cast<plan::MeasureOp>(step))
      unmeasured.erase(measure.getName());
    if (unmeasured.empty() || isa<plan::BufferOp, plan::ViewOp>(step))
      return success();
    SmallVector<Operation *> users{step};
    for (Value buffer : step->getOperands())
      users.push_back(buffer.getDefiningOp());
    if (auto launch = dyn_cast<plan::LaunchOp>(step); launch && symbols.lookup(launch.getKernel()))
      users.push_back(symbols.lookup(launch.getKernel()));
    for (Operation *user : users)
      for (const std::string &name : listDimensionsUsedBy(user))
        if (unmeasured.contains(name))
          return reject(step) << "the size '" << name << "' has not been measured";
    return success();
  }

  LogicalResult replayAppend(plan::AppendOp append) {
    if (!innermost || append.getCounter() != innermost.getCounter() ||
        !llvm::is_contained(innermost.getLists(), append.getList()) ||
        saturatingMultiply(mostBytesOf(append.getRow().getType()),
                           innermost.getLimitAttr().getInt()) >
            mostBytesOf(append.getList().getType()))
      return reject(append) << "a list has no room for a row of each step of its loop";
    return replayAccesses(append, append.getOperands(), {});
  }

  LogicalResult replay(Operation *op) {
    if (auto measure = dyn_cast<plan::MeasureOp>(op))
      return replayAccesses(op, measure.getCount(), {});
    if (auto append = dyn_cast<plan::AppendOp>(op))
      return replayAppend(append);
    if (auto view = dyn_cast<plan::ViewOp>(op)) {
      int64_t offset = view.getOffsetAttr().getInt();
      Size own = bytesOf(view.getType()), whole = bytesOf(view.getParent().getType());
      if (!plan::getExtent(view).root || offset < 0 || !isAtMost(own + offset, whole))
        return reject(op) << "a view reaches outside its parent";
      if (own != whole && (!own.isFixed() || !whole.isFixed()) &&
          !plan::getExtent(view).root.getIsRoom())
        return reject(op) << "a view whose size varies, or whose parent's does, is only a part";
      return success();
    }
    if (auto launch = dyn_cast<plan::LaunchOp>(op))
      return replayLaunch(launch);
    if (auto copy = dyn_cast<plan::CopyOp>(op)) {
      if (rangeOf(copy.getSource()).overlaps(rangeOf(copy.getTarget())))
        return reject(op) << "a copy overlaps its source";
      if (copy.getAtOnce() && bytesOf(copy.getSource().getType()) != byteSizeOf(DType::I64))
        return reject(op) << "only one i64 can be copied at once";
      return replayAccesses(op, copy.getSource(), copy.getTarget());
    }
    if (auto sum = dyn_cast<plan::AllReduceOp>(op))
      return replayAllReduce(sum);
    inBackward |= isa<plan::BackwardOp>(op);
    if (auto wait = dyn_cast<plan::WaitOp>(op))
      unfinished.erase(wait.getDevice());
    else if (!isa<plan::ArenaOp, plan::BufferOp, plan::BackwardOp>(op))
      return reject(op) << op->getName() << " is not a step";
    return success();
  }

  LogicalResult replayAllReduce(plan::AllReduceOp sum) {
    Range source = rangeOf(sum.getSource()), target = rangeOf(sum.getTarget());
    if (source.root.getDevice().isGpu() || target.root.getDevice().isGpu())
      return reject(sum) << "the network cannot reach a GPU's memory";
    if (source.overlaps(target) && source.begin != target.begin)
      return reject(sum) << "a sum over ranks overlaps a part of its source";
    return replayAccesses(sum, sum.getSource(), sum.getTarget());
  }

  LogicalResult replayLaunch(plan::LaunchOp launch) {
    auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
    auto fits = [](Type buffer, Type tensor) {
      return sizesOf(buffer) == sizesOf(tensor) && dtypeOf(buffer) == dtypeOf(tensor);
    };
    if (!kernel || kernel.isDeclaration() ||
        !std::ranges::equal(llvm::to_vector(launch.getInputs().getTypes()),
                            kernel.getArgumentTypes(), fits) ||
        !std::ranges::equal(llvm::to_vector(launch.getOutputs().getTypes()),
                            kernel.getResultTypes(), fits))
      return reject(launch) << "the buffers do not match a kernel @" << launch.getKernel();
    for (Value buffer : launch.getOperands())
      if (DeviceAttr device = rangeOf(buffer).root.getDevice(); device != launch.getDevice())
        return reject(launch) << "a kernel on " << launch.getDevice().str() << " touches memory of "
                              << device.str();

    for (auto [number, output] : llvm::enumerate(launch.getOutputs())) {
      Range written = rangeOf(output);
      for (Value earlier : launch.getOutputs().take_front(number))
        if (written.overlaps(rangeOf(earlier)))
          return reject(launch) << "two results of a kernel overlap";
      for (auto [input, argument] : llvm::zip(launch.getInputs(), kernel.getArguments())) {
        Range read = rangeOf(input);
        // An update writes only some rows, and the others must be there already.
        if (isUpdatedInPlace(argument)) {
          if (written.memory != read.memory || written.begin != read.begin)
            return reject(launch) << "an update is not in the memory of its table";
        } else if (written.overlaps(read) &&
                   (written.begin != read.begin ||
                    bytesOf(input.getType()) != bytesOf(output.getType()) ||
                    countOf(input) != countOf(output) || !staysInPosition(argument)))
          return reject(launch) << "result " << number << " overwrites operand "
                                << argument.getArgNumber() << " while it is still being read";
      }
    }
    return replayAccesses(launch, launch.getInputs(), launch.getOutputs());
  }

  LogicalResult checkCall(Operation *step, plan::BufferOp buffer) {
    if (buffer.getSpace() == Space::Arena)
      return success();
    Port port = portOf(buffer);
    if (inBackward ? port.role() == Role::Output : port.isBackward())
      return reject(step) << "'" << port.name() << "' does not belong to the "
                          << (inBackward ? "backward" : "forward") << " call";
    return success();
  }

  LogicalResult replayAccesses(Operation *step, ValueRange reads, ValueRange writes) {
    for (Value buffer : step->getOperands())
      if (failed(checkCall(step, rangeOf(buffer).root)))
        return failure();
    for (auto [number, buffer] : llvm::enumerate(reads)) {
      Range range = rangeOf(buffer);
      if (!range.memory)
        continue;
      if (replaced.contains(range.root))
        return reject(step) << "operand " << number << " is already that of the next step";
      for (Operation *owner : range.memory->owners(range.begin, range.end)) {
        if (owner == range.root)
          continue;
        mlir::InFlightDiagnostic error = reject(step);
        error << "operand " << number
              << (owner ? " has been overwritten" : " has not been written");
        if (owner)
          error.attachNote(owner->getLoc()) << "by this buffer";
        return error;
      }
    }
    for (Value buffer : writes) {
      Range range = rangeOf(buffer);
      if (!range.memory || range.root.getSpace() == Space::Previous)
        return reject(step) << "a step writes to '" << portOf(range.root).name()
                            << "', which is read-only";
      // A room holds one value at a time, whatever its size.
      if (range.root.getIsRoom()) {
        if (innermost && written.contains(range.root))
          replaced.insert(range.root);
        written.erase(range.root);
        range = rangeOf(range.root);
      }
      Memory &history = written[range.root];
      if (llvm::is_contained(history.owners(range.begin, range.end), range.root))
        return reject(step) << "a buffer is written twice";
      history.write(range.begin, range.end, range.root);
      range.memory->write(range.begin, range.end, range.root);
    }
    return checkOrder(step, reads, writes);
  }

  LogicalResult checkOutputs(func::FuncOp function) {
    for (auto [number, memory] : llvm::enumerate(outputs)) {
      Port port = Port::ofResult(main, number);
      for (Operation *owner : memory.owners(0, mostBytesOf(port.type)))
        if (!owner || cast<plan::BufferOp>(owner).getSpace() != Space::Output)
          return reject(function) << "output '" << port.name() << "' is not completely written";
    }
    return success();
  }

  mlir::SymbolTable symbols;
  func::FuncOp main;
  std::map<std::string, Arena> arenas;
  std::vector<Memory> outputs;
  /// For each buffer, the bytes that have ever been written through it.
  DenseMap<Operation *, Memory> written;
  /// What each GPU has been given since its last wait.
  llvm::MapVector<DeviceAttr, Work> unfinished;
  bool inBackward = false;
  plan::LoopOp innermost;
  /// The rooms that have been given their values for the next step.
  DenseSet<Operation *> replaced;
  llvm::StringSet<> unmeasured;
};

struct VerifyPlanPass final : impl::VerifyPlanPassBase<VerifyPlanPass> {
  void runOnOperation() override {
    auto main = getOperation().lookupSymbol<func::FuncOp>(mainName);
    auto function = getOperation().lookupSymbol<func::FuncOp>(planName);
    if (!main || !function || function.isDeclaration() || function.getNumArguments() > 0) {
      getOperation().emitError("there is no plan to verify");
      return signalPassFailure();
    }
    if (failed(Verifier(getOperation(), main).verify(function)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
} // namespace ingot
