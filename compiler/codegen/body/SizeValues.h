// Sizes that vary, as numbers inside a kernel.

#ifndef INGOT_COMPILER_CODEGEN_BODY_SIZEVALUES_H
#define INGOT_COMPILER_CODEGEN_BODY_SIZEVALUES_H

#include "ops/base/Size.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace ingot {

/// Computes each size once, as an i64, at the start of a kernel.
class SizeValues {
public:
  /// For an `n` below `limit`, `n / divisor` is `n * factor >> shift`. Unlike a division this is
  /// quick, has a vector form and cannot trap, so LLVM may move it out of any loop.
  struct Reciprocal {
    static constexpr int64_t limit = int64_t{1} << 31;
    Value factor, shift;
  };

  /// The code goes before `end`. `dimensions` has the value of each by its name, and `outer`, if
  /// any, knows the others.
  SizeValues(Operation *end, llvm::StringMap<Value> dimensions, SizeValues *outer = nullptr)
      : b(end->getLoc(), end), dimensions(std::move(dimensions)), outer(outer) {}

  Value get(const Size &size);
  /// `divisor` is below `Reciprocal::limit`. Where it is not positive it counts as 1.
  Reciprocal invert(const Size &divisor);
  /// The number of bits that `size`, which is not negative, takes.
  Value countBits(const Size &size);

private:
  struct ByForm {
    bool operator()(const Size &lhs, const Size &rhs) const { return lhs.compareForm(rhs) < 0; }
  };

  bool isOuter(const Size &size) const;
  Value build(const SizeAtom &atom);
  Value divide(Value numerator, const Size &divisor);

  mlir::ImplicitLocOpBuilder b;
  llvm::StringMap<Value> dimensions;
  SizeValues *outer;
  std::map<Size, Value, ByForm> known;
  std::map<Size, Reciprocal, ByForm> reciprocals;
};

} // namespace ingot

#endif
