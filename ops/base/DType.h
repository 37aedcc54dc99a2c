// The element types that Ingot computes with.

#ifndef INGOT_OPS_BASE_DTYPE_H
#define INGOT_OPS_BASE_DTYPE_H

#include "ops/base/Support.h"

namespace ingot {

enum class DType : uint8_t { F16, BF16, F32, F64, Bool, I8, U8, I16, U16, I32, U32, I64, U64 };
constexpr DType lastDType = DType::U64;

/// Holds a number of any integer type.
__extension__ using Whole = __int128;

inline bool isFloat(DType type) { return type <= DType::F64; }
inline bool isByte(DType type) { return type == DType::I8 || type == DType::U8; }
/// True for booleans too.
bool isUnsigned(DType type);
int64_t byteSizeOf(DType type);
/// The least and the greatest number of an integer type of at most 32 bits.
std::pair<int64_t, int64_t> rangeOf(DType type);

/// The short name: `f32`, `u8`, `bool`.
StringRef nameOf(DType type);
/// Reads a short name or NumPy's: `f32` or `float32`.
std::optional<DType> parseDType(StringRef name);

Type toType(DType type, MLIRContext *context);
/// The element type of a scalar or shaped type, if Ingot supports it.
std::optional<DType> findDType(Type type);
DType dtypeOf(Type type);
inline DType dtypeOf(Value value) { return dtypeOf(value.getType()); }

/// The size of a tensor or buffer whose sizes are all numbers.
int64_t byteSizeOf(Type type);
/// Whether inference has found its element type and all its sizes.
bool isKnownTensor(Type type);
/// As in `f32 (1, 10)`.
std::string formatType(Type type);

} // namespace ingot

#endif
