#ifndef INGOT_COMPILER_ARTIFACT_DESCRIPTOR_H
#define INGOT_COMPILER_ARTIFACT_DESCRIPTOR_H

#include "compiler/artifact/Program.h"

namespace llvm {
class Module;
} // namespace llvm

namespace ingot {

/// The version of its tables: the least that will do, so that older runtimes can read them.
int64_t leastVersionFor(const Program &program);

/// The name of its `ingot_program`, which no other in a library or a program has.
std::string symbolOf(const Program &program);

/// Adds the `ingot_program` to a module of kernels. It is all that other modules can refer to.
void addDescriptor(llvm::Module &module, const Program &program);

/// Adds `<name>_program`, which gives the program that suits the CPU, and a place for any embedded
/// weights.
void addEntry(llvm::Module &module, ArrayRef<Program> programs, const WeightsFile &weights);

} // namespace ingot

#endif
