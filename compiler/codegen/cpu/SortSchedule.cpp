// Sorting by a heap that holds only the wanted entries, so taking the first few of a long row costs
// little more than reading it.

#include "compiler/codegen/body/Ordering.h"
#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

/// A unit is one row.
///
/// An entry is a key's rank and its position, in one i64 if they fit and otherwise in two. Entries
/// compare as the result is ordered, and no two are equal. The heap's root, at 1, is its last
/// entry.
class SortSchedule {
public:
  SortSchedule(const KernelFrame &frame, ArgsortOp op)
      : frame(frame), b(frame.b), op(op), type(dtypeOf(op.getKeys())), bits(rankTypeOf(op)),
        length(sizesOf(op.getKeys())[1]), count(sizesOf(op)[1]), depth(llvm::Log2_64(count.max())),
        slots(int64_t{2} << depth), words(bits != i64 && llvm::isUInt<31>(length.max()) ? 1 : 2) {}

  Workload build() {
    Size rows = sizesOf(op)[0];
    b.loop(frame.begin, frame.end, rows, [&](const Index &row) {
      // Any key replaces the first kind of filler, and no key sinks below the second.
      forSlots([&](const Index &slot) {
        Value isUsed = b.compare(Predicate::Le, i64, b.scalarOf(slot), b.number(count));
        put(slot, Values(words, b.select(isUsed, b.number(INT64_MAX), b.number(INT64_MIN))));
      });
      select(row);
      b.loop(count, [&](const Index &taken) {
        Value position = get(1).back();
        if (words == 1)
          position = arith::AndIOp::create(b, position, b.number(UINT32_MAX));
        b.store(frame.resultPointers[0], i64, row * count + (count - 1) - taken, position);
        replaceRoot(Values(words, b.number(INT64_MIN)));
      });
    });
    Workload workload =
        Workload::of(rows, static_cast<double>((length + 30 * count * depth).typical()), length);
    workload.scratchBytes = slots * words * byteSizeOf(i64);
    return workload;
  }

private:
  void forSlots(function_ref<void(const Index &)> body) {
    if (count.isFixed())
      return b.loop(slots, body);
    Value end = arith::ShLIOp::create(b, b.number(1), b.sizes->countBits(count));
    b.loop(b.number(0), end, slots, body);
  }

  /// Most vectors of keys have none that the heap wants.
  void select(const Index &row) {
    int64_t lanes = b.target.getLanes(type);
    b.loop(ceilDiv(length, lanes), [&](const Index &block) {
      b.forBlock(block, length, lanes, [&](const Index &first, int64_t width) {
        Value isWanted;
        b.onLanes(width, [&](const Index &lane) {
          isWanted = isBefore(readEntry(row, first + lane), get(1));
        });
        b.branch(width == 1 ? isWanted : anyLane(b, isWanted), [&] {
          b.loop(width, [&](const Index &i) {
            Values entry = readEntry(row, first + i);
            b.branch(isBefore(entry, get(1)), [&] { replaceRoot(entry); });
          });
        });
      });
    });
  }

  Values readEntry(const Index &row, const Index &position) {
    Value order = b.convert(readRank(b, op, {row, position}), bits, i64);
    Value place = b.valueOf(position);
    if (words == 2)
      return {order, place};
    return {arith::OrIOp::create(b, arith::ShLIOp::create(b, order, b.integer(i64, 32)), place)};
  }

  Value isBefore(const Values &x, const Values &y) {
    Value isLess = b.compare(Predicate::Lt, i64, x[0], y[0]);
    if (words == 1)
      return isLess;
    Value isEqual = b.compare(Predicate::Eq, i64, x[0], y[0]);
    return b.select(isEqual, b.compare(Predicate::Lt, i64, x[1], y[1]), isLess);
  }

  Values pick(Value condition, const Values &x, const Values &y) {
    return llvm::map_to_vector(llvm::seq(words),
                               [&](int64_t i) { return b.select(condition, x[i], y[i]); });
  }

  Values get(const Index &slot) {
    return llvm::map_to_vector(
        llvm::seq(words), [&](int64_t i) { return b.load(frame.scratch, i64, slot * words + i); });
  }

  void put(const Index &slot, const Values &entry) {
    for (int64_t i : llvm::seq(words))
      b.store(frame.scratch, i64, slot * words + i, entry[i]);
  }

  /// Lets `entry` sink from the root. Every level is visited, since a branch would be a coin toss.
  void replaceRoot(const Values &entry) {
    auto sink = [&](ArrayRef<Index>, ValueRange carried) {
      Index slot = b.bind(carried[0], slots / 2);
      Values left = get(slot * 2), right = get(slot * 2 + 1);
      Value goesRight = isBefore(left, right);
      Values child = pick(goesRight, right, left);
      Value sinks = isBefore(entry, child);
      put(slot, pick(sinks, child, entry));
      Value below =
          arith::AddIOp::create(b, b.scalarOf(slot * 2), b.convert(goesRight, DType::Bool, i64));
      return Values{b.select(sinks, below, carried[0])};
    };
    Values slot = count.isFixed() ? b.loops(depth, b.number(1), sink, /*mostWrittenOut=*/2)
                                  : b.loop(b.number(0), b.sizes->countBits(count / 2), depth,
                                           b.number(1), sink);
    put(b.bind(slot[0], slots), entry);
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  ArgsortOp op;
  /// The types of a key and of its rank.
  DType type, bits;
  Size length, count;
  /// Of the largest heap that a run may need.
  int64_t depth, slots;
  int64_t words;
};

} // namespace

Workload scheduleArgsort(const KernelFrame &frame, ArgsortOp op) {
  return SortSchedule(frame, op).build();
}

} // namespace ingot::cpu
