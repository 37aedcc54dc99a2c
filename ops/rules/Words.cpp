// Products of words that hold several narrow factors each.

#include "ops/base/BulkLoops.h"
#include "ops/dialect/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot {

constexpr int64_t bytesInWord = 4;

//===--- words ---===//

RankedTensorType WordsOp::inferType() {
  DType type = dtypeOf(getInput());
  Sizes sizes = sizesOf(getInput());
  if ((!isByte(type) && type != DType::BF16) || sizes.empty() ||
      !sizes.back().isMultipleOf(bytesInWord / byteSizeOf(type)))
    return invalid(*this, "cannot cut {0} into words", formatType(getInput().getType()));
  sizes.back() /= bytesInWord / byteSizeOf(type);
  return makeTensorType(sizes, toType(DType::I32, getContext()));
}

Tensor WordsOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor words = Tensor::uninitialized(DType::I32, shapeOf(getType()));
  std::copy_n(operands[0].data(), words.byteSize(), words.data());
  return words;
}

Value WordsOp::buildElement(ElementBuilder &b, ArrayRef<Index> at) {
  constexpr DType i32 = DType::I32;
  if (Value stored = b.readWord(getInput(), linearize(at, sizesOf(getType()))))
    return stored;
  DType type = dtypeOf(getInput());
  int64_t count = bytesInWord / byteSizeOf(type);
  Value word = b.integer(i32, 0);
  for (int64_t i = 0; i < count; ++i) {
    Indices source(at);
    source.back() = source.back() * count + i;
    Value part = b.read(getInput(), source);
    if (isByte(type))
      part = b.convert(part, DType::U8, i32);
    else
      part = arith::ShRUIOp::create(b, arith::BitcastOp::create(b, b.typeFor(i32), part),
                                    b.integer(i32, 16));
    word = arith::OrIOp::create(b, word,
                                arith::ShLIOp::create(b, part, b.integer(i32, 32 * i / count)));
  }
  return word;
}

Reads WordsOp::getReads(unsigned) { return Reads::AtMostOnce; }

//===--- word_matmul ---===//

RankedTensorType WordMatmulOp::inferType() {
  Sizes lhs = sizesOf(getLhs()), rhs = sizesOf(getRhs());
  if (dtypeOf(getLhs()) != DType::I32 || dtypeOf(getRhs()) != DType::I32 || lhs.size() < 2 ||
      rhs != Sizes::join({lhs.dropBack(2), lhs.back(), rhs.takeBack(1)}))
    return invalid(*this, "cannot multiply {0} by {1}", formatType(getLhs().getType()),
                   formatType(getRhs().getType()));
  if (Value order = getOrder()) {
    Sizes runs = sizesOf(order).takeBack(2);
    if (getFactors() != Factors::Mixed || dtypeOf(order) != DType::U16 ||
        rankOf(order) != rankOf(getLhs()) + 1 || runs[0] * (runs[1] - 1) != lhs.back())
      return invalid(*this, "cannot take its steps in the order {0}", formatType(order.getType()));
  }
  DType sums = getFactors() == Factors::Bf16 ? DType::F32 : DType::I32;
  return makeTensorType(Sizes::join({lhs.dropBack(), rhs.back()}), toType(sums, getContext()));
}

Value WordMatmulOp::addProducts(ElementBuilder &b, Value sum, Value lhs, Value rhs) {
  auto bits = [&](int64_t count) { return b.integer(DType::I32, count); };
  int64_t width = 32 / getFactorsPerWord();
  auto factor = [&](Value word, int64_t i, bool isSigned) -> Value {
    Value top = arith::ShLIOp::create(b, word, bits(32 - width * (i + 1)));
    if (getFactors() == Factors::Bf16)
      return arith::BitcastOp::create(b, sum.getType(),
                                      arith::AndIOp::create(b, top, bits(-65536)));
    if (isSigned)
      return arith::ShRSIOp::create(b, top, bits(32 - width));
    return arith::ShRUIOp::create(b, top, bits(32 - width));
  };
  for (int64_t i = 0; i < getFactorsPerWord(); ++i) {
    Value left = factor(lhs, i, getFactors() == Factors::Signed);
    sum = b.multiplyAdd(left, factor(rhs, i, /*isSigned=*/true), sum);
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

//===--- safe_steps ---===//

RankedTensorType SafeStepsOp::inferType() {
  Sizes sizes = sizesOf(getWeights());
  int64_t width = getWidthAttr().getInt(), run = getRunAttr().getInt();
  if (dtypeOf(getWeights()) != DType::I32 || sizes.size() < 2 || width < 1 || run < 1 ||
      !llvm::isUInt<16>(run) || !sizes.takeBack(2)[0].isMultipleOf(run))
    return invalid(*this, "cannot cut {0} into runs of {1} by {2}",
                   formatType(getWeights().getType()), run, width);
  return makeTensorType(Sizes::join({sizes.dropBack(2), ceilDiv(sizes.back(), width),
                                     sizes.takeBack(2)[0] / run, run + 1}),
                        toType(DType::U16, getContext()));
}

/// Two weights of one sign are safe if 255 times their sum fits 16 bits, and two of opposite signs
/// always are. Neither kind adds up to more than 128.
static bool arePairsSafe(ArrayRef<int8_t> weights) {
  for (size_t i = 0; i < weights.size(); i += 2)
    if (std::abs(weights[i] + weights[i + 1]) > 128)
      return false;
  return true;
}

Tensor SafeStepsOp::evaluate(ArrayRef<Tensor> operands) {
  Tensor result(getType());
  ArrayRef<int64_t> shape = result.shape().take_back(3);
  int64_t panels = shape[0], runs = shape[1], run = shape[2] - 1;
  int64_t width = getWidthAttr().getInt(), columns = operands[0].shape().back();
  const auto *weights = reinterpret_cast<const int8_t *>(operands[0].data());
  forRanges(result.size() / (run + 1), run * width, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      int64_t firstRow = (i / runs / panels * runs + i % runs) * run;
      int64_t first = i / runs % panels * width, count = std::min(width, columns - first);
      uint16_t *steps = reinterpret_cast<uint16_t *>(result.data()) + i * (run + 1) + 1;
      std::iota(steps, steps + run, 0);
      steps[-1] = std::stable_partition(steps, steps + run,
                                        [&](int64_t step) {
                                          int64_t word = (firstRow + step) * columns + first;
                                          return arePairsSafe(ArrayRef(weights + word * bytesInWord,
                                                                       count * bytesInWord));
                                        }) -
                  steps;
    }
  });
  return result;
}

} // namespace ingot
