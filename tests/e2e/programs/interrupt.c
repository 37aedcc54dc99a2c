/* Preloaded, this raises the signal SIGNAL in place of the rename number AT. */

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static int setting(const char *name) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : 0;
}

int rename(const char *old, const char *new) {
  static int calls;
  if (++calls == setting("AT"))
    raise(setting("SIGNAL"));
  return renameat(AT_FDCWD, old, AT_FDCWD, new);
}
