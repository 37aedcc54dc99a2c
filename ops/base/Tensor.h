// Arrays in the compiler's own memory: weights, inputs and the interpreter's values.

#ifndef INGOT_OPS_BASE_TENSOR_H
#define INGOT_OPS_BASE_TENSOR_H

#include "ops/base/DType.h"

#include "llvm/ADT/MapVector.h"

#include <map>
#include <memory>

namespace ingot {

/// Some of a tensor's elements: the one at `index` lies at `offset + dot(index, strides)`.
struct Strided {
  ArrayRef<int64_t> strides;
  int64_t offset = 0;
};

/// A dense row-major array. Copies share their elements.
class Tensor {
public:
  /// Starting on a cache line lets a tensor serve as an arena, and keeps timings fair.
  static constexpr size_t alignment = 64;

  Tensor() = default;
  /// Filled with zeros.
  Tensor(DType dtype, ArrayRef<int64_t> shape);
  explicit Tensor(Type type) : Tensor(dtypeOf(type), cast<ShapedType>(type).getShape()) {}
  /// For a caller that sets every element.
  static Tensor uninitialized(DType dtype, ArrayRef<int64_t> shape);
  /// Its elements are those at `storage`, which must start at a multiple of `alignment`.
  static Tensor sharing(DType dtype, ArrayRef<int64_t> shape, std::shared_ptr<char> storage);
  static Tensor fromSums(Type type, ArrayRef<double> sums);

  DType dtype() const { return elementType; }
  ArrayRef<int64_t> shape() const { return sizes; }
  int64_t size() const { return product(sizes); }
  int64_t byteSize() const { return size() * byteSizeOf(elementType); }
  char *data() const { return storage.get(); }
  RankedTensorType type(MLIRContext *context) const;

  /// Any element type can be read and written either way; writes convert as `ingot.cast` does.
  double real(int64_t position) const;
  /// A u64 wraps.
  int64_t integer(int64_t position) const;
  Whole whole(int64_t position) const;
  void setReal(int64_t position, double value);
  void setInteger(int64_t position, int64_t value);
  void setWhole(int64_t position, Whole value) {
    setInteger(position, static_cast<int64_t>(value));
  }
  /// As `setReal`, but for an integer type the whole number wraps, as a sum in that type would.
  void setSum(int64_t position, double sum);
  /// Copies an element of a tensor of the same type.
  void setFrom(int64_t position, const Tensor &source, int64_t sourcePosition);
  std::vector<double> reals() const;

  Tensor reshaped(ArrayRef<int64_t> shape) const;
  Tensor converted(DType dtype) const;
  /// A copy whose element `i` comes from position `offset + dot(i, strides)`.
  Tensor strided(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides, int64_t offset = 0) const;
  /// For each index of `shape`, copies an element of `source`, which has the same type.
  void assign(ArrayRef<int64_t> shape, Strided to, const Tensor &source, Strided from);

private:
  DType elementType = DType::F32;
  Shape sizes;
  std::shared_ptr<char> storage;
};

/// Arrays by name, in the order of their file.
using NamedTensors = llvm::MapVector<std::string, Tensor, std::map<std::string, unsigned>>;

/// Null if `arrays` is, or lacks the name.
const Tensor *findArray(const NamedTensors *arrays, const std::string &name);

Integers rowMajorStrides(ArrayRef<int64_t> shape);

/// Calls `visit(position, offset)` for each index of `shape` in row-major order, where `offset`
/// is `start + dot(index, strides)`.
template <typename Visitor>
void forEachOffset(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides, int64_t start,
                   Visitor visit) {
  Integers index(shape.size(), 0);
  for (int64_t position = 0, count = product(shape); position < count; ++position) {
    visit(position, start);
    for (size_t axis = shape.size(); axis-- > 0;) {
      start += strides[axis];
      if (++index[axis] < shape[axis])
        break;
      start -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

/// Applies the function that suits the operands' element type to each position.
Tensor mapElements(ArrayRef<Tensor> operands, double (*onReals)(double),
                   Whole (*onIntegers)(Whole));
Tensor mapElements(ArrayRef<Tensor> operands, double (*onReals)(double, double),
                   Whole (*onIntegers)(Whole, Whole));

} // namespace ingot

#endif
