// Libraries from an object file and the runtime, with no system compiler.

#ifndef INGOT_COMPILER_ARTIFACT_LINKER_H
#define INGOT_COMPILER_ARTIFACT_LINKER_H

#include "ops/Support.h"

namespace ingot {

/// The path of a file in `lib/ingot`, beside the folder of the running program.
std::string findResource(const Twine &name);

Error linkSharedLibrary(StringRef object, StringRef path);
Error writeStaticLibrary(StringRef object, StringRef path);

} // namespace ingot

#endif
