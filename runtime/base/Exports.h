// How this runtime shares a program with that of an earlier release.
//
// Both may be linked. So each symbol that both define is weak here, and the build gives the private
// ones other names. Either runtime may get the other's models, contexts and states, so these keep
// their layout.

#ifndef INGOT_RUNTIME_BASE_EXPORTS_H
#define INGOT_RUNTIME_BASE_EXPORTS_H

#include "runtime/include/Version5.h"

#define INGOT_SHARED __attribute__((weak))

/// Gives a function of Version5.h its plain name too.
#define INGOT_SHARE_PLAIN_NAME(name)                                                               \
  extern "C" INGOT_API decltype(name) plain_##name __asm__(#name)                                  \
      __attribute__((weak, alias(#name "_v5")))

#endif
