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
std::unique_ptr<llvm::Module> translateKernels(ModuleOp kernels, llvm::LLVMContext &context);

Error optimize(llvm::Module &module, const Target &target);

enum class CodeFormat : uint8_t { Object, Assembly };
Expected<std::string> emitMachineCode(llvm::Module &module, const Target &target,
                                      CodeFormat format);

} // namespace ingot::cpu

#endif
