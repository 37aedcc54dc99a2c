// What the stand-ins for cuBLASLt and cuDNN share.

#ifndef INGOT_TESTS_STAND_IN_LIBRARIES_H
#define INGOT_TESTS_STAND_IN_LIBRARIES_H

#include "tests/stand-in/StandIn.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

namespace standin {

/// `Tf32` is float32 whose low bits a tensor core ignores.
enum class Number : uint8_t { F32, Tf32, F16, Bf16, I8, I32 };

inline int64_t bytesOf(Number type) {
  constexpr int64_t bytes[] = {4, 4, 2, 2, 1, 4};
  return bytes[static_cast<int>(type)];
}

/// Device memory that holds numbers of one type.
struct Numbers {
  double get(int64_t i) const {
    switch (type) {
    case Number::F32:
      return at<float>(i);
    case Number::Tf32:
      return std::isnan(at<float>(i)) ? NAN : std::bit_cast<float>(at<uint32_t>(i) & 0xFFFFE000);
    case Number::F16:
      return at<_Float16>(i);
    case Number::Bf16:
      return std::bit_cast<float>(uint32_t{at<uint16_t>(i)} << 16);
    case Number::I8:
      return at<int8_t>(i);
    case Number::I32:
      return at<int32_t>(i);
    }
    return NAN;
  }

  void set(int64_t i, double value) const {
    auto single = static_cast<float>(value);
    auto bits = std::bit_cast<uint32_t>(single);
    if (type == Number::I32)
      at<int32_t>(i) = static_cast<int32_t>(static_cast<int64_t>(value));
    else if (type == Number::F16)
      at<_Float16>(i) = static_cast<_Float16>(single);
    else if (type == Number::Bf16)
      at<uint16_t>(i) = std::isnan(single) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    else
      at<float>(i) = single;
  }

  std::vector<double> read() const {
    std::vector<double> all(count);
    for (int64_t i = 0; i < count; ++i)
      all[i] = get(i);
    return all;
  }

  template <typename T>
  T &at(int64_t i) const {
    return static_cast<T *>(const_cast<void *>(first))[i];
  }

  uintptr_t begin() const { return reinterpret_cast<uintptr_t>(first); }
  uintptr_t end() const { return begin() + count * bytesOf(type); }
  bool overlaps(const Numbers &other) const {
    return begin() < other.end() && other.begin() < end();
  }
  bool liesOn(CUcontext context, int64_t alignment) const {
    return begin() % std::max(alignment, bytesOf(type)) == 0 &&
           isOnDevice(context, first, end() - begin());
  }

  const void *first;
  Number type;
  int64_t count;
};

/// The first rule that a call breaks.
class Rules {
public:
  Rules &need(bool holds, const char *rule) {
    broken = broken || holds ? broken : rule;
    return *this;
  }

  /// Says which, if there is one.
  bool areBroken() const { return broken && refuse(CUDA_ERROR_INVALID_VALUE, broken); }

private:
  const char *broken = nullptr;
};

/// Runs the body of a library's function `name`. Gives `refused` unless `owner` is current, or is
/// null and some context is.
template <typename Status, typename Body>
Status callLibrary(const char *name, CUcontext owner, Status refused, Body body) {
  Status status{};
  CUresult result = callInContext(name, [&](CUcontext context) {
    if (owner && owner != context)
      return refuse(CUDA_ERROR_INVALID_CONTEXT, "the handle is not of the current context");
    status = body(context);
    return CUDA_SUCCESS;
  });
  return result == CUDA_SUCCESS ? status : refused;
}

/// So that no value outlasts a call there.
inline void spoilWorkspace(void *workspace, int64_t bytes) {
  constexpr int64_t edge = 4096;
  int64_t some = std::min(bytes, edge);
  std::memset(workspace, 0xFF, some);
  std::memset(static_cast<char *>(workspace) + bytes - some, 0xFF, some);
}

} // namespace standin

#endif
