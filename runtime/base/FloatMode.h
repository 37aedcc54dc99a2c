#ifndef INGOT_RUNTIME_BASE_FLOATMODE_H
#define INGOT_RUNTIME_BASE_FLOATMODE_H

#include <cstdint>

namespace ingot::runtime {

/// While this lives, the thread rounds to nearest, keeps subnormal numbers and traps nothing,
/// whatever its owner has chosen. Otherwise a result would depend on which thread computed it.
class StandardFloatMode {
public:
  StandardFloatMode() {
    if (previous != standard)
      set(standard);
  }
  StandardFloatMode(const StandardFloatMode &) = delete;
  StandardFloatMode &operator=(const StandardFloatMode &) = delete;
  ~StandardFloatMode() {
    if (previous != standard)
      set(previous);
  }

private:
#ifdef __x86_64__
  static constexpr uint32_t standard = 0x1F80, raisedFlags = 0x3F;
  static uint64_t get() { return __builtin_ia32_stmxcsr() & ~raisedFlags; }
  static void set(uint64_t mode) {
    __builtin_ia32_ldmxcsr(mode | (__builtin_ia32_stmxcsr() & raisedFlags));
  }
#else
  static constexpr uint64_t standard = 0;
  static uint64_t get() { return __builtin_arm_rsr64("fpcr"); }
  static void set(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

  uint64_t previous = get();
};

} // namespace ingot::runtime

#endif
