/* Preloaded, this makes `fopen` find the files of /proc and /sys under the current folder. */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

FILE *fopen(const char *filename, const char *modes) {
  int isMoved = strncmp(filename, "/proc/", 6) == 0 || strncmp(filename, "/sys/", 5) == 0;
  int file = open(filename + isMoved, O_RDONLY);
  return file < 0 ? NULL : fdopen(file, modes);
}
