#include "compiler/codegen/cpu/WordTile.h"

#include "compiler/codegen/cpu/Intrinsics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

/// The instructions need whole registers, so the last of a row is filled up with zeros.
class WordTile {
public:
  WordTile(LoopBuilder &b, WordMatmulOp op, RegisterTile size, const TileAccess &access)
      : b(b), op(op), size(size), access(access), type(dtypeOf(op.getType())),
        lanes(b.target.getLanes(type)), vectors(ceilDiv(size.columns, lanes)) {}

  void build(const Sizes &depth, ArrayRef<Index> panel) {
    Values sums(size.rows * vectors, splat(b, b.real(type, 0), lanes));
    if (op.getOrder())
      sums = loopInOrder(panel, sums);
    else
      sums = loopOverSum(b, depth, sums, access, [&](const Index &k, Values &carried) {
        addStep(k, carried, /*isSafe=*/false);
      });
    if (int64_t rest = size.columns % lanes; rest != 0)
      for (int64_t row = 1; row <= size.rows; ++row)
        sums[row * vectors - 1] = extractLanes(b, sums[row * vectors - 1], 0, rest);
    finishTile(b, type, size, sums, access);
  }

private:
  /// Each run takes its safe steps first, and then the few others with slower instructions.
  Values loopInOrder(ArrayRef<Index> panel, const Values &zeros) {
    Sizes runs = sizesOf(op.getOrder()).takeBack(2);
    Size length = runs[1] - 1;
    auto addRun = [&](ArrayRef<Index> run, ValueRange before) {
      auto entry = [&](const Index &position) {
        Indices at(panel);
        at.append({run[0], position});
        return b.convert(b.read(op.getOrder(), at), DType::U16, DType::I64);
      };
      auto addSteps = [&](Value begin, Value end, ValueRange first, bool areSafe) {
        return b.loop(begin, end, length, first, [&](const Index &i, ValueRange carried) {
          Values sums = carried;
          access.prefetch({run[0] * length + i, 0, 1});
          addStep(run[0] * length + b.bind(entry(i + 1), length), sums, areSafe);
          return sums;
        });
      };
      Value safe = entry(0);
      Values sums = addSteps(b.number(0), safe, before, /*areSafe=*/true);
      return addSteps(safe, b.number(length), sums, /*areSafe=*/false);
    };
    return b.loops(runs[0], zeros, addRun, /*mostWrittenOut=*/1);
  }

  /// A word, and perhaps its even and its odd bytes as 16-bit factors.
  struct Word {
    Value whole, even, odd;
  };

  void addStep(const Index &k, Values &sums, bool isSafe) {
    bool splits =
        op.getFactors() != Factors::Bf16 && b.target.getByteDot() == ByteDot::Pairs && !isSafe;
    auto prepare = [&](Value words, bool isSigned) {
      Word word{words};
      if (splits)
        std::tie(word.even, word.odd) = splitBytes(b, words, isSigned);
      return word;
    };
    SmallVector<Word> panelRow;
    forRegisters(b, type, size.columns, [&](int64_t vector, const Index &column) {
      Value words = access.right(k, column);
      if ((vector + 1) * lanes > size.columns)
        words = fillLanes(b, words, lanes);
      panelRow.push_back(prepare(words, /*isSigned=*/true));
    });
    for (int64_t row = 0; row < size.rows; ++row) {
      Word left = prepare(splat(b, access.left(row, k), lanes), /*isSigned=*/false);
      for (int64_t vector = 0; vector < vectors; ++vector)
        sums[row * vectors + vector] = add(sums[row * vectors + vector], left, panelRow[vector]);
    }
  }

  Value add(Value sum, const Word &lhs, const Word &rhs) {
    ByteDot dot = b.target.getByteDot();
    if (op.getFactors() == Factors::Bf16)
      return addBf16Dots(b, sum, lhs.whole, rhs.whole);
    if (dot == ByteDot::Vnni || dot == ByteDot::Sdot)
      return addByteDots(b, dot == ByteDot::Sdot, sum, lhs.whole, rhs.whole);
    if (dot == ByteDot::None) {
      b.onLanes(lanes, [&](const Index &) { sum = op.addProducts(b, sum, lhs.whole, rhs.whole); });
      return sum;
    }
    auto plus = [&](Value terms) { sum = keepInOrder(b, arith::AddIOp::create(b, sum, terms)); };
    if (lhs.even) {
      plus(multiplyShortPairs(b, lhs.even, rhs.even));
      plus(multiplyShortPairs(b, lhs.odd, rhs.odd));
    } else {
      plus(widenPairs(b, multiplyBytePairs(b, lhs.whole, rhs.whole), 1));
    }
    return sum;
  }

  LoopBuilder &b;
  WordMatmulOp op;
  RegisterTile size;
  const TileAccess &access;
  DType type;
  int64_t lanes, vectors;
};

} // namespace

void buildWordTile(LoopBuilder &b, WordMatmulOp op, RegisterTile size, const Sizes &depth,
                   ArrayRef<Index> panel, const TileAccess &access) {
  WordTile(b, op, size, access).build(depth, panel);
}

} // namespace ingot::cpu
