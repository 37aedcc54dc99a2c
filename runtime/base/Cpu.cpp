#include "runtime/base/Cpu.h"

#include "runtime/base/Support.h"

#include <atomic>
#include <bit>

#ifdef __x86_64__
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace ingot::runtime {

#ifdef __x86_64__
static uint32_t savedState() {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE))
    return 0;
  __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
  return eax;
}

static bool has(const abi::CpuFeature &feature, uint32_t state) {
  unsigned r[4] = {};
  return feature.leaf != abi::armLeaf &&
         __get_cpuid_count(feature.leaf, feature.subleaf, &r[0], &r[1], &r[2], &r[3]) &&
         (r[feature.reg] >> feature.bit & 1) && (state & feature.savedState) == feature.savedState;
}
#else
static uint32_t savedState() { return 0; }
static bool has(const abi::CpuFeature &feature, uint32_t) {
  return feature.leaf == abi::armLeaf && (getauxval(AT_HWCAP) >> feature.bit & 1);
}
#endif

static bool isDisabled(const char *name) {
  for (const char *at = std::getenv("INGOT_DISABLE_CPU_FEATURES"); at && *at;) {
    size_t length = std::strcspn(at, ",");
    if (length == std::strlen(name) && std::strncmp(at, name, length) == 0)
      return true;
    at += length + (at[length] == ',');
  }
  return false;
}

/// Every run of an artifact for several CPUs asks, and CPUID traps in a virtual machine.
static uint64_t availableFeatures() {
  constexpr uint64_t unknown = ~uint64_t{0};
  static constinit std::atomic<uint64_t> cached = unknown;
  uint64_t features = cached.load(std::memory_order_relaxed);
  if (features != unknown)
    return features;
  features = 0;
  uint32_t state = savedState();
  for (size_t i = 0; i < std::size(abi::cpuFeatures); ++i)
    if (has(abi::cpuFeatures[i], state) && !isDisabled(abi::cpuFeatures[i].name))
      features |= uint64_t{1} << i;
  cached.store(features, std::memory_order_relaxed);
  return features;
}

ingot_status checkCpuFeatures(const ingot_program &program) {
  uint64_t missing = program.cpuFeatures & ~availableFeatures();
  for (size_t i = 0; i < std::size(abi::cpuFeatures); ++i)
    if (missing >> i & 1)
      return fail(INGOT_ERROR_CPU,
                  "%s was compiled for a CPU with %s, which this one lacks; compile it again "
                  "with another --cpu",
                  program.name, abi::cpuFeatures[i].name);
  if (missing != 0)
    return fail(INGOT_ERROR_CPU, "%s needs a feature of the CPU that only a newer runtime knows",
                program.name);
  return INGOT_OK;
}

} // namespace ingot::runtime

INGOT_SHARED const ingot_program *ingotChooseProgramV1(const ingot_program *const *programs,
                                                       int64_t count) {
  return *std::ranges::max_element(programs, programs + count, {}, [](const ingot_program *each) {
    int asked = std::popcount(each->cpuFeatures);
    return each->cpuFeatures & ~ingot::runtime::availableFeatures() ? -asked : asked;
  });
}
