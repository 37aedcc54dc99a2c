// What CUDA gives a kernel, for the host's compiler. Blocks run one at a time, so a static
// variable serves as shared memory.

#ifndef INGOT_TESTS_STAND_IN_BUILTINS_H
#define INGOT_TESTS_STAND_IN_BUILTINS_H

#define __global__
#define __device__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(threads, blocks)

extern "C" {

struct StandInPosition {
  unsigned x;
};
extern StandInPosition blockIdx, threadIdx;

void __syncthreads();
unsigned long long standInShuffle(unsigned members, unsigned long long bits, int distance);

// Parsing <math.h> would take longer than most modules.
#ifndef INGOT_TESTS_STAND_IN_STANDIN_H
double atan(double), cos(double), erf(double), erfc(double), exp(double), expm1(double),
    fabs(double), floor(double), fma(double, double, double), fmod(double, double), log(double),
    log1p(double), pow(double, double), sin(double), sqrt(double), tanh(double);
float atanf(float), cosf(float), erff(float), erfcf(float), expf(float), expm1f(float),
    fabsf(float), floorf(float), fmaf(float, float, float), fmaxf(float, float),
    fmodf(float, float), logf(float), log1pf(float), powf(float, float), sinf(float), sqrtf(float),
    tanhf(float);
#endif
}

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return __extension__ static_cast<unsigned __int128>(a) * b >> 64;
}

inline void __threadfence() {}
inline unsigned atomicInc(unsigned *counter, unsigned last) {
  unsigned old = *counter;
  *counter = old >= last ? 0 : old + 1;
  return old;
}

template <typename T>
T __shfl_xor_sync(unsigned members, T value, int distance) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(value));
  bits = standInShuffle(members, bits, distance);
  __builtin_memcpy(&value, &bits, sizeof(value));
  return value;
}

struct StandInKernel {
  /// The pointers come first.
  unsigned long parameters, pointers;
  void (*call)(const unsigned long long *words);
};

template <typename T>
T standInArgument(unsigned long long word) {
  T argument;
  __builtin_memcpy(static_cast<void *>(&argument), &word, sizeof(T));
  return argument;
}

template <auto Kernel, typename... Parameters>
constexpr StandInKernel standInDescribe(void (*)(Parameters...)) {
  auto call = [](const unsigned long long *words) {
    // Braces evaluate their elements in order, which a call does not.
    struct InOrder {
      InOrder(Parameters... arguments) { Kernel(arguments...); }
    };
    InOrder{standInArgument<Parameters>(*words++)...};
  };
  return {sizeof...(Parameters), (0UL + ... + __is_pointer(Parameters)), call};
}

#define STANDIN_EXPORT(name)                                                                       \
  extern "C" const StandInKernel name##_entry = standInDescribe<name>(name);

#endif
