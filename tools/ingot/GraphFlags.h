// The command line's options for reading and compiling a graph.

#ifndef INGOT_TOOLS_INGOT_GRAPHFLAGS_H
#define INGOT_TOOLS_INGOT_GRAPHFLAGS_H

#include "tools/ingot/Commands.h"

#include <CLI/CLI.hpp>

namespace ingot {

std::vector<CLI::Option *> addImportOptions(CLI::App &command, Arguments &arguments);
std::vector<CLI::Option *> addCompileOptions(CLI::App &command, Arguments &arguments);
/// `--at`.
CLI::Option *addSizeOption(CLI::App &command, Arguments &arguments);

} // namespace ingot

#endif
