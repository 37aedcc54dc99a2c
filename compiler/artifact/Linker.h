// Libraries from object files and the runtime, with no system compiler.

#ifndef INGOT_COMPILER_ARTIFACT_LINKER_H
#define INGOT_COMPILER_ARTIFACT_LINKER_H

#include "compiler/codegen/cpu/Target.h"

namespace ingot {

/// The path of a file in `lib/ingot`, beside the folder of the running program.
std::string findResource(const Twine &name);

/// Fails if this installation has no runtime for the target.
Error checkRuntime(const cpu::Target &target);

/// `objects` are the paths of object files, archives and shared libraries. A static library leaves
/// the last to the program that links it.
Error linkSharedLibrary(ArrayRef<std::string> objects, const cpu::Target &target, StringRef path);
Error writeStaticLibrary(ArrayRef<std::string> objects, const cpu::Target &target, StringRef path);

} // namespace ingot

#endif
