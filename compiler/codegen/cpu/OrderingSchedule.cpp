// Sorting and non-maximum suppression. A unit is one row.

#include "compiler/codegen/cpu/Schedule.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace ingot::cpu {

constexpr DType i64 = DType::I64;

static Value both(LoopBuilder &b, Value x, Value y) { return arith::AndIOp::create(b, x, y); }
static Value either(LoopBuilder &b, Value x, Value y) { return arith::OrIOp::create(b, x, y); }

static Value isLess(LoopBuilder &b, DType type, Value x, Value y) {
  Value less = b.compare(Predicate::Lt, type, x, y);
  if (!isFloat(type))
    return less;
  Value isNumber = b.compare(Predicate::Eq, type, x, x);
  return either(b, less, both(b, isNumber, b.compare(Predicate::Ne, type, y, y)));
}

/// Merges runs of doubling width, back and forth between the result and the scratch memory.
Workload scheduleArgsort(const KernelFrame &frame, ArgsortOp op) {
  LoopBuilder &b = frame.b;
  int64_t rows = shapeOf(op)[0], length = shapeOf(op)[1], passes = llvm::Log2_64_Ceil(length);
  auto atMost = [&](Value x, int64_t most) {
    return b.combine(ReduceKind::Min, i64, x, b.number(most));
  };
  b.loop(frame.begin, frame.end, rows, [&](const Index &row) {
    Value source = b.addressOf(frame.resultPointers[0], i64, row * length), target = frame.scratch;
    if (passes % 2 == 1)
      std::swap(source, target);
    b.loop(length, [&](const Index &i) { b.store(source, i64, i, b.scalarOf(i)); });
    for (int64_t width = 1; width < length; width *= 2, std::swap(source, target)) {
      b.loop(ceilDiv(length, 2 * width), [&](const Index &pair) {
        Value first = b.scalarOf(pair * (2 * width));
        Value middle = atMost(b.scalarOf(pair * (2 * width) + width), length);
        Value end = atMost(b.scalarOf((pair + 1) * (2 * width)), length);
        b.loop(first, end, length, {first, middle}, [&](const Index &k, ValueRange next) {
          Value left = b.load(source, i64, b.bind(next[0], length));
          Value right = b.load(source, i64, b.bind(atMost(next[1], length - 1), length));
          std::array keys{b.read(op.getKeys(), {row, b.bind(right, length)}),
                          b.read(op.getKeys(), {row, b.bind(left, length)})};
          bool descending = op.getDescending();
          Value overtakes = isLess(b, dtypeOf(op.getKeys()), keys[descending], keys[!descending]);
          Value takesRight =
              both(b, b.compare(Predicate::Lt, i64, next[1], end),
                   either(b, b.compare(Predicate::Ge, i64, next[0], middle), overtakes));
          b.store(target, i64, k, b.select(takesRight, right, left));
          auto advanced = [&](Value i) { return b.combine(ReduceKind::Sum, i64, i, b.number(1)); };
          return Values{b.select(takesRight, next[0], advanced(next[0])),
                        b.select(takesRight, advanced(next[1]), next[1])};
        });
      });
    }
  });
  Workload workload = Workload::of(rows, 12.0 * static_cast<double>(length * passes));
  workload.scratchBytes = length * byteSizeOf(i64);
  return workload;
}

/// Each survivor is compared with a vector of later boxes at a time.
Workload scheduleNms(const KernelFrame &frame, NmsOp op) {
  LoopBuilder &b = frame.b;
  DType type = dtypeOf(op.getCorners()), wide = type == DType::F64 ? type : DType::F32;
  int64_t rows = shapeOf(op)[0], count = shapeOf(op)[1], width = b.target.getLanes(type);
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
      Value overlaps = b.compare(op.getInclusive() ? Predicate::Ge : Predicate::Gt, wide, overlap,
                                 b.real(wide, op.getThreshold().convertToDouble()));
      Value isAlike = b.compare(Predicate::Eq, wide, ownClass, b.read(op.getClasses(), {row, j}));
      Value isLater = b.compare(Predicate::Gt, i64, b.valueOf(j - i), b.integer(i64, 0));
      Value goes = both(b, overlaps, both(b, isAlike, isLater));
      b.store(kept, DType::Bool, j,
              b.select(goes, b.integer(DType::Bool, 0), b.load(kept, DType::Bool, j)));
    };

    b.forVectors(type, count, [&](const Index &i) {
      b.store(kept, DType::Bool, i, b.read(op.getCandidates(), {row, i}));
    });
    b.loop(count, [&](const Index &i) {
      b.branch(b.load(kept, DType::Bool, i), [&] {
        int64_t blocks = ceilDiv(count, width);
        b.loop(b.scalarOf(i / width), b.number(blocks), blocks, [&](const Index &block) {
          b.forBlock(block, count, width, [&](const Index &first, int64_t lanes) {
            b.onLanes(lanes, [&](const Index &lane) { removeIfOverlapping(i, first + lane); });
          });
        });
      });
    });
  });
  return Workload::of(rows, std::pow(static_cast<double>(count), 2) / 4);
}

} // namespace ingot::cpu
