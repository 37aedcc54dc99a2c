// Weights as small codes in blocks, which ops/dialect/Blocks.td describes.

#ifndef INGOT_OPS_COMPOSE_BLOCKCODES_H
#define INGOT_OPS_COMPOSE_BLOCKCODES_H

#include "ops/base/Expr.h"

namespace ingot {

inline bool areCodeBits(int64_t bits) { return bits == 2 || bits == 4 || bits == 8; }
inline int64_t middleCode(int64_t bits) { return int64_t{1} << (bits - 1); }
/// Whether products can unpack blocks of this length, and sum one in 32 bits.
inline bool isBlockLength(int64_t length) {
  return length >= 16 && length <= 16384 && llvm::isPowerOf2_64(length);
}

/// `ingot.round_blocks` takes a block that is no larger as zeros, so that 127 over it is finite.
constexpr double leastBlockMagnitude = 0x1p-120;

/// The codes in `bytes`, one to a u8, so that the last axis is longer.
Expr unpackCodes(Expr bytes, int64_t bits);
/// The reverse, for a last axis that fills whole bytes.
Expr packCodes(Expr codes, int64_t bits);
/// `matrix` with zeros after each row, up to `length`.
Expr padRows(Expr matrix, const Size &length);
/// `matrix`, padded, as [rows, blocks, length].
Expr splitBlocks(Expr matrix, int64_t length);

} // namespace ingot

#endif
