#include "compiler/codegen/cpu/WordTile.h"

#include "compiler/codegen/cpu/Intrinsics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {

/// `sum` plus the products of a register of words on each side.
static Value addWordProducts(LoopBuilder &b, WordMatmulOp op, Value sum, Value lhs, Value rhs) {
  if (op.getFactors() == Factors::Bf16)
    return addBf16Dots(b, sum, lhs, rhs);
  switch (ByteDot dot = b.target.getByteDot()) {
  case ByteDot::Vnni:
  case ByteDot::Sdot:
    return addByteDots(b, dot == ByteDot::Sdot, sum, lhs, rhs);
  case ByteDot::Pairs: {
    Value terms = op.getFactors() == Factors::Shorts
                      ? multiplyShortsByBytes(b, lhs, rhs)
                      : widenPairs(b, multiplyBytePairs(b, lhs, rhs), 1);
    return keepInOrder(b, arith::AddIOp::create(b, sum, terms));
  }
  case ByteDot::None:
    b.onLanes(b.target.getLanes(DType::I32),
              [&](const Index &) { sum = op.addProducts(b, sum, lhs, rhs); });
  }
  return sum;
}

/// The instructions need whole registers, so the last of a row is filled up with zeros.
void buildWordTile(LoopBuilder &b, WordMatmulOp op, RegisterTile size, const Sizes &depth,
                   const TileAccess &access) {
  DType type = dtypeOf(op.getType());
  int64_t lanes = b.target.getLanes(type), vectors = ceilDiv(size.columns, lanes);
  auto addStep = [&](const Index &k, Values &sums) {
    Values panelRow;
    forRegisters(b, type, size.columns, [&](int64_t vector, const Index &column) {
      Value words = access.right(k, column);
      panelRow.push_back((vector + 1) * lanes > size.columns ? fillLanes(b, words, lanes) : words);
    });
    for (int64_t row = 0; row < size.rows; ++row) {
      Value left = splat(b, access.left(row, k), lanes);
      for (auto [sum, right] : llvm::zip(llvm::drop_begin(sums, row * vectors), panelRow))
        sum = addWordProducts(b, op, sum, left, right);
    }
  };
  Values zeros(size.rows * vectors, splat(b, b.real(type, 0), lanes));
  Values sums = loopOverSum(b, depth, zeros, access, addStep);
  if (int64_t rest = size.columns % lanes; rest != 0)
    for (int64_t row = 1; row <= size.rows; ++row)
      sums[row * vectors - 1] = extractLanes(b, sums[row * vectors - 1], 0, rest);
  finishTile(b, type, size, sums, access);
}

} // namespace ingot::cpu
