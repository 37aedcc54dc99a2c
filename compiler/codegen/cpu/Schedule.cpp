#include "compiler/codegen/cpu/Schedule.h"

#include "compiler/codegen/cpu/Intrinsics.h"
#include "ops/dialect/Signature.h"

#include <cmath>

namespace ingot::cpu {

Workload Workload::of(int64_t units, double cycles) {
  // Handing work to another core, and fetching its results back, takes some microseconds.
  constexpr double cyclesWorthSharing = 12'000;
  return {units, static_cast<int64_t>(std::ceil(cyclesWorthSharing / std::max(cycles, 1.0)))};
}

static Workload buildLoops(const KernelFrame &frame, Block &body) {
  Schedule schedule = getKernelSchedule(body);
  switch (schedule) {
  case Schedule::Elements:
    return scheduleElements(frame);
  case Schedule::Norm:
    return scheduleNorm(frame, findScheduled<ReduceOp>(body, schedule));
  case Schedule::Matmul:
    return scheduleMatmul(frame, findScheduled<MatmulOp>(body, schedule)[0]);
  case Schedule::Winograd:
    return scheduleWinograd(frame, findScheduled<WinogradOp>(body, schedule)[0]);
  case Schedule::Depthwise:
    return scheduleDepthwise(frame, findScheduled<ConvOp>(body, schedule)[0]);
  case Schedule::AttentionScores:
  case Schedule::AttentionValues: {
    auto products = llvm::to_vector(body.getOps<MatmulOp>());
    auto softmax = body.getOps<RowSoftmaxOp>();
    // Fusion parts the products if too many ops lie between them.
    return products.size() == 2 && !softmax.empty()
               ? scheduleAttention(frame, products[0], *softmax.begin(), products[1])
               : scheduleElements(frame);
  }
  case Schedule::Scatter:
    return scheduleScatter(frame, findScheduled<ScatterOp>(body, schedule)[0]);
  case Schedule::Scan:
    return scheduleScan(frame, findScheduled<ScanOp>(body, schedule)[0]);
  case Schedule::Sort:
    return scheduleArgsort(frame, findScheduled<ArgsortOp>(body, schedule)[0]);
  case Schedule::Nms:
    return scheduleNms(frame, findScheduled<NmsOp>(body, schedule)[0]);
  case Schedule::OneDnn:
  case Schedule::Cublas:
    break;
  }
  llvm_unreachable("a library's kernel has no loops");
}

Workload emitKernel(func::FuncOp kernel, ModuleOp module) {
  LoopBuilder b(mlir::UnknownLoc::get(module.getContext()), getCpu(kernel));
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
  return buildLoops(frame, kernel.front());
}

} // namespace ingot::cpu
