// What CUDA gives a kernel, for the host's compiler. Blocks run one at a time, so a static
// variable serves as shared memory.

#ifndef INGOT_TESTS_STAND_IN_BUILTINS_H
#define INGOT_TESTS_STAND_IN_BUILTINS_H

#define __global__
#define __device__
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
    fabsf(float), floorf(float), fmaf(float, float, float), fmodf(float, float), logf(float),
    log1pf(float), powf(float, float), sinf(float), sqrtf(float), tanhf(float);
#endif
}

inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

template <typename T>
T __shfl_xor_sync(unsigned members, T value, int distance) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(value));
  bits = standInShuffle(members, bits, distance);
  __builtin_memcpy(&value, &bits, sizeof(value));
  return value;
}

template <typename... Pointers>
constexpr unsigned long standInCount(void (*)(Pointers...)) {
  return sizeof...(Pointers);
}

template <typename... Pointers>
void standInCall(void (*kernel)(Pointers...), void **pointers) {
  // Braces evaluate their elements in order, which a call does not.
  struct InOrder {
    InOrder(void (*callee)(Pointers...), Pointers... arguments) { callee(arguments...); }
  };
  InOrder{kernel, static_cast<Pointers>(*pointers++)...};
}

#define STANDIN_EXPORT(name)                                                                       \
  extern "C" const unsigned long name##_count = standInCount(name);                                \
  extern "C" void name##_entry(void **pointers) { standInCall(name, pointers); }

#endif
