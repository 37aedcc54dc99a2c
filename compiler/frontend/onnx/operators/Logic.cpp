// Comparisons, booleans, bits and casts.

#include "compiler/frontend/onnx/reader/Operators.h"

#include <cmath>

namespace ingot::onnx {
namespace {

Expr expandIsInf(Node &n) {
  Expr found = n.b.constant(DType::Bool, n[0].sizes(), 0);
  if (n.flag("detect_positive", true))
    found = equal(n[0], HUGE_VAL);
  return n.flag("detect_negative", true) ? found | equal(n[0], -HUGE_VAL) : found;
}

Expr expandBitShift(Node &n) {
  return n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? apply<ShiftLeftOp>(n[0], n[1])
                                                            : apply<ShiftRightOp>(n[0], n[1]);
}

Expr wrapInto(const NarrowType &type, Expr x) {
  auto [least, most] = type.range();
  return (apply<BitAndOp>(x.cast(DType::I64) - least, most - least) + least).cast(type.held);
}

Results expandBitCast(Node &n) {
  ElementType from = n.typeOf(0), to = n.elementType("to");
  auto bitsIn = [](ElementType type) {
    return type.narrow ? type.narrow->bits : 8 * byteSizeOf(type.held);
  };
  if (!n.require(bitsIn(from) == bitsIn(to), "the two types must have as many bits"))
    return {};
  return Datum(to.narrow ? wrapInto(*to.narrow, n[0]) : reinterpret(n[0], to.held), to.narrow);
}

} // namespace

Datum convert(Node &n, Expr x, ElementType type) {
  const NarrowType *narrow = type.narrow;
  if (!narrow)
    return x.cast(type.held);
  if (narrow->format && narrow->format->fractionBits == 0) {
    static constexpr StringRef modes[] = {"up", "down", "nearest"}; // As in `PowerRounding`.
    auto mode = llvm::find(modes, n.choice("round_mode", modes)) - std::begin(modes);
    x = encodePowersOfTwo(x, static_cast<PowerRounding>(mode), n.flag("saturate", true));
  } else if (narrow->format) {
    x = encodeFloats(x, *narrow->format, n.flag("saturate", true));
  } else if (isFloat(x.dtype())) {
    // ONNX Runtime rounds. What is out of range is undefined, and ONNX's tests expect 0 for it.
    auto [least, most] = narrow->range();
    x = rounded(x.widened());
    x = select(equal(clamp(x, least, most), x), x, 0);
  } else {
    x = wrapInto(*narrow, x);
  }
  return {x.cast(type.held), narrow};
}

void addLogicOperators(OperatorTable &table) {
  table.add("Equal", [](Node &n) { return equal(n[0], n[1]); });
  table.add("Less", [](Node &n) { return n[0] < n[1]; });
  table.add("LessOrEqual", [](Node &n) { return n[0] <= n[1]; });
  table.add("Greater", [](Node &n) { return n[0] > n[1]; });
  table.add("GreaterOrEqual", [](Node &n) { return n[0] >= n[1]; });
  table.add("IsNaN", [](Node &n) { return isNan(n[0]); });
  table.add("IsInf", expandIsInf);
  table.add("Not", [](Node &n) { return ~n[0]; });
  table.add("And", [](Node &n) { return n[0] & n[1]; });
  table.add("Or", [](Node &n) { return n[0] | n[1]; });
  table.add("Xor", [](Node &n) { return compare(Predicate::Ne, n[0], n[1]); });
  table.add("Where", [](Node &n) { return select(n[0], n[1], n[2]); });
  table.add("BitwiseAnd", [](Node &n) { return apply<BitAndOp>(n[0], n[1]); });
  table.add("BitwiseOr", [](Node &n) { return bitwiseOr(n[0], n[1]); });
  table.add("BitwiseXor", [](Node &n) { return bitwiseXor(n[0], n[1]); });
  table.add("BitwiseNot", [](Node &n) { return -n[0] - 1; });
  table.add("BitShift", expandBitShift);
  table.add("Cast", [](Node &n) { return convert(n, n.numbers(0), n.elementType("to")); });
  table.add("CastLike", [](Node &n) { return convert(n, n.numbers(0), n.typeOf(1)); });
  table.add("BitCast", expandBitCast);
}

} // namespace ingot::onnx
