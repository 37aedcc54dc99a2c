// ONNX and PyTorch state the type of every input, so their nodes are expanded as they are read.
// Their graphs compute with sizes, and this folder works out what that arithmetic gives.

#ifndef INGOT_COMPILER_FRONTEND_EAGER_EAGERGRAPH_H
#define INGOT_COMPILER_FRONTEND_EAGER_EAGERGRAPH_H

#include "compiler/frontend/common/GraphBuilder.h"
#include "compiler/frontend/eager/Constants.h"
#include "compiler/frontend/eager/Limits.h"
#include "ops/dialect/Frontend.h"

namespace ingot {

/// What all the nodes of one import share.
class EagerGraph : public RandomSource {
public:
  EagerGraph(GraphBuilder &builder, const ImportOptions &options);

  /// The argument for a weight that `options` has.
  Value getWeight(StringRef name, DType dtype, bool isTrainable);
  Value getSeed() override;
  Expr random(ExprBuilder &b, const Sizes &shape) override;
  /// A number that follows from shapes becomes a constant, which later rewrites can see.
  Value fold(ExprBuilder &b, Value value);

  GraphBuilder &builder;
  const ImportOptions &options;
  Constants constants;
  UnrollingBudget loops;
  Limits limits;
  /// If set, the results of the nodes being built are used only where this boolean holds.
  Value condition;

private:
  Value foldSizes(ExprBuilder &b, Value value);

  llvm::StringMap<Value> weights;
  Value seed;
  uint64_t draws = 0;
};

/// Once `main` is complete: drops the arithmetic on shapes, and the arguments that nothing needs.
void dropUnneeded(func::FuncOp main, const ImportOptions &options);

} // namespace ingot

#endif
