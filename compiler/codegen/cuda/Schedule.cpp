#include "compiler/codegen/cuda/Schedule.h"

#include "compiler/codegen/cuda/Dialect.h"
#include "ops/dialect/Decisions.h"
#include "ops/dialect/SignatureEditor.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace ingot::cuda {

static Launch buildThread(ThreadBuilder &b, Block &body, const KernelResults &results) {
  switch (Schedule schedule = getKernelSchedule(body)) {
  case Schedule::Elements:
    return scheduleElements(b, results);
  case Schedule::Norm:
    return scheduleNorm(b, results, findScheduled<ReduceOp>(body, schedule));
  case Schedule::Matmul:
    return scheduleMatmul(b, results, findScheduled<Fusable>(body, schedule)[0]);
  case Schedule::AttentionScores:
  case Schedule::AttentionValues: {
    auto products = llvm::to_vector(body.getOps<MatmulOp>());
    auto softmax = body.getOps<RowSoftmaxOp>();
    // Fusion parts the products if too many ops lie between them.
    return products.size() == 2 && !softmax.empty()
               ? scheduleAttention(b, results, products[0], *softmax.begin(), products[1])
               : scheduleElements(b, results);
  }
  case Schedule::Update:
    return scheduleUpdate(b, results, findScheduled<UpdateOp>(body, schedule)[0]);
  case Schedule::Sort:
    return scheduleArgsort(b, results, findScheduled<ArgsortOp>(body, schedule)[0]);
  case Schedule::Nms:
    return scheduleNms(b, results, findScheduled<NmsOp>(body, schedule)[0]);
  case Schedule::Find:
    return scheduleFind(b, results, findScheduled<FindOp>(body, schedule)[0]);
  case Schedule::Scatter:
    return scheduleScatter(b, results, findScheduled<ScatterOp>(body, schedule)[0]);
  default:
    llvm_unreachable("the other schedules have gone to a library or to the CPU");
  }
}

static Launch emitBody(ThreadBuilder &b, func::FuncOp function, func::FuncOp kernel,
                       ArrayRef<PointerFacts> pointers) {
  KernelResults results{kernel.front().getTerminator()->getOperands()};
  Values tensors(kernel.getArguments());
  tensors.append(results.results);
  for (auto [number, tensor, facts] : llvm::enumerate(tensors, pointers)) {
    bool isInput = number < kernel.getNumArguments();
    mlir::NamedAttrList promises;
    if (isInput)
      promises.set(constAttr, b.getUnitAttr());
    if (facts.isOnlyWayToItsMemory)
      promises.set(restrictAttr, b.getUnitAttr());
    Type type = mlir::MemRefType::get(ShapedType::kDynamic, b.storedType(dtypeOf(tensor)));
    Value pointer = SignatureEditor(function).appendArgument(type, promises, b.getLoc());
    b.setAlignment(pointer, facts.alignment);
    if (isInput)
      b.setPointer(tensor, pointer);
    else
      results.resultPointers.push_back(pointer);
  }
  Launch launch = buildThread(b, kernel.front(), results);
  func::ReturnOp::create(b);
  function->setAttr(threadsAttr, b.getI64IntegerAttr(launch.threads));
  return launch;
}

/// The compiler would do this too, but people read the source.
static LogicalResult tidy(func::FuncOp function) {
  if (failed(mlir::verify(function)))
    return failure();
  (void)mlir::applyPatternsGreedily(function, {});
  mlir::IRRewriter rewriter(function);
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, function);
  return success();
}

FailureOr<Launch> emitKernel(func::FuncOp kernel, ArrayRef<PointerFacts> pointers,
                             ModuleOp module) {
  Size count = countOf(kernel.front().getTerminator()->getOperand(0));
  if (count.max() <= 0)
    return Launch();
  // A GPU's registers and divisions are 32 bits wide. The spare bits are for padding and tiles.
  auto isSmall = [](Value tensor) { return llvm::isUInt<30>(countOf(tensor).max()); };
  bool fits32Bits = llvm::all_of(
      kernel.front(), [&](Operation &op) { return llvm::all_of(op.getOperands(), isSmall); });
  for (auto outer = OpBuilder::atBlockEnd(module.getBody());; fits32Bits = false) {
    auto function = func::FuncOp::create(outer, outer.getUnknownLoc(), kernel.getName(),
                                         outer.getFunctionType({}, {}));
    function.addEntryBlock();
    ThreadBuilder b(function, fits32Bits ? DType::I32 : DType::I64);
    Launch launch = emitBody(b, function, kernel, pointers);
    if (fits32Bits && !llvm::isUInt<32>(b.largestNumerator)) {
      function.erase();
      continue;
    }
    if (failed(tidy(function)))
      return failure();
    b.finishArguments(launch);
    // So no schedule has to reckon with empty results.
    launch.blocks *= minOf(count, 1);
    return launch;
  }
}

} // namespace ingot::cuda
