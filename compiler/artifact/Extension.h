#ifndef INGOT_COMPILER_ARTIFACT_EXTENSION_H
#define INGOT_COMPILER_ARTIFACT_EXTENSION_H

#include "compiler/artifact/Program.h"

namespace llvm {
class Constant;
class Module;
} // namespace llvm

namespace ingot {

/// Adds the program's `abi::Extension` to `module`, and returns its address.
llvm::Constant *addExtension(llvm::Module &module, const Program &program);

} // namespace ingot

#endif
