#include "compiler/codegen/cpu/Schedule.h"

#include "compiler/codegen/cpu/Intrinsics.h"
#include "ops/dialect/Signature.h"

#include <cmath>

namespace ingot::cpu {

Workload Workload::of(const Size &units, double cycles, const Size &length) {
  // Handing work to another core, and fetching its results back, takes some microseconds.
  constexpr double cyclesWorthSharing = 12'000;
  auto grain = static_cast<int64_t>(std::ceil(cyclesWorthSharing / std::max(cycles, 1.0)));
  if (length.isFixed())
    return {units, grain};
  auto usual = static_cast<double>(std::max<int64_t>(length.typical(), 1));
  return {units,
          Size(std::llround(cyclesWorthSharing * usual / std::max(cycles, 1.0))) / length + 1};
}

Values KernelFrame::listStreams(Operation *contraction) const {
  Values streams;
  for (BlockArgument input : contraction->getBlock()->getArguments())
    if (countOf(input) == countOf(contraction->getResult(0)) && dtypeOf(input) == f32 &&
        !llvm::is_contained(input.getUsers(), contraction))
      streams.push_back(b.getPointer(input));
  for (auto [result, pointer] : llvm::zip(results, resultPointers))
    if (dtypeOf(result) == f32)
      streams.push_back(pointer);
  return streams;
}

static Workload buildLoops(const KernelFrame &frame, Block &body) {
  Schedule schedule = getKernelSchedule(body);
  switch (schedule) {
  case Schedule::Elements:
    return scheduleElements(frame);
  case Schedule::Norm:
    return scheduleNorm(frame, findScheduled<ReduceOp>(body, schedule));
  case Schedule::Matmul:
    return scheduleMatmul(frame, findScheduled<Fusable>(body, schedule)[0]);
  case Schedule::Strassen:
    return scheduleStrassen(frame, findScheduled<MatmulOp>(body, schedule)[0]);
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
  case Schedule::Update:
    return scheduleUpdate(frame, findScheduled<UpdateOp>(body, schedule)[0]);
  case Schedule::QuantizeRows:
    return scheduleQuantizeRows(frame, findScheduled<QuantizeRowsOp>(body, schedule)[0]);
  case Schedule::BlockMatmul:
    return scheduleBlockMatmul(frame, findScheduled<BlockMatmulOp>(body, schedule)[0]);
  case Schedule::Scan:
    return scheduleScan(frame, findScheduled<ScanOp>(body, schedule)[0]);
  case Schedule::Sort:
    return scheduleArgsort(frame, findScheduled<ArgsortOp>(body, schedule)[0]);
  case Schedule::Find:
    return scheduleFind(frame, findScheduled<FindOp>(body, schedule)[0]);
  case Schedule::Invoke:
    return scheduleInvoke(frame, findScheduled<InvokeOp>(body, schedule)[0]);
  case Schedule::Nms:
    return scheduleNms(frame, findScheduled<NmsOp>(body, schedule)[0]);
  case Schedule::OneDnn:
  case Schedule::Cublas:
  case Schedule::Cudnn:
    break;
  }
  llvm_unreachable("a library's kernel has no loops");
}

Workload emitKernel(func::FuncOp kernel, ArrayRef<Dimension> dimensions, ModuleOp module) {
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

  Size count = countOf(frame.results[0]);
  if (count == 0)
    return {};

  std::optional<SizeValues> sizes;
  if (!dimensions.empty()) {
    Value table = loadOperandPointer(b, body->getArgument(0), operand);
    llvm::StringMap<Value> values;
    for (auto [number, dimension] : llvm::enumerate(dimensions))
      values[dimension.name] = b.load(table, i64, number);
    b.sizes = &sizes.emplace(b.number(0).getDefiningOp(), std::move(values));
  }
  Workload workload = buildLoops(frame, kernel.front());
  // So no schedule has to reckon with empty results.
  workload.units *= minOf(count, 1);
  return workload;
}

} // namespace ingot::cpu
