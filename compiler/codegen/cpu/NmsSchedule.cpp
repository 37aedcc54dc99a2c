#include "compiler/codegen/body/Ordering.h"
#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace ingot::cpu {

static Value both(LoopBuilder &b, Value x, Value y) { return arith::AndIOp::create(b, x, y); }

/// A unit is one list of boxes. Each vector of boxes stays in registers while it is compared with
/// the survivors before it.
Workload scheduleNms(const KernelFrame &frame, NmsOp op) {
  LoopBuilder &b = frame.b;
  DType type = dtypeOf(op.getCorners()), wide = type == DType::F64 ? type : DType::F32;
  Size rows = sizesOf(op)[0], count = sizesOf(op)[1];
  int64_t width = b.target.getLanes(type);
  ValueRange settings = op.getSettings();
  double threshold = op.getThreshold().convertToDouble();
  bool removesDisjoint = op.getInclusive() ? static_cast<float>(threshold) <= 0 : threshold < 0;
  b.loop(frame.begin, frame.end, rows, [&](const Index &row) {
    Value kept = b.addressOf(frame.resultPointers[0], DType::Bool, row * count);
    auto removeIfOverlapping = [&](const Index &i, const Index &j) {
      Value isLater = b.compare(Predicate::Gt, i64, b.valueOf(j - i), b.integer(i64, 0));
      Value goes = both(b, removesBox(b, op, row, i, j), isLater);
      b.store(kept, DType::Bool, j,
              b.select(goes, b.integer(DType::Bool, 0), b.load(kept, DType::Bool, j)));
    };
    auto readBox = [&](const Index &i) {
      return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t corner) {
        return b.read(op.getCorners(), {row, corner, i});
      });
    };
    // Few survivors so much as touch one of the `boxes`, which begin at `first`.
    auto removeAmong = [&](const Index &i, ArrayRef<Value> boxes, const Index &first,
                           int64_t lanes) {
      auto remove = [&] {
        b.onLanes(lanes, [&](const Index &lane) { removeIfOverlapping(i, first + lane); });
      };
      if (removesDisjoint)
        return remove();
      Value touches;
      b.onLanes(lanes, [&](const Index &) {
        auto own = readBox(i);
        auto meetsOn = [&](int axis) {
          Value startsInTime = b.compare(Predicate::Lt, wide, own[axis], boxes[axis + 2]);
          return both(b, startsInTime, b.compare(Predicate::Lt, wide, boxes[axis], own[axis + 2]));
        };
        touches = meetsOn(0);
        touches = both(b, touches, meetsOn(1));
      });
      b.branch(lanes == 1 ? touches : anyLane(b, touches), remove);
    };

    // The scratch memory has the number of survivors, and then their positions.
    auto countSurvivors = [&] { return b.load(frame.scratch, i64, 0); };
    Value most = settings.empty() ? b.number(count) : b.read(settings[1], {});
    auto wantsMore = [&] { return b.compare(Predicate::Lt, i64, countSurvivors(), most); };
    b.store(frame.scratch, i64, 0, b.number(0));
    b.loop(ceilDiv(count, width), [&](const Index &block) {
      b.forBlock(block, count, width, [&](const Index &first, int64_t lanes) {
        Values boxes;
        b.onLanes(lanes, [&](const Index &lane) {
          boxes = readBox(first + lane);
          b.store(kept, DType::Bool, first + lane, b.read(op.getCandidates(), {row, first + lane}));
        });
        b.loop(b.number(0), b.select(wantsMore(), countSurvivors(), b.number(0)), count,
               [&](const Index &survivor) {
                 removeAmong(b.bind(b.load(frame.scratch, i64, survivor + 1), count), boxes, first,
                             lanes);
               });
        b.loop(lanes, [&](const Index &lane) {
          Value survives = both(b, b.load(kept, DType::Bool, first + lane), wantsMore());
          b.store(kept, DType::Bool, first + lane, survives);
          b.branch(survives, [&] {
            Value number = arith::AddIOp::create(b, countSurvivors(), b.number(1));
            b.store(frame.scratch, i64, 0, number);
            b.store(frame.scratch, i64, b.bind(number, count + 1), b.scalarOf(first + lane));
            removeAmong(first + lane, boxes, first, lanes);
          });
        });
      });
    });
  });
  Workload workload =
      Workload::of(rows, std::pow(static_cast<double>(count.typical()), 2) / 4, count * count);
  workload.scratchBytes = (count.max() + 1) * byteSizeOf(i64);
  return workload;
}

} // namespace ingot::cpu
