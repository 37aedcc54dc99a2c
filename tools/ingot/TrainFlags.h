// The command line's options for training.

#ifndef INGOT_TOOLS_INGOT_TRAINFLAGS_H
#define INGOT_TOOLS_INGOT_TRAINFLAGS_H

#include "tools/ingot/Commands.h"

#include <CLI/CLI.hpp>

namespace ingot {

/// Those that decide the compiled step. `ingot train` is `inLoop`.
std::vector<CLI::Option *> addStepOptions(CLI::App &command, CompileOptions &options, bool inLoop);
void addLoopOptions(CLI::App &command, Arguments &arguments);

/// Once parsed: fills in what follows from the other options, and throws if they do not agree.
void completeStepOptions(const CLI::App &command, CompileOptions &options, bool inLoop);
void completeLoopOptions(const CLI::App &command, TrainOptions &options);

} // namespace ingot

#endif
