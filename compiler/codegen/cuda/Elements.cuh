// Element types, and packs of neighbouring elements.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

__device__ inline u32 blockInGrid() { return blockIdx.x; }
__device__ inline u32 threadInBlock() { return threadIdx.x; }
__device__ inline float infinity() { return __uint_as_float(0x7F800000); }
__device__ inline float notANumber() { return __uint_as_float(0x7FC00000); }

// Integers are held unsigned, so that they wrap.
__device__ inline int asSigned(u8 x) { return static_cast<signed char>(x); }
__device__ inline int asSigned(u16 x) { return static_cast<short>(x); }
__device__ inline int asSigned(u32 x) { return static_cast<int>(x); }
__device__ inline i64 asSigned(u64 x) { return static_cast<i64>(x); }

template <typename T>
__device__ T magnitude(T x) {
  return asSigned(x) < 0 ? T(0 - x) : x;
}

/// `n / d` for two numbers below 2^31, where `reciprocal` is `(2^62 - 1) / d`. A GPU has no
/// instruction that divides integers.
template <typename I>
__device__ I divideBy(I n, u64 reciprocal) {
  return I(__umul64hi(u64(n) << 2, reciprocal + 1));
}

template <typename I>
__device__ I ceilDiv(I n, u32 d) {
  return (n + d - 1) / d;
}

struct f16 {
  f16() = default;
#ifdef __CUDA_ARCH__
  __device__ explicit f16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ explicit operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
  u16 bits;
#else
  explicit f16(float x) : value(static_cast<_Float16>(x)) {}
  explicit operator float() const { return value; }
  _Float16 value;
#endif
};

struct bf16 {
  bf16() = default;
  __device__ explicit bf16(float x) {
    u32 wide = __float_as_uint(x), nearestEven = wide + 0x7FFF + (wide >> 16 & 1);
    bits = x != x ? 0x7FC0 : nearestEven >> 16;
  }
  __device__ explicit operator float() const { return __uint_as_float(u32(bits) << 16); }
  u16 bits;
};

/// Aligned so that it moves in accesses of up to 128 bits.
template <typename T, int Width>
struct alignas((Width & (Width - 1)) != 0 ? sizeof(T)
               : sizeof(T) * Width < 16   ? sizeof(T) * Width
                                          : 16) Pack {
  __device__ T &operator[](u32 lane) { return lanes[lane]; }
  __device__ const T &operator[](u32 lane) const { return lanes[lane]; }
  T lanes[Width];
};

#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define FOR_LANES(width) UNROLLED for (u32 l = 0; l < (width); ++l)

template <int Width, typename T>
__device__ Pack<T, Width> loadPack(const T *first) {
  return *reinterpret_cast<const Pack<T, Width> *>(first);
}

template <int Width, typename T>
__device__ void storePack(T *first, const Pack<T, Width> &pack) {
  *reinterpret_cast<Pack<T, Width> *>(first) = pack;
}

template <int Width>
__device__ bool anyLane(const Pack<bool, Width> &mask) {
  bool any = false;
  FOR_LANES (Width)
    any |= mask[l];
  return any;
}

template <typename T, typename... Others>
__device__ T pick(u32 lane, T first, Others... others) {
  T all[] = {first, others...};
  return all[lane];
}
