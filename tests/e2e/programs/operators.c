// Functions for custom operators, which show what they are handed.

#include <stdint.h>
#include <string.h>

/// Gives its first input doubled, and then a list: the ranks and sizes of both, the length of a
/// text, and a pair of integers.
int describe(const void *const *inputs, void *const *outputs, const int64_t *const *shapes,
             const int64_t *ranks) {
  int64_t count = 1, *facts = outputs[1];
  for (int64_t axis = 0; axis < ranks[0]; ++axis)
    count *= shapes[0][axis];
  for (int64_t i = 0; i < count; ++i)
    ((int32_t *)outputs[0])[i] = 2 * ((const int32_t *)inputs[0])[i];
  *facts++ = ranks[0];
  *facts++ = ranks[3];
  *facts++ = count;
  *facts++ = shapes[3][0];
  *facts++ = (int64_t)strlen(inputs[1]);
  memcpy(facts, inputs[2], 2 * sizeof(int64_t));
  return count > 0 && *(const int32_t *)inputs[0] < 0 ? -5 : 0;
}
