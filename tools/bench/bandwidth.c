/* Prints the GB/s at which the given number of threads read the given number of bytes, over and
 * over. */

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { Traffic = 512 << 20, HugePage = 2 << 20, MostThreads = 256, MostStreams = 8, Trials = 3 };
typedef uint64_t Line __attribute__((vector_size(64)));

typedef struct {
  const Line *lines;
  size_t count, streams, passes;
  uint64_t sum;
} Share;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void *readShare(void *argument) {
  Share *share = argument;
  size_t length = share->count / share->streams;
  Line sum = {0};
  for (size_t pass = 0; pass < share->passes; ++pass)
    for (size_t i = 0; i < length; ++i)
      for (size_t stream = 0; stream < share->streams; ++stream)
        sum += share->lines[stream * length + i];
  for (size_t lane = 0; lane < sizeof sum / sizeof sum[0]; ++lane)
    share->sum += sum[lane];
  return NULL;
}

static double timeReading(const Line *lines, size_t bytes, size_t threads, size_t streams) {
  pthread_t readers[MostThreads];
  Share shares[MostThreads];
  /* A little short of a power of two, so that the streams fall into different sets of the caches.
   */
  size_t count = bytes / sizeof(Line) / threads - 72;
  double start = now();
  for (size_t i = 0; i < threads; ++i) {
    shares[i] = (Share){lines + i * count, count, streams, Traffic / bytes, 0};
    if (pthread_create(&readers[i], NULL, readShare, &shares[i]))
      exit(1);
  }
  for (size_t i = 0; i < threads; ++i)
    pthread_join(readers[i], NULL);
  return now() - start;
}

int main(int argc, char **argv) {
  if (argc != 3)
    return 2;
  size_t threads = strtoul(argv[1], NULL, 10), bytes = strtoul(argv[2], NULL, 10);
  if (threads < 1 || threads > MostThreads || bytes < threads << 16 || Traffic % bytes != 0)
    return 2;
  Line *lines = aligned_alloc(HugePage, Traffic);
  if (!lines)
    return 1;
  madvise(lines, Traffic, MADV_HUGEPAGE);
  memset(lines, 1, bytes);
  double least = 1e9;
  /* Some CPUs prefetch several streams at once faster than one. */
  for (size_t streams = 1; streams <= MostStreams; streams *= 2)
    for (int trial = 0; trial < Trials; ++trial) {
      double seconds = timeReading(lines, bytes, threads, streams);
      least = seconds < least ? seconds : least;
    }
  printf("%f\n", Traffic / least * 1e-9);
  free(lines);
  return 0;
}
