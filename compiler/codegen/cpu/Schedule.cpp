#include "compiler/codegen/cpu/Schedule.h"

#include "compiler/codegen/cpu/Intrinsics.h"
#include "ops/Signature.h"

#include <cmath>

namespace ingot::cpu {

Workload Workload::of(int64_t units, double cycles) {
  // Handing work to another core, and fetching its results back, takes some microseconds.
  constexpr double cyclesWorthSharing = 12'000;
  return {units, static_cast<int64_t>(std::ceil(cyclesWorthSharing / std::max(cycles, 1.0)))};
}

Workload emitKernel(func::FuncOp kernel, ModuleOp module, const Target &target) {
  LoopBuilder b(mlir::UnknownLoc::get(module.getContext()), target);
  b.setInsertionPointToEnd(module.getBody());
  Block *body = createKernelFunction(b, kernel.getName());
  b.setInsertionPointToStart(body);

  KernelFrame frame{{kernel.front().getTerminator()->getOperands()},
                    b,
                    body->getArgument(1),
                    body->getArgument(2),
                    body->getArgument(3)};
  int64_t operand = 0;
  for (Value input : kernel.getArguments())
    b.setPointer(input, loadOperandPointer(b, body->getArgument(0), operand++));
  while (frame.resultPointers.size() < frame.results.size())
    frame.resultPointers.push_back(loadOperandPointer(b, body->getArgument(0), operand++));

  if (product(shapeOf(frame.results[0])) == 0)
    return {};
  if (auto scatter = frame.results[0].getDefiningOp<ScatterAddOp>())
    return scheduleScatter(frame, scatter);
  if (auto argsort = frame.results[0].getDefiningOp<ArgsortOp>())
    return scheduleArgsort(frame, argsort);
  if (auto suppress = frame.results[0].getDefiningOp<SuppressOp>())
    return scheduleSuppress(frame, suppress);
  auto products = llvm::to_vector(kernel.getOps<MatmulOp>());
  if (auto softmax = kernel.getOps<RowSoftmaxOp>(); products.size() == 2 && !softmax.empty())
    return scheduleAttention(frame, products[0], *softmax.begin(), products[1]);
  if (auto reductions = llvm::to_vector(kernel.getOps<ReduceOp>());
      !reductions.empty() && reductions[0]->hasAttr(attr::perRow))
    return scheduleRows(frame, reductions);
  for (Operation &op : kernel.front()) {
    if (!op.hasAttr(attr::registerTile))
      continue;
    if (auto conv = dyn_cast<ConvOp>(op))
      return scheduleDepthwise(frame, conv);
    if (auto matmul = dyn_cast<MatmulOp>(op))
      return scheduleMatmul(frame, matmul);
    if (auto winograd = dyn_cast<WinogradOp>(op))
      return scheduleWinograd(frame, winograd);
  }
  return scheduleElements(frame);
}

} // namespace ingot::cpu
