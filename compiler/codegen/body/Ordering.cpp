#include "compiler/codegen/body/Ordering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot {

DType rankTypeOf(ArgsortOp op) {
  return byteSizeOf(dtypeOf(op.getKeys())) < 8 ? DType::I32 : DType::I64;
}

static Value rankAscending(BodyBuilder &b, Value key, DType type, DType bits) {
  int64_t greatest = llvm::maxIntN(8 * byteSizeOf(bits));
  if (type == DType::U32 || type == DType::U64)
    return arith::XOrIOp::create(b, key, b.integer(bits, -greatest - 1));
  if (!isFloat(type))
    return b.convert(key, type, bits);
  Value whole = arith::BitcastOp::create(b, b.typeFor(bits), key);
  Value magnitude = arith::AndIOp::create(b, whole, b.integer(bits, greatest));
  Value isNegative = b.compare(Predicate::Lt, bits, whole, b.integer(bits, 0));
  Value number = b.select(isNegative, NegOp::onScalars(b, bits, magnitude), magnitude);
  return b.select(b.compare(Predicate::Ne, type, key, key), b.integer(bits, greatest), number);
}

Value readRank(BodyBuilder &b, ArgsortOp op, ArrayRef<Index> at) {
  DType bits = rankTypeOf(op);
  Value rank = rankAscending(b, b.read(op.getKeys(), at), dtypeOf(op.getKeys()), bits);
  return op.getDescending() ? arith::XOrIOp::create(b, rank, b.integer(bits, -1)) : rank;
}

Value removesBox(BodyBuilder &b, NmsOp op, const Index &list, const Index &i, const Index &j) {
  DType wide = std::max(dtypeOf(op.getCorners()), DType::F32);
  auto shared = [&](const Index &first, const Index &second) {
    Values sides;
    for (int64_t axis : {0, 1}) {
      auto edge = [&](ReduceKind inner, int64_t corner) {
        Value own = b.read(op.getCorners(), {list, corner, first});
        return b.combine(inner, wide, own, b.read(op.getCorners(), {list, corner, second}));
      };
      Value high = edge(ReduceKind::Min, axis + 2);
      sides.push_back(
          ReluOp::onScalars(b, wide, SubOp::onScalars(b, wide, high, edge(ReduceKind::Max, axis))));
    }
    return MulOp::onScalars(b, wide, sides[0], sides[1]);
  };
  Value common = shared(i, j), own = shared(i, i);
  Value all = SubOp::onScalars(b, wide, AddOp::onScalars(b, wide, own, shared(j, j)), common);
  Value overlap = DivOp::onScalars(b, wide, common, all);
  Value threshold = op.getSettings().empty()
                        ? b.real(wide, op.getThreshold().convertToDouble())
                        : b.convert(b.read(op.getSettings()[0], {}), DType::F64, wide);
  Value overlaps =
      b.compare(op.getInclusive() ? Predicate::Ge : Predicate::Gt, wide, overlap, threshold);
  Value ownClass = b.read(op.getClasses(), {list, i});
  Value isAlike = b.compare(Predicate::Eq, wide, ownClass, b.read(op.getClasses(), {list, j}));
  return arith::AndIOp::create(b, overlaps, isAlike);
}

} // namespace ingot
