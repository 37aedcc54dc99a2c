/* Counts a program's allocations by defining malloc. */

#include <stddef.h>

#ifdef SANITIZED /* The sanitizer has its own malloc. */
static long allocations = 1;
#else
static long allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_memalign(size_t, size_t);
static void *counted(void *memory) {
  __atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED);
  return memory;
}
void *malloc(size_t size) { return counted(__libc_malloc(size)); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
int posix_memalign(void **memory, size_t alignment, size_t size) {
  *memory = counted(__libc_memalign(alignment, size));
  return !*memory;
}
#endif
