/* Prints the float32 GFLOP/s of one core on independent multiply-adds. */

#include <stdio.h>
#include <time.h>

#ifdef __AVX512F__
enum { Lanes = 16 };
#else
enum { Lanes = 8 };
#endif
enum { Chains = 12, Steps = 2000000, Trials = 50 };
typedef float Vector __attribute__((vector_size(Lanes * sizeof(float))));

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(void) {
  volatile float unknown = 0.5f;
  double least = 1e9;
  for (int trial = 0; trial < Trials; ++trial) {
    Vector factor = (Vector){0} + unknown, sums[Chains];
    for (int i = 0; i < Chains; ++i)
      sums[i] = factor + (float)i;
    double start = now();
    for (int step = 0; step < Steps; ++step)
      for (int i = 0; i < Chains; ++i)
        sums[i] = sums[i] * factor + factor;
    for (int i = 0; i < Chains; ++i)
      __asm__ volatile("" : : "v"(sums[i]));
    double seconds = now() - start;
    least = seconds < least ? seconds : least;
  }
  printf("%f\n", 2.0 * Lanes * Chains * Steps / least * 1e-9);
  return 0;
}
