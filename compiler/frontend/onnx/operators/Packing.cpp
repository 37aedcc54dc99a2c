// Small codes, packed end to end into words.

#include "compiler/frontend/onnx/reader/Operators.h"

namespace ingot::onnx {
namespace {

/// So many digits of a radix make one number, which is stored in `bits`.
struct DigitGroups {
  int64_t radix, digits, bits;
};

DigitGroups readGroups(Node &n) {
  int64_t bits = n.integer("bits"), radix = n.integer("radix"), digits = n.integer("group_size");
  if (n.has("bits") && !n.has("radix") && !n.has("group_size") && bits >= 1 && bits <= 8)
    return {int64_t{1} << bits, 1, bits};
  bool isValid = !n.has("bits") && radix >= 2 && radix <= 256 && digits >= 1;
  int64_t numbers = 1;
  for (int64_t i = 0; isValid && i < digits; ++i)
    isValid = !llvm::MulOverflow(numbers, radix, numbers);
  if (!n.require(isValid, "it needs bits from 1 to 8, or else a radix from 2 to 256 and a "
                          "group_size that fit 63 bits"))
    return {2, 1, 1};
  return {radix, digits, llvm::Log2_64_Ceil(numbers)};
}

/// 1, `radix`, its square and so on.
Expr placeValues(ExprBuilder &b, int64_t radix, int64_t count) {
  return power(static_cast<double>(radix), b.iota(count));
}

/// Each `count` digits of the rows of a matrix as one number, the lowest digit first.
Expr joinDigits(Expr digits, int64_t radix, int64_t count) {
  if (digits.builder().failed())
    return digits;
  Size rows = digits.sizes()[0], length = digits.sizes()[1], numbers = ceilDiv(length, count);
  digits = digits.pad({0, 0}, {0, numbers * count - length}).reshape({rows, numbers, count});
  return (digits * placeValues(digits.builder(), radix, count)).sum({2}).reshape({rows, numbers});
}

/// The reverse.
Expr splitDigits(Expr numbers, int64_t radix, int64_t count) {
  if (numbers.builder().failed())
    return numbers;
  Expr shifted = insertAxis(numbers, 2) / placeValues(numbers.builder(), radix, count);
  return apply<ModOp>(shifted, static_cast<double>(radix))
      .reshape({numbers.sizes()[0], numbers.sizes()[1] * count});
}

/// Applies `change` to the first input, as a matrix of i64 whose rows lie along its `axis`.
Results changeRows(Node &n, DType dtype, function_ref<Expr(Expr)> change) {
  int64_t axis = n.axis(-1), last = n[0].rank() - 1;
  if (!n.ok())
    return {};
  Expr x = n[0].moveAxis(axis, last).cast(DType::I64);
  Sizes others = x.sizes().dropBack(1);
  Expr rows = change(x.reshape({others.product(), x.sizes().back()}));
  if (!n.ok())
    return {};
  return rows.cast(dtype).reshape(Sizes::join({others, rows.sizes()[1]})).moveAxis(last, axis);
}

Results expandPack(Node &n) {
  DigitGroups groups = readGroups(n);
  DType word = n.dtype("output_type", DType::U8);
  n.require(n[0].dtype() == DType::U8 && (word == DType::U8 || word == DType::U32),
            "it packs uint8 into uint8 or uint32");
  return changeRows(n, word, [&](Expr codes) {
    codes = n.expect(codes, codes < static_cast<double>(groups.radix),
                     "each code must be below " + Twine(groups.radix));
    Expr bits = splitDigits(joinDigits(codes, groups.radix, groups.digits), 2, groups.bits);
    return joinDigits(bits, 2, 8 * byteSizeOf(word));
  });
}

Results expandUnpack(Node &n) {
  DigitGroups groups = readGroups(n);
  Size count = n.inputSize(1), usedBits = ceilDiv(count, groups.digits) * groups.bits;
  int64_t wordBits = 8 * byteSizeOf(n[0].dtype());
  n.require(n[0].dtype() == DType::U8 || n[0].dtype() == DType::U32, "it unpacks uint8 or uint32");
  return changeRows(n, DType::U8, [&](Expr words) {
    if (!n.requireEqual(words.sizes()[1], ceilDiv(usedBits, wordBits),
                        "the words do not suit the count"))
      return words;
    Expr bits = splitDigits(words, 2, wordBits).sliceAxis(1, 0, usedBits);
    return splitDigits(joinDigits(bits, 2, groups.bits), groups.radix, groups.digits)
        .sliceAxis(1, 0, count);
  });
}

} // namespace

void addPackingOperators(OperatorTable &table) {
  table.add("Pack", expandPack);
  table.add("Unpack", expandUnpack);
}

} // namespace ingot::onnx
