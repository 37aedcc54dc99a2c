#include "ops/compose/Idioms.h"

#include "ops/dialect/Ops.h"

#include <numbers>

namespace ingot {

Expr operator<(Operand lhs, Operand rhs) { return compare(Predicate::Lt, lhs, rhs); }
Expr operator<=(Operand lhs, Operand rhs) { return compare(Predicate::Le, lhs, rhs); }
Expr operator>(Operand lhs, Operand rhs) { return compare(Predicate::Gt, lhs, rhs); }
Expr operator>=(Operand lhs, Operand rhs) { return compare(Predicate::Ge, lhs, rhs); }
Expr equal(Operand lhs, Operand rhs) { return compare(Predicate::Eq, lhs, rhs); }
Expr operator&(Expr lhs, Expr rhs) { return select(lhs, rhs, 0); }
Expr operator|(Expr lhs, Expr rhs) { return select(lhs, 1, rhs); }
Expr operator~(Expr x) { return equal(x, 0); }
Expr isNan(Expr x) { return compare(Predicate::Ne, x, x); }

Expr clamp(Expr x, Operand least, Operand most) {
  return apply<MaxOp>(apply<MinOp>(x, most), least);
}

Expr power(Operand lhs, Operand rhs) {
  auto [base, exponent] = broadcastTogether(lhs, rhs);
  if (isFloat(base.dtype()))
    return apply<PowOp>(base, exponent);
  // Only 0, 1 and -1 have higher powers that fit, and those go by parity.
  constexpr int bits = 6;
  Expr parity = apply<BitAndOp>(exponent, 1);
  Expr count =
      select(apply<ShiftRightOp>(exponent, bits) > 0, parity + ((1 << bits) - 2), exponent);
  Expr result = base.filled(1), square = base;
  for (int bit = 0; bit < bits; ++bit, square = square * square) {
    Expr isSet = apply<BitAndOp>(count, 1 << bit) > 0;
    result = result * select(isSet, square, 1);
  }
  Expr vanishes = ~equal(apply<AbsOp>(base), 1);
  return select((exponent < 0) & vanishes, 0, result);
}

Expr meanOf(Expr x, ArrayRef<int64_t> axes) {
  if (isFloat(x.dtype()) || x.builder().failed())
    return x.mean(axes);
  Expr count = x.builder().constant(DType::I64, {}, Sizes(permute(x.sizes(), axes)).product());
  if (byteSizeOf(x.dtype()) < 8)
    return (x.cast(DType::I64).sum(axes) / count).cast(x.dtype());
  count = count.cast(x.dtype());
  // The sum might not fit, but those of the quotients and of the remainders do.
  Expr quotients = x / count, remainder = (x - quotients * count).sum(axes);
  Expr carried = remainder / count, whole = quotients.sum(axes) + carried;
  remainder = remainder - carried * count;
  Expr isAbove = whole > 0, isBelow = whole < 0;
  Expr down = (isAbove & (remainder < 0)).cast(x.dtype());
  return whole + (isBelow & (remainder > 0)).cast(x.dtype()) - down;
}

Expr odd(Expr x, function_ref<Expr(Expr)> function) {
  Expr sign = select(x < 0, x.filled(-1), 1);
  return sign * function(x * sign);
}

Expr signOf(Expr x) {
  Expr belowZero = select(x < 0, -1, apply<StopGradientOp>(x));
  return select(x > 0, 1, belowZero);
}

// A sum counts the shared bits twice.
Expr bitwiseOr(Expr lhs, Expr rhs) {
  Expr shared = apply<BitAndOp>(lhs, rhs);
  return lhs + rhs - shared;
}

Expr bitwiseXor(Expr lhs, Expr rhs) {
  Expr shared = apply<BitAndOp>(lhs, rhs) * 2;
  return lhs + rhs - shared;
}

Expr logAddExp(Expr lhs, Expr rhs) {
  Expr high = apply<MaxOp>(lhs, rhs);
  Expr gap = select(apply<AbsOp>(high) < HUGE_VAL, apply<MinOp>(lhs, rhs) - high, 0);
  return high + apply<Log1pOp>(apply<ExpOp>(gap));
}

/// After Box and Muller.
Expr toNormal(Expr first, Expr second) {
  Expr radius = apply<SqrtOp>(apply<Log1pOp>(-first) * -2);
  return radius * apply<CosOp>(second * (2 * std::numbers::pi));
}

Expr ceiling(Expr x) { return -apply<FloorOp>(-x); }

Expr truncated(Expr x) {
  Expr up = ceiling(x), down = apply<FloorOp>(x);
  return select(x > 0, down, up);
}

Expr rounded(Expr x) {
  // Adding a half first would round the largest number below it up.
  Expr whole = truncated(x), away = whole + select(x > 0, x.filled(1), -1);
  return select(apply<AbsOp>(x - whole) >= 0.5, away, whole);
}

Expr roundToEven(Expr x) {
  Expr below = apply<FloorOp>(x), excess = x - below;
  Expr isOdd = ~equal(apply<FloorOp>(below * 0.5) * 2, below), isAbove = excess > 0.5;
  Expr goesUp = isAbove | (equal(excess, 0.5) & isOdd);
  return select(goesUp, ceiling(x), below);
}

Expr positions(ExprBuilder &b, const Size &count, int64_t axis, int64_t rank, DType dtype) {
  return b.iota(count).cast(dtype).alongAxis(axis, rank);
}

Expr literal(ExprBuilder &b, DType dtype, ArrayRef<double> values) {
  if (values.empty())
    return b.constant(dtype, 0, 0);
  return b.concat(llvm::map_to_vector(values, [&](double x) { return b.constant(dtype, 1, x); }),
                  0);
}

SmallVector<Expr> unravel(Expr at, const Sizes &shape) {
  SmallVector<Expr> coordinates(shape.size(), at);
  for (size_t axis = shape.size(); axis-- > 1;) {
    Expr size = at.filled(maxOf(shape[axis], 1)), above = at / size;
    coordinates[axis] = at - above * size;
    coordinates[0] = at = above;
  }
  return coordinates;
}

Expr heightAboveDiagonal(Expr x) {
  Expr row = positions(x.builder(), x.sizes().takeBack(2)[0], 0, 2);
  return positions(x.builder(), x.sizes().back(), 1, 2) - row;
}

Expr insertAxis(Expr x, int64_t axis) {
  if (x.builder().failed())
    return x;
  Sizes shape = x.sizes();
  shape.insert(shape.begin() + axis, 1);
  return x.reshape(shape);
}

Expr unstack(Expr x, int64_t axis, const Size &position) {
  if (x.builder().failed())
    return x;
  Sizes shape = x.sizes();
  shape.erase(shape.begin() + axis);
  return x.sliceAxis(axis, position, 1).reshape(shape);
}

Expr stack(ArrayRef<Expr> parts, int64_t axis) {
  Expr widest = parts[0];
  for (Expr part : parts)
    widest = broadcastTogether(widest, part).first;
  auto slices = llvm::map_to_vector(
      parts, [&](Expr part) { return insertAxis(part.broadcast(widest.sizes()), axis); });
  return widest.builder().concat(slices, axis);
}

Expr reverse(Expr x, int64_t axis) {
  if (x.builder().failed() || x.count() == 0)
    return x;
  return x.sliceAxis(axis, x.sizes()[axis] - 1, x.sizes()[axis], -1);
}

Expr groupAxes(Expr x, int64_t first, int64_t last) {
  if (x.builder().failed())
    return x;
  Sizes shape = x.sizes();
  return x.reshape({shape.takeFront(first).product(), shape.slice(first, last - first).product(),
                    shape.dropFront(last).product()});
}

Expr take(Expr table, Expr indices, int64_t axis) {
  if (table.builder().failed())
    return table;
  Expr rows = groupAxes(table, axis, axis + 1);
  return table.builder()
      .create<GatherOp>(rows, indices.cast(DType::I64).reshape(indices.count()))
      .reshape(Sizes::join(
          {table.sizes().takeFront(axis), indices.sizes(), table.sizes().dropFront(axis + 1)}));
}

Expr takeRows(Expr table, Expr indices) {
  if (table.builder().failed())
    return table;
  Size batch = table.sizes()[0], rows = table.sizes()[1];
  Expr starts = positions(table.builder(), batch, 0, 2), at = indices.cast(DType::I64);
  starts = starts * starts.filled(rows);
  Expr all = clamp(at, 0, at.filled(rows - 1)) + starts;
  return take(table.reshape({batch * rows, table.sizes()[2]}), all, 0);
}

/// Applies `function` to the matrix whose rows run along `axis` of `x`.
static Expr onRows(Expr x, int64_t axis, function_ref<Expr(Expr)> function) {
  Expr moved = x.moveAxis(axis, x.rank() - 1);
  if (x.builder().failed())
    return x;
  Sizes others = moved.sizes().dropBack();
  Expr rows = function(moved.reshape({others.product(), moved.sizes().back()}));
  return x.builder().failed()
             ? x
             : rows.reshape(Sizes::join({others, rows.sizes()[1]})).moveAxis(x.rank() - 1, axis);
}

Expr takeAlong(Expr x, Expr indices, int64_t axis) {
  if (x.builder().failed())
    return x;
  Sizes others = x.sizes();
  Size length = std::exchange(others[axis], 1);
  Sizes table{others.product(), length, 1};
  return onRows(indices, axis, [&](Expr rows) {
    return takeRows(x.moveAxis(axis, x.rank() - 1).reshape(table), rows).reshape(rows.sizes());
  });
}

Expr scatterRows(Expr table, Expr at, Expr updates, std::optional<ReduceKind> kind) {
  ExprBuilder &b = table.builder();
  if (b.failed() || updates.count() == 0)
    return table;
  // For booleans, a sum is "or" and a product "and".
  if (kind && table.dtype() == DType::Bool) {
    bool isOr = kind == ReduceKind::Sum || kind == ReduceKind::Max;
    Expr numbers = table.cast(DType::U8);
    return scatterRows(numbers, at, updates.cast(DType::U8),
                       isOr ? ReduceKind::Max : ReduceKind::Min)
        .cast(DType::Bool);
  }
  Expr rows = groupAxes(table, 0, 1),
       fresh = updates.reshape({1, at.count(), table.sizes().dropFront().product()});
  return b
      .create<ScatterOp>(fresh, at.reshape(at.count()), rows, kind.value_or(ReduceKind::Sum), !kind)
      .reshape(table.sizes());
}

Expr argsort(Expr x, int64_t axis, bool descending, const std::optional<Size> &count) {
  ExprBuilder &b = x.builder();
  bool isFixed = count && count->isFixed();
  auto kept = isFixed ? b.ops().getI64IntegerAttr(count->constant()) : nullptr;
  return onRows(x, axis, [&](Expr rows) {
    Expr order = b.create<ArgsortOp>(rows, descending, kept);
    return count && !isFixed ? order.sliceAxis(1, 0, *count) : order;
  });
}

Expr argExtreme(Expr x, int64_t axis, ReduceKind kind) {
  if (x.builder().failed())
    return x;
  Expr values = x.dtype() == DType::Bool ? x.cast(DType::U8) : x;
  Expr wins = equal(values, values.reduce(kind, axis));
  if (isFloat(x.dtype()))
    wins = wins | isNan(x);
  Size size = x.sizes()[axis];
  return select(wins, positions(x.builder(), size, axis, x.rank()), static_cast<double>(size.max()))
      .reduce(ReduceKind::Min, axis);
}

Expr combine(ReduceKind kind, Expr lhs, Expr rhs) {
  if (kind == ReduceKind::Sum || kind == ReduceKind::Product)
    return kind == ReduceKind::Sum ? lhs + rhs : lhs * rhs;
  return kind == ReduceKind::Max ? apply<MaxOp>(lhs, rhs) : apply<MinOp>(lhs, rhs);
}

Expr cumulative(Expr x, int64_t axis, ReduceKind kind) {
  return x.builder().create<ScanOp>(groupAxes(x, axis, axis + 1), kind).reshape(x.sizes());
}

} // namespace ingot
