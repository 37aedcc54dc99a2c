#ifndef INGOT_COMPILER_CALIBRATE_CALIBRATE_H
#define INGOT_COMPILER_CALIBRATE_CALIBRATE_H

#include "compiler/driver/Job.h"

namespace ingot {

/// Does what `--precision int8` asks to the graphs of `job`, and tells the user what came of it.
Error calibrate(Job &job);

} // namespace ingot

#endif
