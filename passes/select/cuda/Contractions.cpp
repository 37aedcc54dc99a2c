// Every route stores a weight alike: in the type of the factors, and with each sum's terms side by
// side. So variants that take different routes share one copy.

#include "passes/select/cuda/Contractions.h"

#include "ops/compose/BlockCodes.h"
#include "ops/compose/ConvViews.h"
#include "ops/compose/Quantized.h"
#include "passes/select/cuda/Factors.h"
#include "passes/select/cuda/LibraryOps.h"
#include "passes/select/cuda/MatmulTile.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot::cuda {
namespace {

using Use = LibraryPolicy::Use;

/// An operand of a product, as it lies in memory.
struct Matrices {
  Expr stored;
  bool isTransposed = false;

  Expr plain() const {
    return isTransposed ? stored.moveAxis(stored.rank() - 1, stored.rank() - 2) : stored;
  }
  Size extent(size_t axis) const { return stored.sizes().takeBack(2)[axis ^ isTransposed]; }
};

/// With zeros after each row, up to a multiple of `unit`.
Expr padDepth(Expr rows, int64_t unit) { return padRows(rows, roundUp(rows.sizes().back(), unit)); }

Expr toWords(Expr bytes) { return bytes.builder().createAs<WordsOp>(DType::I32, {}, bytes); }

class Rewriter {
public:
  Rewriter(ExprBuilder &b, Operation *op, LibraryPolicy policy, const DenseSet<Value> &weights)
      : b(b), op(op), policy(policy), weights(weights), type(dtypeOf(op->getResult(0))),
        factors(chooseFactorType(op)) {}

  Expr rewrite(MatmulOp product) {
    Matrices lhs{b(product.getLhs()), product.getTransposeLhs()};
    Matrices rhs{b(product.getRhs()), product.getTransposeRhs()};
    if (factors == DType::I8) {
      Expr columns = Matrices{rhs.stored, !rhs.isTransposed}.plain();
      Expr sums = multiplyBytes(moveBytes(lhs.plain(), DType::I8), storeBytes(columns));
      return removeOffset(sums, -128 * int64_t{lhs.stored.dtype() == DType::U8}, rhs.plain(),
                          sums.rank() - 2);
    }
    if (weights.contains(lhs.stored))
      lhs.stored = storeWeight(lhs.stored);
    if (weights.contains(rhs.stored))
      rhs = {storeWeight(Matrices{rhs.stored, !rhs.isTransposed}.plain()), true};
    return multiply(lhs, rhs);
  }

  Expr rewrite(ConvOp conv) {
    ConvGeometry g = conv.getGeometry();
    Expr image = b(conv.getImage()), filter = b(conv.getFilter());
    if (factors == DType::I8)
      return suitsTiles(g) && filter.dtype() == DType::I8 ? convolveBytes(image, filter, g)
                                                          : Expr();
    if (std::optional<DType> given = chooseDnnType(g))
      return convolveByDnn(narrow(image, *given), storeFilter(filter, *given), g).cast(type);
    return suitsTiles(g) ? convolve(image, filter, g) : Expr();
  }

  Expr rewrite(ConvTransposeOp conv) {
    ConvGeometry g = conv.getGeometry();
    Expr features = b(conv.getFeatures()), filter = b(conv.getFilter());
    if (std::optional<DType> given = chooseDnnType(g))
      return findImageByDnn(narrow(features, *given), storeFilter(filter, *given), g).cast(type);
    if (std::optional<ConvGeometry> forward = asForwardConv(g))
      return suitsTiles(*forward) ? convolve(features, mirrorFilter(filter, g), *forward)
                                  : ingot::conv(features, mirrorFilter(filter, g), *forward);
    if (!suitsTiles(g))
      return {};
    Expr rows = splitGroups(withStoredChannels(features), g);
    return fold(inMemory(multiply({rows}, {splitGroups(withStoredChannels(filter), g), true})), g);
  }

  Expr rewrite(ConvFilterOp conv) {
    ConvGeometry g = conv.getGeometry();
    Expr image = b(conv.getImage()), features = b(conv.getFeatures());
    if (std::optional<DType> given = chooseDnnType(g)) {
      image = narrow(image, *given);
      return findFilterByDnn(image, narrow(features, *given), g)
          .cast(type)
          .moveAxis(0, image.rank() - 1);
    }
    if (!suitsTiles(g))
      return {};
    Expr windows = unfold(padImage(withStoredChannels(image), g), g);
    return mergeGroups(multiply({windows, true}, {splitGroups(withStoredChannels(features), g)}),
                       g.filter);
  }

private:
  //===--- choices ---===//

  /// The least size along each axis for which tensor cores repay a kernel for the epilogue.
  static constexpr int64_t smallestForTensorCores = 16;

