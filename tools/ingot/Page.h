// `ingot inspect --html`: the plan as one page that needs no other file.

#ifndef INGOT_TOOLS_INGOT_PAGE_H
#define INGOT_TOOLS_INGOT_PAGE_H

#include "compiler/io/Json.h"

namespace ingot {

/// `profile` is a file from `ingot bench`, or empty. An empty `path` is standard output.
Error writePage(const Json &manifest, StringRef profile, StringRef path);

} // namespace ingot

#endif
