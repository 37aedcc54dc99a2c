#include "runtime/Cpu.h"

#include "runtime/Support.h"

#include <cpuid.h>
#include <cstdio>
#include <sched.h>

namespace ingot::runtime {

static uint32_t savedState() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE))
    return 0;
  __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
  return eax;
}

static bool has(const abi::CpuFeature &feature, uint32_t state) {
  unsigned r[4] = {};
  return __get_cpuid_count(feature.leaf, feature.subleaf, &r[0], &r[1], &r[2], &r[3]) &&
         (r[feature.reg] >> feature.bit & 1) && (state & feature.savedState) == feature.savedState;
}

ingot_status checkCpuFeatures(const ingot_program &program) {
  uint32_t state = savedState();
  for (size_t i = 0; i < std::size(abi::cpuFeatures); ++i)
    if ((program.cpuFeatures >> i & 1) && !has(abi::cpuFeatures[i], state))
      return fail(INGOT_ERROR_CPU,
                  "%s was compiled for a CPU with %s, which this one lacks; compile it again "
                  "with another --cpu",
                  program.name, abi::cpuFeatures[i].name);
  return INGOT_OK;
}

/// The number in the file at `position` (0 or 1), or 0.
static long readNumber(const char *path, int position) {
  std::FILE *file = std::fopen(path, "re");
  if (!file)
    return 0;
  char line[64] = "";
  char *cursor = std::fgets(line, sizeof(line), file);
  std::fclose(file);
  long number = 0;
  for (int i = 0; cursor && i <= position; ++i)
    number = std::strtol(cursor, &cursor, 10);
  return number;
}

int availableThreads() {
  cpu_set_t allowed;
  long threads = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  long quota = readNumber("/sys/fs/cgroup/cpu.max", 0);
  long period = readNumber("/sys/fs/cgroup/cpu.max", 1);
  if (quota <= 0) { // Control groups, version 1.
    quota = readNumber("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
    period = readNumber("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
  }
  if (quota > 0 && period > 0)
    threads = std::min(threads, std::max(quota / period, 1L));
  return static_cast<int>(threads);
}

} // namespace ingot::runtime
