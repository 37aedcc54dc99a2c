#include "passes/select/cpu/WordProducts.h"

#include "ops/compose/Quantized.h"
#include "passes/select/cpu/TiledProducts.h"
#include "passes/select/cpu/Winograd.h"

namespace ingot::cpu {
namespace {

Factors chooseFactors(Operation *op) {
  if (isFloat(dtypeOf(op->getResult(0))))
    return Factors::Bf16;
  ByteDot dot = getCpu(op).getByteDot();
  if (dot == ByteDot::Pairs && !attr::hasSafePairs.get(op))
    return Factors::Shorts;
  return dot == ByteDot::Sdot ? Factors::Signed : Factors::Mixed;
}

/// How one contraction's operands become words.
class WordFormat {
public:
  explicit WordFormat(Operation *op) : target(getCpu(op)), factors(chooseFactors(op)) {
    // By `Factors`.
    static constexpr DType types[] = {DType::U8, DType::I8, DType::I16, DType::BF16};
    leftType = types[llvm::to_underlying(factors)];
  }

  int64_t perWord() const { return byteSizeOf(DType::I32) / byteSizeOf(leftType); }

  Product describe(const Size &rows, const Size &words, const Size &columns,
                   const Size &batches) const {
    // One for each product, and with bytes another for the ones that widen it.
    int64_t spare = factors == Factors::Shorts ? 1 : 2 * multipliesPairs();
    return {DType::I32, rows, words, columns, batches, spare};
  }

  /// The left operand in the type that the instruction takes.
  Expr convert(Expr lhs) const {
    return isByte(leftType) ? moveBytes(lhs, leftType) : lhs.cast(leftType);
  }

  /// Where `convert` moves an element of `type`.
  int64_t convert(int64_t element, DType type) const {
    return isByte(leftType) ? element - rangeOf(type).first + rangeOf(leftType).first : element;
  }

  /// A word that holds nothing but `element`.
  int32_t repeat(int64_t element) const {
    return static_cast<int32_t>(isByte(leftType) ? static_cast<uint8_t>(element) * 0x01010101U
                                                 : static_cast<uint16_t>(element) * 0x00010001U);
  }

  /// The last axis in words. It is filled up with zeros, which then costs a copy.
  Expr cut(Expr x) const {
    Sizes none(x.rank(), 0), after = none;
    after.back() = roundUp(x.sizes().back(), perWord()) - x.sizes().back();
    DType word = perWord() * byteSizeOf(x.dtype()) == 2 ? DType::I16 : DType::I32;
    return x.builder().createAs<WordsOp>(word, {}, x.pad(none, after));
  }

  /// The same for a left operand, whose words lie in memory.
  Expr cutRows(Expr x) const {
    return x.sizes().back().isMultipleOf(perWord()) ? cut(inMemory(x)) : inMemory(cut(x));
  }

  /// [..., depth, columns] as [..., words, columns].
  Expr cutColumns(Expr rhs) const {
    ExprBuilder &b = rhs.builder();
    if (factors == Factors::Bf16)
      rhs = rhs.cast(DType::BF16);
    if (multipliesPairs())
      rhs = b.create<ExpectOp>(
          rhs, b.create<SafePairsOp>(rhs),
          b.ops().getStringAttr(
              "its sums could saturate with these weights; compile the model again"));
    int64_t last = rhs.rank() - 1;
    Sizes none(rhs.rank(), 0), after = none, sizes = rhs.sizes();
    Size words = ceilDiv(sizes[last - 1], perWord());
    after[last - 1] = words * perWord() - sizes[last - 1];
    Sizes outer = Sizes::join({sizes.dropBack(2), words});
    return cut(rhs.pad(none, after)
                   .reshape(Sizes::join({outer, perWord(), sizes.back()}))
                   .moveAxis(last, last + 1))
        .reshape(Sizes::join({outer, sizes.back()}));
  }

  Expr multiply(Expr lhs, Expr rhs, PackingAttr packing) const {
    Expr sums = lhs.builder().create<WordMatmulOp>(lhs, throughPacking(rhs, packing), factors);
    if (sums.builder().failed())
      return sums;
    Product plain = Product::of(lhs, rhs.sizes().back());
    Product sizes = describe(plain.rows, plain.depth, plain.columns, plain.batches);
    setMatmulTiling(
        sums.value().getDefiningOp(), sizes,
        RegisterTile::chooseForPanels(sizes, packing.getWidth(), target, sums.value().getLoc()),
        target);
    return sums;
  }

private:
  bool multipliesPairs() const {
    return factors == Factors::Mixed && target.getByteDot() == ByteDot::Pairs;
  }

