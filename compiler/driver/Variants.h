// One graph at several shapes.

#ifndef INGOT_COMPILER_DRIVER_VARIANTS_H
#define INGOT_COMPILER_DRIVER_VARIANTS_H

#include "compiler/driver/Compiler.h"

namespace ingot {

/// Imports the graph with each of `choices`, drops the repeats, and marks those whose samples are
/// independent. They have the same inputs and outputs but for their shapes.
Expected<Variants> importVariants(Compiler &compiler, StringRef text,
                                  ArrayRef<ImportOptions> choices);

} // namespace ingot

#endif
