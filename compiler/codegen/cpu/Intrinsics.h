// The few LLVM-dialect ops that kernels are built from, beside `arith`, `math` and `scf`.

#ifndef INGOT_COMPILER_CODEGEN_CPU_INTRINSICS_H
#define INGOT_COMPILER_CODEGEN_CPU_INTRINSICS_H

#include "ops/base/Support.h"

namespace ingot::cpu {

using Builder = mlir::ImplicitLocOpBuilder;

/// A function with the signature of `abi::Kernel`; returns its body, with the terminator in place.
Block *createKernelFunction(Builder &b, StringRef name);
Value loadOperandPointer(Builder &b, Value operands, int64_t number);

/// `offset` counts elements. A vector of offsets gives a vector of addresses.
Value offsetPointer(Builder &b, Value pointer, Type element, Value offset);
/// Reads neighbouring elements, or gathers from a vector of addresses. `mask` may be null.
Value loadFrom(Builder &b, Type type, Value address, Value mask = {});
/// Reads every `stride`th element, and touches no memory beyond the first and the last of them.
Value loadStrided(Builder &b, Type vector, Value address, int64_t stride);
/// The elements at `offsets` from `address`, with one load.
Value loadRepeated(Builder &b, Type element, Value address, ArrayRef<int32_t> offsets);
void storeTo(Builder &b, Value value, Value address, Value mask = {});
/// Asks for a cache line that will be read soon. Any address is safe.
void prefetch(Builder &b, Value address);
/// Lets no value stay in the first `count` vector registers of x86. LLVM sometimes keeps the
/// constants of other loops there, and spills the sums of a tile for them.
void clearVectorRegisters(Builder &b, int64_t count);

Value splat(Builder &b, Value scalar, int64_t lanes);
Value extractLane(Builder &b, Value vector, int64_t lane);
/// Lanes `first` to `first + count`; a scalar if `count` is 1.
Value extractLanes(Builder &b, Value vector, int64_t first, int64_t count);
/// `whole` with its leading lanes replaced by `part`, a scalar or a narrower vector.
Value replaceLeadingLanes(Builder &b, Value whole, Value part);
/// Vectors of one type, whose number is a power of two, end to end.
Value joinLanes(Builder &b, ArrayRef<Value> parts);
/// `part`, a scalar or a vector, followed by zeros.
Value fillLanes(Builder &b, Value part, int64_t lanes);
/// The columns of a square matrix, whose side is a power of two, from its rows.
SmallVector<Value> transposeLanes(Builder &b, SmallVector<Value> rows);
/// Lane `i` is the sum of the lanes of `rows[i]`. The rows make such a square too.
Value sumEachRow(Builder &b, SmallVector<Value> rows);
/// Lane `i` is lane `sources[i]` of `vector`.
Value permuteLanes(Builder &b, Value vector, ArrayRef<int32_t> sources);
Value anyLane(Builder &b, Value mask);

/// The bytes at `positions`, a vector of bytes, among the 256 that `table` points to. A gather
/// takes half as long again.
Value loadPerLane(Builder &b, Value table, Value positions);
/// The same for AVX-512, with positions of i32.
Value permuteTable(Builder &b, Value table, Value positions);

// Products of bytes, which come four to each lane of i32. They follow `ByteDot`.

/// `vector`, which x86 must compute in this order among others like it. LLVM would finish one sum
/// of a tile before it starts the next, and spill all that they share.
Value keepInOrder(Builder &b, Value vector);
/// The i16 sums of neighbouring products, which saturate.
Value multiplyBytePairs(Builder &b, Value unsignedBytes, Value signedBytes);
/// Each lane of `shorts` holds two i16, and of `bytes` two i8. Gives the i32 sums of their
/// products.
Value multiplyShortsByBytes(Builder &b, Value shorts, Value bytes);
/// The i32 sums of neighbouring i16, times `factor`.
Value widenPairs(Builder &b, Value pairs, int16_t factor);
/// `sums` plus each lane's four products. `lhs` is unsigned on x86, and signed on Arm.
Value addByteDots(Builder &b, bool isArm, Value sums, Value lhs, Value rhs);
/// `sums` plus the two products of bfloat16 in each lane.
Value addBf16Dots(Builder &b, Value sums, Value lhs, Value rhs);

/// Calls a function of the C library on each lane.
Value callPerLane(Builder &b, StringRef function, Value x);
/// Calls a C function that returns an `int`.
Value callForStatus(Builder &b, StringRef function, ValueRange arguments);
Value addressAsInteger(Builder &b, Value pointer);

} // namespace ingot::cpu

#endif
