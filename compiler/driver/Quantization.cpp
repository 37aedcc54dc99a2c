#include "compiler/driver/Quantization.h"

#include "compiler/artifact/Weights.h"
#include "compiler/driver/Pipeline.h"
#include "ops/compose/BlockCodes.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "ops/interpreter/Interpreter.h"
#include "passes/analysis/WeightAnalysis.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/IR/IRMapping.h"

namespace ingot {

static SmallVector<EncodeOp> listLossyEncodings(func::FuncOp main) {
  SmallVector<EncodeOp> all;
  for (DecodeOp decode : main.getOps<DecodeOp>())
    if (auto encode = decode.getCodes().getDefiningOp<EncodeOp>();
        encode && attr::lossy.get(decode))
      all.push_back(encode);
  return all;
}

/// The operands and then the result of `op`, which follows from the weights alone.
static FailureOr<SmallVector<Tensor>> evaluateOnWeights(Operation *op,
                                                        const NamedTensors &weights) {
  llvm::SetVector<Operation *> needed;
  mlir::BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  if (failed(mlir::getBackwardSlice(op, &needed, options)))
    return failure();
  Block block;
  OpBuilder builder(op->getContext());
  builder.setInsertionPointToEnd(&block);
  mlir::IRMapping mapping;
  SmallVector<Tensor> arguments;
  for (Operation *each : needed) {
    for (Value operand : each->getOperands()) {
      if (mapping.contains(operand))
        continue;
      FailureOr<Tensor> stored =
          getStoredValue(op->getParentOfType<func::FuncOp>(),
                         cast<BlockArgument>(operand).getArgNumber(), weights);
      if (failed(stored))
        return failure();
      arguments.push_back(*stored);
      mapping.map(operand, block.addArgument(operand.getType(), op->getLoc()));
    }
    builder.clone(*each, mapping);
  }
  SmallVector<Value> wanted(block.back().getOperands());
  wanted.push_back(block.back().getResult(0));
  YieldOp::create(builder, op->getLoc(), wanted);
  return interpret(block, std::move(arguments));
}

LogicalResult markSafePairs(ArrayRef<ModuleOp> variants, const NamedTensors &weights) {
  DenseMap<Attribute, bool> verdicts;
  for (ModuleOp variant : variants) {
    DenseSet<Value> storable = findStorableValues(mainOf(variant));
    DenseMap<Value, Attribute> formulas = findWeightFormulas(mainOf(variant));
    for (Operation *op : findRunTimeWork(mainOf(variant), DeviceKind::Cpu)) {
      Value rhs = op->hasTrait<IsContraction>() ? op->getOperand(1) : Value();
      if (!storable.contains(rhs) || dtypeOf(rhs) != DType::I8)
        continue;
      auto product = dyn_cast<MatmulOp>(op);
      bool isTransposed = product && product.getTransposeRhs();
      OpBuilder builder(op);
      auto [verdict, isNew] = verdicts.try_emplace(
          builder.getArrayAttr({formulas.at(rhs), builder.getBoolAttr(isTransposed)}));
      if (isNew) {
        ExprBuilder b(builder, op->getLoc());
        Value test =
            b.create<SafePairsOp>(b(rhs).moveAxis(rankOf(rhs) - 1 - isTransposed, rankOf(rhs) - 1));
        FailureOr<SmallVector<Tensor>> tensors = evaluateOnWeights(test.getDefiningOp(), weights);
        test.getDefiningOp()->erase();
        if (failed(tensors))
          return failure();
        verdict->second = tensors->back().integer(0) != 0;
      }
      if (verdict->second)
        attr::hasSafePairs.set(op, builder.getUnitAttr());
    }
  }
  return success();
}

FailureOr<std::string> describeWeightErrors(func::FuncOp main, const NamedTensors &weights) {
  SmallVector<EncodeOp> encodings = listLossyEncodings(main);
  if (encodings.empty())
    return std::string("no float weight is large enough to quantise");
  RelativeError total, worst;
  EncodeOp worstOp = encodings[0];
  for (EncodeOp op : encodings) {
    FailureOr<SmallVector<Tensor>> tensors = evaluateOnWeights(op, weights);
    if (failed(tensors))
      return failure();
    const Tensor &values = (*tensors)[0], &scales = (*tensors)[1], &codes = (*tensors)[2];
    int64_t bits = op.getBitsAttr().getInt(), length = values.shape()[2];
    RelativeError own;
    for (int64_t i = 0, count = values.size(); i < count; ++i) {
      int64_t code = codes.integer(i * bits / 8) >> (i * bits % 8) & ((1 << bits) - 1);
      own.add(static_cast<double>(code - middleCode(bits)) * scales.real(i / length),
              values.real(i));
    }
    if (std::isnan(own.percent()))
      return mlir::emitError(op.getLoc(), "--weights cannot quantise a weight that is not finite");
    total.add(own);
    if (own.percent() > worst.percent())
      std::tie(worst, worstOp) = std::pair(own, op);
  }
  SmallVector<StringRef> names = getNodeNames(worstOp.getLoc());
  return llvm::formatv(
             "quantised {0} weights with a relative RMS error of {1:f2}%, and at most {2:f2}% "
             "in '{3}'; `ingot check` with --inputs gives the error of the outputs",
             encodings.size(), total.percent(), worst.percent(), names.empty() ? "" : names[0])
      .str();
}

bool undoQuantization(func::FuncOp main) {
  SmallVector<EncodeOp> encodings = listLossyEncodings(main);
  for (EncodeOp encode : encodings) {
    Value decoded = encode->user_begin()->getResult(0);
    OpBuilder builder(encode);
    ExprBuilder b(builder, encode.getLoc());
    decoded.replaceAllUsesWith(
        b(encode.getValues()).cast(dtypeOf(decoded)).reshape(sizesOf(decoded)));
  }
  for (RoundBlocksOp rounded : main.getOps<RoundBlocksOp>())
    if (attr::lossy.get(rounded))
      rounded.replaceAllUsesWith(rounded.getInput());
  eraseDeadOps(main.front());
  return !encodings.empty();
}

} // namespace ingot
