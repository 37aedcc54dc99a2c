// The order of the passes, with the reason for each one's place.

#include "compiler/driver/Pipeline.h"

#include "compiler/driver/Formats.h"
#include "passes/adapt/Passes.h"
#include "passes/fuse/Passes.h"
#include "passes/hoist/Passes.h"
#include "passes/infer/Passes.h"
#include "passes/place/Passes.h"
#include "passes/plan/Passes.h"
#include "passes/select/common/Passes.h"
#include "passes/select/cpu/Passes.h"
#include "passes/select/cuda/Passes.h"
#include "passes/simplify/Passes.h"

#include "mlir/Pass/PassManager.h"

namespace ingot {
namespace {

SmallVector<std::string> toList(ArrayRef<std::string> items) {
  return {items.begin(), items.end()};
}

/// Passes for a module that holds one module for each variant.
class Pipeline {
public:
  Pipeline(mlir::OpPassManager &passes, const CompileOptions &options)
      : passes(passes), options(options) {}

  void add(Step step) {
    switch (step) {
    case Step::Infer:
      return infer();
    case Step::Adapt:
      return adapt();
    case Step::Differentiate:
      return differentiate();
    case Step::Simplify:
      return simplify();
    case Step::Select:
      return select();
    case Step::Hoist:
      return hoist();
    case Step::Place:
      return place();
    case Step::Fuse:
      return fuse();
    case Step::Plan:
      return plan();
    default:
      return;
    }
  }

private:
  void infer() {
    // Devices follow the source's nodes, and expanding those leaves only their locations.
    onFunctions(createAssignDevicesPass({toList(options.devices)}));
    onFunctions(createInferPass());
    // Comes before any pass that merges or moves ops.
    onFunctions(createSettleControlFlowPass());
  }

  /// Comes before the graph is stored, so that the interpreter runs the model that the user gets.
  void adapt() {
    onFunctions(createTieStatePass({toList(options.state)}));
    // Comes first, so that `keep-last` meets only the ops that these are made of. Gradients need
    // the products of floats.
    if (!options.differentiates())
      onFunctions(createUseIntegersPass());
    if (!options.last.empty())
      onFunctions(createKeepLastPass({toList(options.last)}));
    // Pads and rounds the rows of products, which `keep-last` would not see through.
    if (options.weightBits() > 0)
      onFunctions(createQuantizeWeightsPass({options.weightBits()}));
  }

  /// Comes before `simplify`, since the gradient of a softmax or a loss is not that of its parts,
  /// and before `select`, so that no gradient depends on the back end.
  void differentiate() {
    bool trains = !options.updates.optimizer.empty();
    // A frozen weight needs no gradient.
    if (trains)
      onFunctions(createChooseTrainedPass(options.trained));
    // The loss is where the gradients start.
    if (!options.loss.kind.empty())
      onFunctions(createAddLossPass(options.loss));
    onFunctions(createDifferentiatePass({toList(options.grad), toList(options.gradAdd)}));
    // Updates are ordinary ops, so every later step serves training too.
    if (trains)
      onFunctions(createAddUpdatesPass(options.updates));
  }

  void simplify() {
    // Each check would otherwise add to the guard of every later update of the state.
    onFunctions(createMergeChecksPass());
    // Lets no run change the state after an `expect` has failed.
    onAllVariants(createKeepCachesPass());
    // Belongs to `select`, but needs each `decode` whole, and no scale folded into it.
    onFunctions(cpu::createBlockProductsPass());
    onFunctions(cuda::createBlockProductsPass());
    // An `expect` would decompose into its input, and its condition would be lost.
    onFunctions(createCollectChecksPass());
    // Needs each BatchNorm still whole.
    onFunctions(createFoldBatchNormPass());
    onFunctions(createDecomposePass());
    // Only primitive ops let a transpose pass.
    onFunctions(createSinkTransposesPass());
    // Gives the next two passes one spelling to match, with equal values merged.
    onFunctions(createSimplifyPass());
    onFunctions(createRecognizePass());
    onFunctions(createMergeProductsPass());
    // Drops what those two replaced.
    onFunctions(createSimplifyPass());
  }

