// From loops in MLIR to an object file.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LOWERING_H
#define INGOT_COMPILER_CODEGEN_CPU_LOWERING_H

#include "compiler/codegen/cpu/Target.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace ingot::cpu {

/// Loads the dialects that kernels are built from.
void loadKernelDialects(MLIRContext &context);

/// Consumes the ops of `kernels`. Null, after a diagnostic, on failure.
std::unique_ptr<llvm::Module> translateKernels(ModuleOp kernels, const Target &target,
                                               llvm::LLVMContext &context);

Error optimize(llvm::Module &module, const Target &target);

/// The contents of an assembly or object file.
using Code = llvm::SmallString<0>;

Expected<Code> emitAssembly(llvm::Module &module, const Target &target);
/// Optimises and compiles parts of a module side by side, each to an object file. How it is cut
/// depends on the module alone. The symbols that the parts share begin with `prefix`.
Expected<std::vector<Code>> emitObjects(llvm::Module &module, const Target &target,
                                        StringRef prefix);

} // namespace ingot::cpu

#endif
