#ifndef INGOT_COMPILER_ARTIFACT_DESCRIPTOR_H
#define INGOT_COMPILER_ARTIFACT_DESCRIPTOR_H

#include "compiler/artifact/Program.h"

namespace llvm {
class Module;
} // namespace llvm

namespace ingot {

/// Adds the `ingot_program` and the function `<name>_program` that returns it to a module of
/// kernels. That function is all that the module exports.
void addDescriptor(llvm::Module &module, const Program &program);

} // namespace ingot

#endif