  bool usesTensorCores() const { return factors != DType::F32 || policy.allowsTf32; }

  static bool suitsTiles(const ConvGeometry &g) {
    return cuda::suitsTiles(product(ArrayRef(g.filter).drop_back()), g.featuresPerGroup());
  }

  /// Their kernels count bytes in 32 bits.
  static bool fitsLibrary(const Size &elements, DType each) {
    return llvm::isInt<32>((elements * byteSizeOf(each)).max());
  }

  bool prefersBlas(const Size &batch, const Size &rows, const Size &depth,
                   const Size &columns) const {
    constexpr int64_t large = 512, fewestProducts = 1 << 20, fewestForWindows = 64;
    if (policy.use == Use::Nothing || type == DType::F64 || depth.min() <= 0 ||
        !fitsLibrary(batch * rows * depth, factors) ||
        !fitsLibrary(batch * depth * columns, factors) ||
        !fitsLibrary(batch * rows * columns, type))
      return false;
    if (isa<MatmulOp>(op) && policy.use >= Use::Products)
      return true;
    int64_t smallest = std::min({rows.typical(), depth.typical(), columns.typical()});
    // A library would need the weights in float32 again.
    bool hasNarrowWeights = factors == DType::F32 && attr::weightType.get(op->getParentOp());
    if (hasNarrowWeights || !usesTensorCores())
      return !hasNarrowWeights && isa<MatmulOp>(op) && smallest >= large;
    // A convolution must first store its windows, which only many features repay.
    return smallest >= smallestForTensorCores &&
           (batch * rows * depth * columns).typical() >= fewestProducts &&
           (isa<MatmulOp>(op) || columns.typical() >= fewestForWindows);
  }

  /// The type of all three tensors, if cuDNN is to take the convolution.
  std::optional<DType> chooseDnnType(const ConvGeometry &g) const {
    if (type == DType::F64 || !suitsDnn(g, op))
      return std::nullopt;
    bool keepsFactors = factors == type || mayRoundResult(op, factors);
    if (policy.use == Use::Everything)
      return keepsFactors ? factors : type;
    // cuDNN would plan, and allocate, in each run that has new sizes.
    bool pays = policy.use == Use::WhatPays && keepsFactors && usesTensorCores() &&
                g.image.isFixed() &&
                std::min(product(ArrayRef(g.filter).drop_back()), g.featuresPerGroup()) >=
                    smallestForTensorCores;
    return pays ? std::optional(factors) : std::nullopt;
  }

  //===--- floats ---===//

  /// Each element is read many times, so a pass that makes its channels contiguous pays.
  static Expr withStoredChannels(Expr x) {
    return x.sizes().back().isMultipleOf(4) ? inMemory(x) : x;
  }

  Expr storeWeight(Expr weight) const { return inMemory(narrow(weight, factors)); }

  /// [features, taps..., channels]
  static Expr storeFilter(Expr filter, DType stored) {
    return inMemory(narrow(filter, stored).moveAxis(filter.rank() - 1, 0));
  }

  /// In the result's type, which a kernel makes of a narrower one as it reads.
  Expr widen(Expr x) const {
    if (x.dtype() != type)
      return b.create<WidenOp>(x);
    return factors != type && findHalfType(x) == factors ? b.create<WidenOp>(narrow(x, factors))
                                                         : x;
  }

  Expr multiply(Matrices lhs, Matrices rhs) const {
    if (b.failed())
      return lhs.stored;
    Sizes batch = lhs.stored.sizes().dropBack(2);
    Size rows = lhs.extent(0), depth = lhs.extent(1), columns = rhs.extent(1);
    Sizes result = Sizes::join({batch, rows, columns});
    if (prefersBlas(batch.product(), rows, depth, columns)) {
      Expr left = narrow(lhs.stored, factors), right = narrow(rhs.stored, factors);
      return b.createAs<GemmOp>(type, result, left, right, ValueRange(), lhs.isTransposed,
                                rhs.isTransposed);
    }
    lhs.stored = widen(lhs.stored);
    rhs.stored = widen(rhs.stored);
    // Partial sums of a narrow type would each be rounded.
    bool maySplit =
        byteSizeOf(type) >= 4 && depth.isFixed() && cuda::suitsTiles(rows.min(), columns.min());
    int64_t parts = maySplit ? chooseSplit(result.typical(), depth.constant()) : 1;
    if (parts == 1)
      return matmul(lhs.stored, rhs.stored, lhs.isTransposed, rhs.isTransposed);
    // The parts of the sum become batches, and a second kernel adds them.
    Expr left = lhs.plain().reshape({batch.product(), rows, depth});
    Expr right = rhs.plain().reshape({batch.product(), depth, columns});
    return multiplyInParts(left, right, parts, [](Expr x, Expr y) { return matmul(x, y); })
        .reshape(result);
  }

