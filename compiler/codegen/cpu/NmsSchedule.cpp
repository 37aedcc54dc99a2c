#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace ingot::cpu {

static Value both(LoopBuilder &b, Value x, Value y) { return arith::AndIOp::create(b, x, y); }

/// A unit is one list of boxes. Each survivor is compared with a vector of later boxes at a time.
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
    auto shared = [&](const Index &i, const Index &j) {
      Values sides;
      for (int64_t axis : {0, 1}) {
        auto edge = [&](ReduceKind inner, int64_t corner) {
          Value own = b.read(op.getCorners(), {row, corner, i});
          return b.combine(inner, wide, own, b.read(op.getCorners(), {row, corner, j}));
        };
        Value high = edge(ReduceKind::Min, axis + 2);
        sides.push_back(ReluOp::onScalars(
            b, wide, SubOp::onScalars(b, wide, high, edge(ReduceKind::Max, axis))));
      }
      return MulOp::onScalars(b, wide, sides[0], sides[1]);
    };
    auto removeIfOverlapping = [&](const Index &i, const Index &j) {
      Value common = shared(i, j), own = shared(i, i);
      Value all = SubOp::onScalars(b, wide, AddOp::onScalars(b, wide, own, shared(j, j)), common);
      Value overlap = DivOp::onScalars(b, wide, common, all),
            ownClass = b.read(op.getClasses(), {row, i});
      Value overlaps =
          b.compare(op.getInclusive() ? Predicate::Ge : Predicate::Gt, wide, overlap,
                    settings.empty() ? b.real(wide, threshold)
                                     : b.convert(b.read(settings[0], {}), DType::F64, wide));
      Value isAlike = b.compare(Predicate::Eq, wide, ownClass, b.read(op.getClasses(), {row, j}));
      Value isLater = b.compare(Predicate::Gt, i64, b.valueOf(j - i), b.integer(i64, 0));
      Value goes = both(b, overlaps, both(b, isAlike, isLater));
      b.store(kept, DType::Bool, j,
              b.select(goes, b.integer(DType::Bool, 0), b.load(kept, DType::Bool, j)));
    };
    // Most vectors have no box that so much as touches the survivor.
    auto ifTouching = [&](const Index &i, const Index &first, int64_t lanes, int64_t axis,
                          function_ref<void()> body) {
      Value touches;
      b.onLanes(lanes, [&](const Index &lane) {
        auto startsBeforeEnd = [&](const Index &x, const Index &y) {
          Value start = b.read(op.getCorners(), {row, axis, x});
          return b.compare(Predicate::Lt, wide, start, b.read(op.getCorners(), {row, axis + 2, y}));
        };
        touches = startsBeforeEnd(i, first + lane);
        touches = both(b, touches, startsBeforeEnd(first + lane, i));
      });
      b.branch(lanes == 1 ? touches : anyLane(b, touches), body);
    };
    auto removeAmong = [&](const Index &i, const Index &first, int64_t lanes) {
      auto remove = [&] {
        b.onLanes(lanes, [&](const Index &lane) { removeIfOverlapping(i, first + lane); });
      };
      if (removesDisjoint)
        remove();
      else
        ifTouching(i, first, lanes, 0, [&] { ifTouching(i, first, lanes, 1, remove); });
    };

    b.forVectors(type, count, [&](const Index &i) {
      b.store(kept, DType::Bool, i, b.read(op.getCandidates(), {row, i}));
    });
    Value most = settings.empty() ? b.number(count) : b.read(settings[1], {});
    b.loops(
        count, most,
        [&](ArrayRef<Index> at, ValueRange wanted) {
          const Index &i = at[0];
          Value survives = both(b, b.load(kept, DType::Bool, i),
                                b.compare(Predicate::Gt, i64, wanted[0], b.number(0)));
          b.store(kept, DType::Bool, i, survives);
          b.branch(survives, [&] {
            Size blocks = ceilDiv(count, width);
            b.loop(b.scalarOf(i / width), b.number(blocks), blocks, [&](const Index &block) {
              b.forBlock(block, count, width,
                         [&](const Index &first, int64_t lanes) { removeAmong(i, first, lanes); });
            });
          });
          return Values{arith::SubIOp::create(b, wanted[0], b.convert(survives, DType::Bool, i64))};
        },
        /*mostWrittenOut=*/1);
  });
  return Workload::of(rows, std::pow(static_cast<double>(count.typical()), 2) / 4, count * count);
}

} // namespace ingot::cpu
