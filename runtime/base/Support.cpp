#include "runtime/base/Support.h"

#include <cstdarg>
#include <cstdio>
#include <ctime>
#include <sys/mman.h>

namespace ingot::runtime {

static thread_local char lastError[longestError];

ingot_status fail(ingot_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(lastError, sizeof(lastError), format, arguments);
  va_end(arguments);
  // The program may ask another artifact's runtime, whose buffer is as long.
  if (const char *asked = ingot_last_error(); asked != lastError)
    std::memcpy(const_cast<char *>(asked), lastError, std::strlen(lastError) + 1);
  return status;
}

double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

void *allocate(size_t bytes) {
  constexpr size_t hugePage = size_t{2} << 20;
  bool isHuge = bytes >= hugePage;
  void *memory = nullptr;
  if (posix_memalign(&memory, isHuge ? hugePage : cacheLine, std::max<size_t>(bytes, 1)) != 0)
    return nullptr;
  if (isHuge)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

} // namespace ingot::runtime

INGOT_SHARED const char *ingot_last_error() { return ingot::runtime::lastError; }
