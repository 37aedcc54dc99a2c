#include "ops/base/Tensor.h"

#include "ops/base/BulkLoops.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/MemAlloc.h"

#include <bit>
#include <cmath>
#include <sys/mman.h>

namespace ingot {
namespace {

class BFloat16 {
public:
  explicit BFloat16(double value) {
    auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    uint32_t nearestEven = wide + 0x7FFF + ((wide >> 16) & 1);
    bits = std::isnan(value) ? 0x7FC0 : nearestEven >> 16;
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

private:
  uint16_t bits;
};

/// Calls `visit` with `data` as a pointer to the C++ type of `dtype`.
template <typename Visitor>
auto withElements(DType dtype, void *data, Visitor visit) {
  switch (dtype) {
  case DType::F16:
    return visit(static_cast<_Float16 *>(data));
  case DType::BF16:
    return visit(static_cast<BFloat16 *>(data));
  case DType::F32:
    return visit(static_cast<float *>(data));
  case DType::F64:
    return visit(static_cast<double *>(data));
  case DType::I8:
    return visit(static_cast<int8_t *>(data));
  case DType::Bool:
  case DType::U8:
    return visit(static_cast<uint8_t *>(data));
  case DType::I16:
    return visit(static_cast<int16_t *>(data));
  case DType::U16:
    return visit(static_cast<uint16_t *>(data));
  case DType::I32:
    return visit(static_cast<int32_t *>(data));
  case DType::U32:
    return visit(static_cast<uint32_t *>(data));
  case DType::I64:
    return visit(static_cast<int64_t *>(data));
  case DType::U64:
    return visit(static_cast<uint64_t *>(data));
  }
  llvm_unreachable("unknown element type");
}

int64_t saturate(double value, int bits) {
  if (std::isnan(value))
    return 0;
  if (std::abs(value) >= (bits == 64 ? 0x1p63 : 0x1p31))
    return value > 0 ? llvm::maxIntN(bits) : llvm::minIntN(bits);
  return static_cast<int64_t>(value);
}

} // namespace

static std::shared_ptr<char> adoptAligned(void *memory, size_t boundary = Tensor::alignment) {
  return {std::shared_ptr<void>(memory, std::free),
          static_cast<char *>(memory) + llvm::offsetToAlignedAddr(memory, llvm::Align(boundary))};
}

Tensor::Tensor(DType dtype, ArrayRef<int64_t> shape)
    : elementType(dtype), sizes(shape),
      storage(adoptAligned(llvm::safe_calloc(byteSize() + alignment, 1))) {}

Tensor Tensor::sharing(DType dtype, ArrayRef<int64_t> shape, std::shared_ptr<char> storage) {
  Tensor tensor;
  tensor.elementType = dtype;
  tensor.sizes = Shape(shape);
  tensor.storage = std::move(storage);
  return tensor;
}

Tensor Tensor::uninitialized(DType dtype, ArrayRef<int64_t> shape) {
  // The first touch of small pages takes longer than the copy that fills them.
  constexpr size_t hugePage = size_t{2} << 20;
  size_t bytes = product(shape) * byteSizeOf(dtype);
  size_t boundary = bytes >= hugePage ? hugePage : alignment;
  std::shared_ptr<char> storage = adoptAligned(llvm::safe_malloc(bytes + boundary), boundary);
  if (bytes >= hugePage)
    madvise(storage.get(), llvm::alignDown(bytes, hugePage), MADV_HUGEPAGE);
  return sharing(dtype, shape, std::move(storage));
}

Tensor Tensor::fromSums(Type type, ArrayRef<double> sums) {
  Tensor tensor(type);
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    tensor.setSum(i, sums[i]);
  return tensor;
}

RankedTensorType Tensor::type(MLIRContext *context) const {
  return RankedTensorType::get(sizes, toType(elementType, context));
}

double Tensor::real(int64_t position) const {
  return withElements(elementType, data(),
                      [&](auto *elements) { return static_cast<double>(elements[position]); });
}

int64_t Tensor::integer(int64_t position) const {
  if (elementType == DType::I64 || elementType == DType::U64)
    return reinterpret_cast<int64_t *>(data())[position];
  return saturate(real(position), 64);
}

Whole Tensor::whole(int64_t position) const {
  int64_t bits = integer(position);
  return elementType == DType::U64 ? Whole{static_cast<uint64_t>(bits)} : Whole{bits};
}

void Tensor::setReal(int64_t position, double value) {
  if (elementType == DType::Bool)
    return setInteger(position, value != 0);
  if (elementType == DType::U64 && value >= 0x1p63)
    return setInteger(position, saturate(value - 0x1p63, 64) + INT64_MIN);
  bool needs64Bits = byteSizeOf(elementType) == 8 || elementType == DType::U32;
  withElements(elementType, data(), [&]<typename T>(T *elements) {
    if constexpr (std::is_integral_v<T>)
      elements[position] = static_cast<T>(saturate(value, needs64Bits ? 64 : 32));
    else
      elements[position] = static_cast<T>(value);
  });
}

void Tensor::setInteger(int64_t position, int64_t value) {
  if (elementType == DType::Bool)
    value = value != 0;
  withElements(elementType, data(),
               [&]<typename T>(T *elements) { elements[position] = static_cast<T>(value); });
}

void Tensor::setSum(int64_t position, double sum) {
  if (isFloat(elementType))
    setReal(position, sum);
  else
    setInteger(position, saturate(sum, 64));
}

void Tensor::setFrom(int64_t position, const Tensor &source, int64_t sourcePosition) {
  withElements(elementType, data(), [&]<typename T>(T *elements) {
    elements[position] = reinterpret_cast<const T *>(source.data())[sourcePosition];
  });
}

std::vector<double> Tensor::reals() const {
  std::vector<double> values(size());
  for (auto [i, value] : llvm::enumerate(values))
    value = real(static_cast<int64_t>(i));
  return values;
}

Tensor Tensor::reshaped(ArrayRef<int64_t> shape) const {
  Tensor result = *this;
  result.sizes = Shape(shape);
  return result;
}

Tensor Tensor::converted(DType dtype) const {
  if (dtype == elementType)
    return *this;
  Tensor result(dtype, sizes);
  for (int64_t i = 0, count = size(); i < count; ++i) {
    if (isFloat(elementType) || (elementType == DType::U64 && isFloat(dtype)))
      result.setReal(i, real(i));
    else
      result.setInteger(i, integer(i));
  }
  return result;
}

Tensor Tensor::strided(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides, int64_t offset) const {
  Tensor result = uninitialized(elementType, shape);
  result.assign(shape, {rowMajorStrides(shape)}, *this, {strides, offset});
  return result;
}

void Tensor::assign(ArrayRef<int64_t> shape, Strided to, const Tensor &source, Strided from) {
  int64_t bytes = byteSizeOf(elementType);
  if (product(shape) > 0)
    copyStrided(shape, bytes, data() + to.offset * bytes, to.strides,
                source.data() + from.offset * bytes, from.strides);
}

const Tensor *findArray(const NamedTensors *arrays, const std::string &name) {
  return arrays && arrays->contains(name) ? &arrays->find(name)->second : nullptr;
}

Integers rowMajorStrides(ArrayRef<int64_t> shape) {
  Integers strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

template <typename OnReals, typename OnIntegers, typename... Operands>
static Tensor mapEach(OnReals onReals, OnIntegers onIntegers, const Tensor &first,
                      const Operands &...others) {
  Tensor result = Tensor::uninitialized(first.dtype(), first.shape());
  forRanges(result.size(), 1, [&](int64_t begin, int64_t end) {
    withElements(first.dtype(), result.data(), [&]<typename T>(T *elements) {
      if constexpr (std::is_integral_v<T>) {
        for (int64_t i = begin; i < end; ++i)
          result.setWhole(i, onIntegers(first.whole(i), others.whole(i)...));
      } else {
        auto apply = [&](const auto *...operands) {
          for (int64_t i = begin; i < end; ++i)
            elements[i] = static_cast<T>(onReals(static_cast<double>(operands[i])...));
        };
        apply(reinterpret_cast<const T *>(first.data()),
              reinterpret_cast<const T *>(others.data())...);
      }
    });
  });
  return result;
}

Tensor mapElements(ArrayRef<Tensor> operands, double (*onReals)(double),
                   Whole (*onIntegers)(Whole)) {
  return mapEach(onReals, onIntegers, operands[0]);
}

Tensor mapElements(ArrayRef<Tensor> operands, double (*onReals)(double, double),
                   Whole (*onIntegers)(Whole, Whole)) {
  return mapEach(onReals, onIntegers, operands[0], operands[1]);
}

} // namespace ingot
