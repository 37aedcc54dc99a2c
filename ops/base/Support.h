// Names and small helpers that the whole compiler uses.

#ifndef INGOT_OPS_BASE_SUPPORT_H
#define INGOT_OPS_BASE_SUPPORT_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace mlir::arith {}
namespace mlir::func {}
namespace mlir::math {}
namespace mlir::scf {}

namespace ingot {

namespace arith = mlir::arith;
namespace func = mlir::func;
namespace math = mlir::math;
namespace scf = mlir::scf;

using llvm::ArrayRef, llvm::DenseMap, llvm::DenseSet, llvm::SmallVector, llvm::SmallVectorImpl,
    llvm::StringRef;
using llvm::cast, llvm::dyn_cast, llvm::isa;
using llvm::Error, llvm::Expected, llvm::function_ref, llvm::Twine;
using mlir::Attribute, mlir::Block, mlir::BlockArgument, mlir::Location, mlir::MLIRContext;
using mlir::failed, mlir::failure, mlir::FailureOr, mlir::LogicalResult, mlir::success;
using mlir::ModuleOp, mlir::OpBuilder, mlir::Operation, mlir::OpOperand;
using mlir::RankedTensorType, mlir::ShapedType, mlir::Type, mlir::Value, mlir::ValueRange;

using Integers = SmallVector<int64_t, 4>;
/// The size of each axis.
using Shape = Integers;
/// The numbers of some axes, or of all in a new order.
using Axes = Integers;

/// No tensor is larger, which keeps every size and offset far from overflow.
constexpr int64_t maxElements = int64_t{1} << 48;
/// The largest array that the compiler itself unpacks or computes, and that a run holds.
constexpr int64_t maxComputedBytes = int64_t{16} << 30, maxTensorBytes = int64_t{1} << 40;
/// The most axes that a tensor of the source graph may have.
constexpr size_t maxRank = 32;

inline int64_t product(ArrayRef<int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

/// Whether no size is negative and the product of the non-zero ones is at most `maxElements`.
inline bool isValidShape(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  for (int64_t size : shape)
    if (size < 0 || llvm::MulOverflow(count, std::max<int64_t>(size, 1), count) ||
        count > maxElements)
      return false;
  return true;
}

inline int64_t ceilDiv(int64_t a, int64_t b) { return llvm::divideCeilSigned(a, b); }
inline int64_t roundUp(int64_t a, int64_t b) { return ceilDiv(a, b) * b; }

/// `begin`, `begin + 1`, ..., `end - 1`.
inline Integers sequence(int64_t begin, int64_t end) {
  Integers numbers;
  for (int64_t i = begin; i < end; ++i)
    numbers.push_back(i);
  return numbers;
}

inline Integers join(std::initializer_list<ArrayRef<int64_t>> parts) {
  Integers all;
  for (ArrayRef<int64_t> part : parts)
    llvm::append_range(all, part);
  return all;
}

/// Element `i` of the result is `items[order[i]]`.
template <typename Range>
auto permute(const Range &items, ArrayRef<int64_t> order) {
  return llvm::map_to_vector<4>(order, [&](int64_t i) { return items[i]; });
}

inline Axes invert(ArrayRef<int64_t> order) {
  Axes inverse(order.size());
  for (auto [to, from] : llvm::enumerate(order))
    inverse[from] = static_cast<int64_t>(to);
  return inverse;
}

/// As users write shapes: `(1, 3, 224, 224)`, with `?` for an unknown size.
inline std::string formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t size) {
    return ShapedType::isDynamic(size) ? std::string("?") : std::to_string(size);
  };
  return "(" + llvm::join(llvm::map_range(shape, format), ", ") + ")";
}

template <typename... Args>
Error makeError(const char *format, Args &&...args) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Args>(args)...).str());
}

} // namespace ingot

#endif
