// How build systems find an artifact, wherever its folder has moved.

#ifndef INGOT_COMPILER_ARTIFACT_BUILDFILES_H
#define INGOT_COMPILER_ARTIFACT_BUILDFILES_H

#include "ops/base/Support.h"

namespace ingot {

/// `<name>Config.cmake`.
void writeCMakeConfig(llvm::raw_ostream &out, StringRef name);
/// `<name>.pc`.
void writePkgConfig(llvm::raw_ostream &out, StringRef name);

} // namespace ingot

#endif
