// An exponential moving average along each row. smooth.json describes it to Ingot.

#include <math.h>
#include <stdint.h>

int smooth(const void *const *inputs, void *const *outputs, const int64_t *const *shapes,
           const int64_t *ranks) {
  (void)ranks;
  const float *x = inputs[0], decay = *(const float *)inputs[1];
  float *y = outputs[0];
  for (int64_t row = 0, length = shapes[0][1]; row < shapes[0][0]; ++row) {
    float average = 0;
    for (int64_t i = row * length; i < (row + 1) * length; ++i) {
      if (!isfinite(x[i]))
        return 1;
      y[i] = average = decay * average + (1 - decay) * x[i];
    }
  }
  return 0;
}

/// The same filter, from the end of each row.
int smooth_gradient(const void *const *inputs, void *const *outputs, const int64_t *const *shapes,
                    const int64_t *ranks) {
  (void)ranks;
  const float decay = *(const float *)inputs[1], *dy = inputs[2];
  float *dx = outputs[0];
  for (int64_t row = 0, length = shapes[0][1]; row < shapes[0][0]; ++row) {
    float average = 0;
    for (int64_t i = (row + 1) * length; i-- > row * length;)
      dx[i] = average = decay * average + (1 - decay) * dy[i];
  }
  return 0;
}
