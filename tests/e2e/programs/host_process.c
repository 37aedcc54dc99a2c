/* Prints how many threads a pool takes by default, and how many of the subnormal results of `net`
 * are 0 when its caller flushes such numbers. */

#include "net.h"

#include <dirent.h>
#include <stdio.h>
#include <xmmintrin.h>

static float x[NET_IN_X_COUNT];
static union {
  float numbers[NET_OUT_Y_COUNT];
  unsigned bits[NET_OUT_Y_COUNT];
} y;

int main(void) {
  ingot_model *model;
  ingot_context *context;
  for (int i = 0; i < NET_IN_X_COUNT; ++i)
    x[i] = 1e-20F;
  unsigned flushing = _mm_getcsr() | 0x8040;
  if (net_load(NULL, &model) || ingot_context_create(model, NULL, &context))
    return 1;
  _mm_setcsr(flushing);
  if (net_run(context, x, y.numbers) || (_mm_getcsr() & 0x8040) != 0x8040)
    return 1;

  int threads = 0, zeros = 0;
  DIR *tasks = opendir("/proc/self/task");
  if (!tasks)
    return 1;
  for (struct dirent *task; (task = readdir(tasks));)
    threads += task->d_name[0] != '.';
  closedir(tasks);
  for (int i = 0; i < NET_OUT_Y_COUNT; ++i)
    zeros += y.bits[i] == 0;
  printf("%d %d\n", threads, zeros);
  return 0;
}
