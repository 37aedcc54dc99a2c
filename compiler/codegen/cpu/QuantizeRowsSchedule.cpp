#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "ops/compose/BlockCodes.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace ingot::cpu {

/// Where each of `count` steps in the order of `ingot.quantize_rows` comes from.
static SmallVector<int32_t> orderLikeCodes(int64_t count, int64_t bits) {
  int64_t perByte = 8 / bits, word = BlockMatmulOp::wordBytes;
  return llvm::map_to_vector(sequence(0, count), [&](int64_t i) {
    int64_t within = i % (word * perByte);
    return static_cast<int32_t>(i - within + within % word * perByte + within / word);
  });
}

/// A unit is a row.
Workload scheduleQuantizeRows(const KernelFrame &frame, QuantizeRowsOp op) {
  LoopBuilder &b = frame.b;
  Sizes shape = sizesOf(op);
  int64_t length = op.getBlockAttr().getInt(), width = std::min<int64_t>(length, 32);
  auto quantize = [&](const Index &row, const Index &block) {
    auto element = [&](const Index &k) { return b.read(op.getInput(), {row, block * length + k}); };
    // Magnitudes are in the order of their bits, with NaN last.
    Value largest = b.reduce(ReduceKind::Max, DType::I32, length, [&](ArrayRef<Index> k) {
      return arith::BitcastOp::create(b, b.typeFor(DType::I32),
                                      math::AbsFOp::create(b, element(k[0])));
    });
    largest = arith::BitcastOp::create(b, b.typeFor(f32), largest);
    Value isUsable = b.compare(Predicate::Gt, f32, largest, b.real(f32, leastBlockMagnitude));
    Value inverse =
        b.select(isUsable, arith::DivFOp::create(b, b.real(f32, 127), largest), b.real(f32, 0));

    // Adding this rounds to even, and leaves the integer in the lowest bits.
    constexpr double shifter = 0x1.8p23;
    auto shifted = [&](const Index &k) -> Value {
      Value steps = arith::MulFOp::create(b, element(k), b.inEachLane(inverse));
      return arith::AddFOp::create(b, steps, b.real(f32, shifter));
    };
    Value record =
        b.addressOf(frame.resultPointers[0], DType::U8, linearize({row, block, 0}, shape));
    b.loop(length / width, [&](const Index &part) {
      b.onLanes(width, [&](const Index &lane) {
        Value steps =
            arith::BitcastOp::create(b, b.typeFor(DType::I32), shifted(part * width + lane));
        steps = b.convert(steps, DType::I32, DType::I8);
        b.store(record, DType::I8, part * width + lane,
                permuteLanes(b, steps, orderLikeCodes(width, op.getBitsAttr().getInt())));
      });
    });
    Value negatedSum = b.reduce(ReduceKind::Sum, f32, length, [&](ArrayRef<Index> k) {
      return arith::SubFOp::create(b, b.real(f32, shifter), shifted(k[0]));
    });
    Value trailer = b.addressOf(record, DType::U8, length);
    Value scale = arith::DivFOp::create(b, largest, b.real(f32, 127));
    Value middle = b.real(f32, static_cast<double>(middleCode(op.getBitsAttr().getInt())));
    b.store(trailer, f32, 0, scale);
    b.store(trailer, f32, 1,
            arith::MulFOp::create(b, arith::MulFOp::create(b, negatedSum, middle), scale));
  };
  b.loop(frame.begin, frame.end, shape[0], [&](const Index &row) {
    b.loop(shape[1], [&](const Index &block) { quantize(row, block); });
  });
  return Workload::of(shape[0], static_cast<double>(shape[1].constant() * length));
}

} // namespace ingot::cpu