  /// Comes before `hoist`, which then takes the packing and the narrowing of weights with it.
  void select() {
    // What is left to the run needs an implementation like any other op.
    onAllVariants(createRecomputePass());
    // Stores the parts, which would stop any later transpose from passing.
    onFunctions(createSplitConcatsPass());
    // Its reshapes would hide a reduction's axis from the passes that simplify.
    onFunctions(cpu::createWidenReductionsPass());
    // oneDNN wants whole images and single products.
    bool isGenerated = !options.usesOneDnn();
    // Makes new convolutions, each of which then gets a tiling for its own size.
    if (isGenerated)
      onFunctions(cpu::createDepthFirstPass());
    // Comes after the strips, which can only be cut from elementwise ops.
    onFunctions(cpu::createTabulatePass());
    // Claims its two products before they are tiled apart. oneDNN would need a copy of each cache.
    if (options.fuse && (isGenerated || !options.state.empty()))
      onFunctions(cpu::createAttentionPass({options.strictMath}));
    if (options.fuse)
      onFunctions(cuda::createAttentionPass());
    // Must see every reader of a weight before any of them is rewritten.
    onAllVariants(cpu::createSharePackingsPass({options.strictMath}));
    onFunctions(cpu::createSelectPass({options.cpuBackend(), options.strictMath}));
    onFunctions(cuda::createSelectPass({options.gpuBackend(), options.tf32}));
    // Needs the packings, and must come before they are narrowed.
    onFunctions(cpu::createShareTablesPass());
    // Narrows the packed weights, and leaves those of libraries alone.
    onFunctions(createNarrowWeightsPass());
    // Merges the chains of views that describe layouts, and equal packings of one weight.
    onFunctions(createSimplifyPass());
  }

  /// Comes before `place`, so that each device gets its weights at load and no run copies them.
  void hoist() { onEachVariant(createHoistPass()); }

  /// Comes after all that makes new ops, gradients above all, since any of them may need a copy.
  void place() { onFunctions(createPlacePass()); }

  void fuse() {
    // The copies are there by now, so no kernel spans two devices.
    onFunctions(createFusePass({options.fuse}));
    // Only a whole kernel shows whether it has too many tensors for a GPU.
    onFunctions(createFallBackPass());
  }

  void plan() {
    onEachVariant(createPlanPass({options.reuse}));
    // Goes by addresses, so reusing memory needs no longer lifetimes.
    onFunctions(createInsertWaitsPass());
    // Last, so that what it proves is what runs.
    onEachVariant(createVerifyPlanPass());
  }

  using Pass = std::unique_ptr<mlir::Pass>;
  void onAllVariants(Pass pass) { passes.addPass(std::move(pass)); }
  void onEachVariant(Pass pass) { passes.addNestedPass<ModuleOp>(std::move(pass)); }
  void onFunctions(Pass pass) {
    passes.nest<ModuleOp>().addNestedPass<func::FuncOp>(std::move(pass));
  }

  mlir::OpPassManager &passes;
  const CompileOptions &options;
};

} // namespace

ArrayRef<StringRef> listStepNames() {
  static constexpr StringRef names[] = {
      "import", "infer", "adapt", "differentiate", "simplify", "select", "hoist",
      "place",  "fuse",  "plan",  "cuda",          "loops",    "llvm",   "asm"};
  return names;
}

LogicalResult runPasses(Step step, ArrayRef<ModuleOp> variants, const CompileOptions &options) {
  mlir::OwningOpRef<ModuleOp> all = ModuleOp::create(ModuleOp(variants[0]).getLoc());
  for (ModuleOp variant : variants)
    all->push_back(variant);
  mlir::PassManager passes(all->getContext());
  Pipeline(passes, options).add(step);
  LogicalResult result = passes.run(*all);
  for (ModuleOp variant : variants)
    variant->remove();
  return result;
}

void registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<IngotDialect, plan::PlanDialect, func::FuncDialect>();
  registerFrontends(registry);
}

void registerPasses() {
  registerInferPasses();
  registerAdaptPasses();
  registerDifferentiatePasses();
  registerSimplifyPasses();
  registerSelectCommonPasses();
  cpu::registerSelectCpuPasses();
  cuda::registerSelectCudaPasses();
  registerHoistPasses();
  registerPlacePasses();
  registerFusePasses();
  registerPlanPasses();
}

} // namespace ingot
