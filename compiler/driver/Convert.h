#ifndef INGOT_COMPILER_DRIVER_CONVERT_H
#define INGOT_COMPILER_DRIVER_CONVERT_H

#include "compiler/driver/Job.h"

namespace ingot {

/// Writes the graph as Ingot JSON to `output`, a file or a folder, with its weights beside it.
Error convert(const Request &request, StringRef output);

} // namespace ingot

#endif