  CpuAttr target;
  Factors factors;
  DType leftType;
};

/// Takes back what `zeroPoint` has added to each sum.
Expr subtractZeroPoint(Expr sums, int64_t zeroPoint, Expr rhs, ArrayRef<int64_t> summed) {
  return zeroPoint == 0 ? sums
                        : sums - rhs.cast(DType::I32).sum(summed) * static_cast<double>(zeroPoint);
}

/// bfloat16 halves the steps and the weights. A short sum would not repay rounding its factors.
bool gainsFromBf16(Operation *op, const Size &depth, bool isFixed, bool allowsWinograd) {
  constexpr int64_t shortestSum = 16;
  CpuAttr target = getCpu(op);
  if (!attr::allowsBf16.get(op->getParentOp()) || !target.getHasBf16Dot() || !isFixed ||
      dtypeOf(op->getResult(0)) == DType::F64 || dtypeOf(op->getResult(0)) == DType::F16 ||
      depth.max() < shortestSum)
    return false;
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv || !allowsWinograd || dtypeOf(conv.getType()) != DType::F32)
    return true;
  std::vector<ConvAlgorithm> all = ConvAlgorithm::rank(conv.getGeometry(), isFixed, target);
  return llvm::find_if(all, std::mem_fn(&ConvAlgorithm::isDirect))->cycles < 2 * all[0].cycles;
}

} // namespace

std::optional<Product> findProductInWords(Operation *contraction, bool isFixed,
                                          bool allowsWinograd) {
  WordFormat format(contraction);
  auto suits = [&](const Size &depth) {
    return dtypeOf(contraction->getOperand(1)) == DType::I8 ||
           (isFloat(dtypeOf(contraction->getResult(0))) &&
            gainsFromBf16(contraction, depth, isFixed, allowsWinograd));
  };
  if (auto op = dyn_cast<MatmulOp>(contraction); op && suits(op.getDepth())) {
    Sizes shape = sizesOf(op);
    return format.describe(shape.takeBack(2)[0], ceilDiv(op.getDepth(), format.perWord()),
                           shape.back(), shape.dropBack(2).product());
  }
  auto op = dyn_cast<ConvOp>(contraction);
  if (!op)
    return std::nullopt;
  ConvGeometry g = op.getGeometry();
  if (g.isDepthwise() || !suits(product(g.taps()) * g.channelsPerGroup()))
    return std::nullopt;
  return format.describe(g.windowCount(),
                         product(g.taps()) * ceilDiv(g.channelsPerGroup(), format.perWord()),
                         g.featuresPerGroup(), g.groups);
}

Expr multiplyInWords(ExprBuilder &b, MatmulOp op, PackingAttr packing) {
  WordFormat format(op);
  int64_t last = rankOf(op) - 1;
  Expr lhs = b(op.getLhs()).moveAxis(last - op.getTransposeLhs(), last);
  Expr rhs = b(op.getRhs()).moveAxis(last - op.getTransposeRhs(), last);
  Expr rows = format.cutRows(format.convert(lhs));
  Expr sums = format.multiply(rows, format.cutColumns(rhs), packing);
  return subtractZeroPoint(sums, format.convert(0, lhs.dtype()), rhs, last - 1)
      .cast(dtypeOf(op.getType()));
}

Expr multiplyInWords(ExprBuilder &b, ConvOp op, PackingAttr packing) {
  WordFormat format(op);
  ConvGeometry g = op.getGeometry();
  int64_t zeroPoint = format.convert(g.zeroPoint, dtypeOf(op.getImage()));
  int64_t words = ceilDiv(g.channelsPerGroup(), format.perWord());
  Expr image = format.convert(b(op.getImage()));
  if (g.channelsPerGroup() % format.perWord() == 0)
    image = format.cutRows(image);
  else
    image = format.cut(
        image.reshape(Sizes::join({g.image.dropBack(), g.groups, g.channelsPerGroup()})));

  g.image.back() = g.groups * words;
  g.filter[g.spatialRank()] = words;
  g.zeroPoint = format.repeat(zeroPoint);
  Expr padded = padImage(image.reshape(g.image), g);
  auto stored = padded.value().getDefiningOp<WordsOp>();
  if (!stored || !stored.getInput().getDefiningOp<InMemoryOp>())
    padded = inMemory(padded);

  Expr filter = b(op.getFilter());
  Expr sums =
      format.multiply(unfold(padded, g), splitGroups(format.cutColumns(filter), g), packing);
  return subtractZeroPoint(mergeGroups(sums, g.features), zeroPoint, filter,
                           sequence(0, filter.rank() - 1))
      .cast(dtypeOf(op.getType()));
}

} // namespace ingot::cpu
