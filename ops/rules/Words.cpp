// Products of words that hold several narrow factors each.

#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot {

//===--- words ---===//

RankedTensorType WordsOp::inferType() {
  DType part = dtypeOf(getInput()), word = dtypeOf(getType());
  Sizes sizes = sizesOf(getInput());
  int64_t count = byteSizeOf(word) / byteSizeOf(part);
  if ((word != DType::I32 && word != DType::I16) || count < 2 || part == DType::F16 ||
      part == DType::Bool || sizes.empty() || !sizes.back().isMultipleOf(count))
    return invalid(*this, "cannot cut {0} into {1}", formatType(getInput().getType()),
                   nameOf(word));
  sizes.back() /= count;
  return withSizes(getType(), sizes);
}

Tensor WordsOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor words = Tensor::uninitialized(dtypeOf(getType()), shapeOf(getType()));
  std::copy_n(operands[0].data(), words.byteSize(), words.data());
  return words;
}

Value WordsOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  DType part = dtypeOf(getInput()), type = dtypeOf(getType());
  if (Value stored = b.readWord(getInput(), type, linearize(at, sizesOf(getType()))))
    return stored;
  int64_t count = byteSizeOf(type) / byteSizeOf(part);
  Value word = b.integer(type, 0);
  for (int64_t i = 0; i < count; ++i) {
    Indices source(at);
    source.back() = source.back() * count + i;
    Value bits = b.read(getInput(), source);
    if (part == DType::BF16)
      bits = arith::ShRUIOp::create(b, arith::BitcastOp::create(b, word.getType(), bits),
                                    b.integer(type, 16));
    else
      bits = arith::ExtUIOp::create(b, word.getType(), bits);
    word = arith::OrIOp::create(
        b, word, arith::ShLIOp::create(b, bits, b.integer(type, 8 * byteSizeOf(part) * i)));
  }
  return word;
}

Reads WordsOp::getReads(unsigned) { return Reads::AtMostOnce; }

//===--- word_matmul ---===//

RankedTensorType WordMatmulOp::inferType() {
  Sizes lhs = sizesOf(getLhs()), rhs = sizesOf(getRhs());
  DType right = getFactors() == Factors::Shorts ? DType::I16 : DType::I32;
  if (dtypeOf(getLhs()) != DType::I32 || dtypeOf(getRhs()) != right || lhs.size() < 2 ||
      rhs.size() != lhs.size() || rhs.dropBack() != Sizes::join({lhs.dropBack(2), lhs.back()}))
    return invalid(*this, "cannot multiply {0} by {1}", formatType(getLhs().getType()),
                   formatType(getRhs().getType()));
  DType sums = getFactors() == Factors::Bf16 ? DType::F32 : DType::I32;
  return makeTensorType(Sizes::join({lhs.dropBack(), rhs.back()}), toType(sums, getContext()));
}

Value WordMatmulOp::addProducts(ElementBuilder &b, Value sum, Value lhs, Value rhs) {
  auto bits = [&](int64_t count) { return b.integer(DType::I32, count); };
  auto factor = [&](Value word, DType type, int64_t i, bool isSigned) -> Value {
    int64_t width = 8 * byteSizeOf(type) / getFactorsPerWord();
    Value top =
        arith::ShLIOp::create(b, b.convert(word, type, DType::I32), bits(32 - width * (i + 1)));
    if (getFactors() == Factors::Bf16)
      return arith::BitcastOp::create(b, sum.getType(),
                                      arith::AndIOp::create(b, top, bits(-0x10000)));
    if (isSigned)
      return arith::ShRSIOp::create(b, top, bits(32 - width));
    return arith::ShRUIOp::create(b, top, bits(32 - width));
  };
  for (int64_t i = 0; i < getFactorsPerWord(); ++i) {
    Value left = factor(lhs, DType::I32, i, getFactors() != Factors::Mixed);
    sum = b.multiplyAdd(left, factor(rhs, dtypeOf(getRhs()), i, /*isSigned=*/true), sum);
  }
  return sum;
}

Value WordMatmulOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  DType type = dtypeOf(getType());
  return b.reduce(ReduceKind::Sum, type, sizesOf(getLhs()).back(), [&](ArrayRef<Index> k) {
    Indices left(at), right(at);
    left.back() = right[at.size() - 2] = k[0];
    Value zero = b.real(type, 0), lhs = b.read(getLhs(), left);
    return addProducts(b, zero, lhs, b.read(getRhs(), right));
  });
}

Reads WordMatmulOp::getReads(unsigned) { return Reads::Repeatedly; }

//===--- safe_pairs ---===//

RankedTensorType SafePairsOp::inferType() {
  if (dtypeOf(getWeights()) != DType::I8 || rankOf(getWeights()) < 2)
    return invalid(*this, "needs matrices of i8, but has {0}", formatType(getWeights().getType()));
  return makeTensorType({}, toType(DType::Bool, getContext()));
}

/// Two weights of one sign are safe if 255 times their sum fits, and two of opposite signs always
/// are. Neither kind adds up to more than 128.
Tensor SafePairsOp::evaluate(ArrayRef<Tensor> operands) {
  ArrayRef<int64_t> shape = operands[0].shape();
  int64_t depth = shape[shape.size() - 2], columns = shape.back();
  const auto *weights = reinterpret_cast<const int8_t *>(operands[0].data());
  Tensor areSafe(getType());
  for (int64_t row = 0, rows = product(shape.drop_back()); row < rows; ++row)
    for (int64_t i = row * columns; row % depth % 2 == 1 && i < (row + 1) * columns; ++i)
      if (std::abs(weights[i - columns] + weights[i]) > 128)
        return areSafe;
  areSafe.setInteger(0, 1);
  return areSafe;
}

} // namespace ingot