  Expr convolve(Expr image, Expr filter, const ConvGeometry &g) const {
    int64_t depth = product(ArrayRef(g.filter).drop_back());
    if (prefersBlas(g.groups, g.windowCount(), depth, g.featuresPerGroup()) ||
        findHalfType(image) == factors)
      image = narrow(image, factors);
    Expr windows = unfold(padImage(withStoredChannels(image), g), g);
    if (!weights.contains(op->getOperand(1)))
      return mergeGroups(multiply({windows}, {splitGroups(withStoredChannels(filter), g)}),
                         g.features);
    Expr rows = storeFilter(filter, factors).reshape({g.groups, g.featuresPerGroup(), depth});
    return mergeGroups(multiply({windows}, {rows, true}), g.features);
  }

  //===--- bytes ---===//

  /// cuBLAS needs whole words in each row, and is quickest with whole 16 bytes.
  static constexpr int64_t wordBytes = 4, rowUnit = 16;

  static Expr storeBytes(Expr rows) { return inMemory(padDepth(rows, rowUnit)); }

  /// Takes back what `offset`, which is in each left factor, has added to the sums.
  static Expr removeOffset(Expr sums, int64_t offset, Expr rhs, ArrayRef<int64_t> summed) {
    return offset == 0 ? sums
                       : sums - rhs.cast(DType::I32).sum(summed) * static_cast<double>(offset);
  }

  bool prefersBlas(const Size &rows, Expr columns) const {
    constexpr int64_t columnUnit = 8;
    Sizes right = columns.sizes();
    return right.takeBack(2)[0].isMultipleOf(columnUnit) && !mayBeMisaligned(columns) &&
           prefersBlas(right.dropBack(2).product(), rows, right.back(), right.takeBack(2)[0]);
  }

  /// `columns` are stored bytes, [..., columns, depth]. Their padding adds nothing.
  Expr multiplyWords(Expr words, Expr columns) const {
    Expr right = toWords(columns).sliceAxis(words.rank() - 1, 0, words.sizes().back());
    return b.create<WordMatmulOp>(words, Matrices{right, true}.plain(), Factors::Signed);
  }

  Expr multiplyBytes(Expr rows, Expr columns) const {
    if (b.failed())
      return rows;
    if (Expr padded = padDepth(rows, rowUnit);
        prefersBlas(rows.sizes().takeBack(2)[0], columns) && !mayBeMisaligned(padded))
      return b.createAs<GemmOp>(type, {}, padded, columns, ValueRange(), /*transpose_lhs=*/false,
                                /*transpose_rhs=*/true);
    rows = padDepth(rows, wordBytes);
    return multiplyWords(toWords(isa<MatmulOp>(op) ? inMemory(rows) : rows), columns);
  }

  Expr convolveBytes(Expr image, Expr filter, ConvGeometry g) const {
    g.zeroPoint -= image.dtype() == DType::U8 ? 128 : 0;
    int64_t zeroPoint = g.zeroPoint;
    image = inMemory(moveBytes(image, DType::I8));
    Expr columns = storeBytes(splitGroups(filter, g).moveAxis(2, 1)), sums;
    if (g.channelsPerGroup() % wordBytes != 0 || prefersBlas(g.windowCount(), columns)) {
      sums = multiplyBytes(unfold(padImage(image, g), g), columns);
    } else {
      // Its windows are then views of whole words.
      g.image.back() /= wordBytes;
      g.filter[g.spatialRank()] /= wordBytes;
      g.zeroPoint = static_cast<int32_t>(static_cast<uint8_t>(zeroPoint) * 0x01010101U);
      sums = multiplyWords(unfold(padImage(toWords(image), g), g), columns);
    }
    return removeOffset(mergeGroups(sums, g.features), zeroPoint, filter,
                        sequence(0, filter.rank() - 1));
  }

  ExprBuilder &b;
  Operation *op;
  LibraryPolicy policy;
  const DenseSet<Value> &weights;
  /// Of the result, and of the factors.
  DType type, factors;
};

} // namespace

LibraryPolicy LibraryPolicy::of(StringRef backend, bool allowsTf32) {
  return {llvm::StringSwitch<Use>(backend)
              .Case("generated", Use::Nothing)
              .Case("cublas", Use::Products)
              .Case("cudnn", Use::Everything)
              .Default(Use::WhatPays),
          allowsTf32};
}

Expr rewriteContraction(ExprBuilder &b, Operation *op, LibraryPolicy policy,
                        const DenseSet<Value> &weights) {
  return llvm::TypeSwitch<Operation *, Expr>(op)
      .Case<MatmulOp, ConvOp, ConvTransposeOp, ConvFilterOp>(
          [&](auto known) { return Rewriter(b, op, policy, weights).rewrite(known); })
      .Default(Expr());
}

} // namespace ingot::cuda
