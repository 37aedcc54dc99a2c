#include "compiler/frontend/eager/Range.h"

#include "compiler/frontend/eager/Constants.h"

namespace ingot {

/// How many steps of `delta` lie from `start` to before `limit`.
static double countSteps(const Tensor &start, const Tensor &limit, const Tensor &delta) {
  if (isFloat(start.dtype()))
    return std::max(std::ceil((limit.real(0) - start.real(0)) / delta.real(0)), 0.0);
  auto wide = [](const Tensor &x) { return llvm::APInt(128, x.integer(0), /*isSigned=*/true); };
  llvm::APInt count = llvm::APIntOps::RoundingSDiv(wide(limit) - wide(start), wide(delta),
                                                   llvm::APInt::Rounding::UP);
  return std::max(count.signedRoundToDouble(), 0.0);
}

/// The length of a range that the data decides.
static Size measureRange(EagerNode &n, Expr start, Expr limit, Expr delta) {
  auto isLiteral = [&](Expr x, double number) {
    std::optional<Tensor> known = n.known(x);
    return known && known->real(0) == number;
  };
  Expr length = isLiteral(start, 0) ? limit : limit - start;
  if (!isLiteral(delta, 1)) {
    length = n.expect(length, ~equal(delta, 0), "it would never reach its limit");
    if (isFloat(delta.dtype())) {
      length = length / delta;
    } else {
      Expr stride = apply<MaxOp>(apply<AbsOp>(delta), 1);
      length = (select(delta < 0, -length, length) + (stride - 1)) / stride;
    }
  }
  length = isFloat(length.dtype()) ? ceiling(length).cast(DType::I64) : length;
  if (std::optional<Size> known = n.findSize(length, 0))
    return *known;
  return n.measure(n.findIntervalOf(length, 0).least >= 0 ? length : apply<MaxOp>(length, 0), 0, {},
                   "its length");
}

/// Of a start, a limit or a step that follows from sizes which vary, or from the data.
static Size countVaryingSteps(EagerNode &n, Expr start, Expr limit, Expr delta) {
  if (n.followsData(start) || n.followsData(limit) || n.followsData(delta))
    return measureRange(n, start, limit, delta);
  auto read = [&](Expr x, StringRef what) {
    Sizes sizes = n.sizesIn(x, what);
    return sizes.empty() ? 1 : sizes[0];
  };
  if (isFloat(start.dtype()))
    return read(ceiling((limit - start) / delta), "its length");
  Size end = read(limit, "its limit"), distance = end - read(start, "its start");
  Size step = read(delta, "its step");
  int64_t sign = step.max() < 0 ? -1 : 1;
  n.requireAtMost(1, step * sign, "it would never reach its limit");
  return ceilDiv(distance * sign, maxOf(step * sign, 1));
}

Expr buildRange(EagerNode &n, Expr start, Expr limit, Expr delta) {
  DType type = start.dtype(), wide = isFloat(type) ? DType::F64 : DType::I64;
  std::array all{start, limit, delta};
  if (llvm::any_of(all, [&](Expr x) { return n.followsVaryingSizes(x) || n.followsData(x); })) {
    start = start.cast(wide);
    delta = delta.cast(wide);
    Size count = countVaryingSteps(n, start, limit.cast(wide), delta);
    return (n.b.iota(maxOf(count, 0)).cast(wide) * delta + start).cast(type);
  }
  SmallVector<Tensor> numbers;
  for (auto [x, name] : llvm::zip(all, std::array{"start", "limit", "delta"}))
    if (std::optional<Tensor> known = n.constant(x, Twine("its ") + name))
      numbers.push_back(known->converted(type));
  if (!n.ok() || !n.require(numbers[2].real(0) != 0, "it would never reach its limit"))
    return start;
  double count = countSteps(numbers[0], numbers[1], numbers[2]);
  if (!n.require(count <= maxElements, "it would never reach its limit"))
    return start;
  Expr steps = n.b.iota(static_cast<int64_t>(count)).cast(wide);
  steps = steps * buildLiteral(n.b, numbers[2].converted(wide));
  return (steps + start.cast(wide)).cast(type);
}

} // namespace ingot
