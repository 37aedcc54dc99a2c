// The steps of a compile, and the passes in each.

#ifndef INGOT_COMPILER_DRIVER_PIPELINE_H
#define INGOT_COMPILER_DRIVER_PIPELINE_H

#include "compiler/driver/Options.h"

namespace ingot {

/// In order. Those from `Infer` to `Plan` are passes.
enum class Step : uint8_t {
  Import,
  Infer,
  Adapt,
  Differentiate,
  Simplify,
  Select,
  Hoist,
  Place,
  Fuse,
  Plan,
  Cuda,
  Loops,
  Llvm,
  Asm,
};

/// As `--emit` takes them, in order.
ArrayRef<StringRef> listStepNames();
inline StringRef nameOf(Step step) { return listStepNames()[llvm::to_underlying(step)]; }

/// Runs the passes of `step` on the variants of one graph, and the verifier after each pass.
LogicalResult runPasses(Step step, ArrayRef<ModuleOp> variants, const CompileOptions &options);

/// Registers the dialects and frontends that the passes need.
void registerDialects(mlir::DialectRegistry &registry);
/// Makes them known to `ingot-opt`.
void registerPasses();

} // namespace ingot

#endif
