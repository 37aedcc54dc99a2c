#include "compiler/driver/Quantization.h"

#include "compiler/artifact/Weights.h"
#include "ops/compose/BlockCodes.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"
#include "ops/interpreter/Interpreter.h"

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

/// The values, their scales and their codes.
static FailureOr<SmallVector<Tensor>> evaluateEncoding(EncodeOp op, const NamedTensors &weights) {
  llvm::SetVector<Operation *> needed;
  mlir::BackwardSliceOptions options;
  options.inclusive = options.omitBlockArguments = true;
  if (failed(mlir::getBackwardSlice(op.getOperation(), &needed, options)))
    return failure();
  Block block;
  OpBuilder builder(op.getContext());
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
      mapping.map(operand, block.addArgument(operand.getType(), op.getLoc()));
    }
    builder.clone(*each, mapping);
  }
  auto copy = mapping.lookup(op.getResult()).getDefiningOp<EncodeOp>();
  YieldOp::create(builder, op.getLoc(), ValueRange{copy.getValues(), copy.getScales(), copy});
  return interpret(block, std::move(arguments));
}

FailureOr<std::string> describeWeightErrors(func::FuncOp main, const NamedTensors &weights) {
  SmallVector<EncodeOp> encodings = listLossyEncodings(main);
  if (encodings.empty())
    return std::string("no float weight is large enough to quantise");
  RelativeError total, worst;
  EncodeOp worstOp = encodings[0];
  for (EncodeOp op : encodings) {
    FailureOr<SmallVector<Tensor>> tensors = evaluateEncoding(op, weights);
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
