// How many cores a process may use, by its affinity and its control groups.

#include "runtime/base/Cpu.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sched.h>

namespace ingot::runtime {

/// Calls `visit` with each line of a file, if there is one, without its end.
template <typename Visitor>
static void forLines(const char *path, Visitor visit) {
  std::FILE *file = std::fopen(path, "re");
  if (!file)
    return;
  for (char line[PATH_MAX]; std::fgets(line, sizeof(line), file);) {
    line[std::strcspn(line, "\n")] = '\0';
    visit(line);
  }
  std::fclose(file);
}

/// The cores that one group allows. Version 2 has its quota and period in one file, and 1 in two.
static long readQuota(const char *folder, const char *group) {
  long numbers[2] = {};
  size_t count = 0;
  for (const char *name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    char path[2 * PATH_MAX];
    std::snprintf(path, sizeof(path), "/sys/fs/cgroup/%s%s/%s", folder, group, name);
    forLines(path, [&](char *cursor) {
      do
        numbers[std::min<size_t>(count++, 1)] = std::strtol(cursor, &cursor, 10);
      while (*cursor == ' ' && count < 2);
    });
  }
  return numbers[0] > 0 && numbers[1] > 0 ? std::max(numbers[0] / numbers[1], 1L) : LONG_MAX;
}

/// The least of `group` and its ancestors. A container may see only the lower part of that path, so
/// each ending of it is tried.
static long readLeastQuota(const char *folder, char *group) {
  long least = readQuota(folder, "");
  for (char *last = nullptr; (last = std::strrchr(group, '/')); *last = '\0')
    for (const char *ending = group; ending; ending = std::strchr(ending + 1, '/'))
      least = std::min(least, readQuota(folder, ending));
  return least;
}

Cores countCores() {
  cpu_set_t allowed;
  Cores cores{sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1,
              std::min(readQuota("", ""), readQuota("cpu", ""))};
  // A line is "number:controllers:group". Version 2 names no controllers, and 1 has a folder for
  // them.
  forLines("/proc/self/cgroup", [&](char *line) {
    char *controllers = std::strchr(line, ':'),
         *group = controllers ? std::strchr(++controllers, ':') : nullptr;
    if (!group)
      return;
    *group++ = '\0';
    if (*controllers == '\0' || std::strstr(controllers, "cpu"))
      cores.quota = std::min(cores.quota, readLeastQuota(controllers, group));
  });
  return cores;
}

} // namespace ingot::runtime
