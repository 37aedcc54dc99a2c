#include "ops/compose/BlockCodes.h"

#include "ops/compose/Idioms.h"

namespace ingot {

Expr unpackCodes(Expr bytes, int64_t bits) {
  if (bits == 8 || bytes.builder().failed())
    return bytes;
  int64_t rank = bytes.rank();
  Expr shifts =
      positions(bytes.builder(), 8 / bits, rank, rank + 1, DType::U8) * static_cast<double>(bits);
  Expr codes = apply<BitAndOp>(apply<ShiftRightOp>(insertAxis(bytes, rank), shifts),
                               static_cast<double>((1 << bits) - 1));
  return codes.reshape(Sizes::join({bytes.sizes().dropBack(), bytes.sizes().back() * (8 / bits)}));
}

Expr packCodes(Expr codes, int64_t bits) {
  int64_t perByte = 8 / bits, last = codes.rank() - 1;
  auto field = [&](int64_t i) {
    return codes.sliceAxis(last, i, codes.sizes()[last] / perByte, perByte);
  };
  Expr bytes = field(0);
  for (int64_t i = 1; i < perByte; ++i)
    bytes = bytes + field(i) * static_cast<double>(1 << (i * bits));
  return bytes;
}

Expr padRows(Expr matrix, const Size &length) {
  if (matrix.builder().failed())
    return matrix;
  Sizes none(matrix.rank(), 0), after = none;
  after.back() = length - matrix.sizes().back();
  return matrix.pad(none, after);
}

Expr splitBlocks(Expr matrix, int64_t length) {
  Size blocks = ceilDiv(matrix.sizes()[1], length);
  return padRows(matrix, blocks * length).reshape({matrix.sizes()[0], blocks, length});
}

} // namespace ingot
