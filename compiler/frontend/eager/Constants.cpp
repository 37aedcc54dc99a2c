#include "compiler/frontend/eager/Constants.h"

#include "compiler/frontend/eager/BatchProof.h"
#include "ops/interpreter/Interpreter.h"

#include "mlir/IR/IRMapping.h"

namespace ingot {

/// Visits the ops that `root` depends on, operands first, down to the values that are `known`.
static void visitProducers(Value root, function_ref<bool(Value)> isKnown,
                           function_ref<void(Operation *)> visit) {
  SmallVector<Value> pending{root};
  while (!pending.empty()) {
    Value value = pending.back();
    size_t size = pending.size();
    if (!isKnown(value))
      llvm::copy_if(value.getDefiningOp()->getOperands(), std::back_inserter(pending),
                    std::not_fn(isKnown));
    if (pending.size() > size)
      continue;
    if (!isKnown(value))
      visit(value.getDefiningOp());
    pending.pop_back();
  }
}

static bool isShortList(Value value) {
  return !hasVaryingSize(value.getType()) && countOf(value).constant() <= Constants::mostNumbers;
}

Constants::Constants()
    : elements({.findTensor =
                    [this](Value value) {
                      return originOf(value).varies ? std::nullopt
                                                    : evaluate(value, Source::Arguments);
                    },
                .admits =
                    [this](Operation *op, ArrayRef<Number> operands) {
                      return probedBatch == 0 || keepsProportion(op, operands, probedBatch);
                    },
                // A position along the batch is no multiple of it.
                .isOpen =
                    [this](Value value) {
                      if (isFloat(dtypeOf(value)) && followsData(value))
                        return false;
                      return probedBatch == 0 || !countOf(value).isMultipleOf(probedBatch);
                    }}) {}

void Constants::addArgument(BlockArgument argument, const Tensor &value, bool isWeight) {
  origins[argument] = {isWeight && findSpacing(value) ? Source::Counters : Source::Arguments};
  values[argument] = value;
  if (isWeight)
    weights.insert(argument);
}

Constants::Origin Constants::originOf(Value value) {
  constexpr int64_t mostElements = 1 << 22;
  visitProducers(
      value, [&](Value known) { return isa<BlockArgument>(known) || origins.contains(known); },
      [&](Operation *op) {
        bool isLarge = countOf(op->getResult(0)).fixed() > mostElements;
        Origin origin{isLarge || op->hasTrait<IsControl>() || isa<CallOp>(op) ? Source::Data
                                                                              : Source::Literals,
                      usesVaryingSizes(op)};
        for (Value operand : op->getOperands()) {
          origin.source = std::max(origin.source, origins.lookup(operand).source);
          origin.varies |= origins.lookup(operand).varies;
        }
        origins[op->getResult(0)] = origin;
      });
  return origins.lookup(value);
}

std::optional<double> Constants::findUniformWeight(Value value) {
  if (!weights.contains(value) || countOf(value) == 0 || !llvm::all_equal(values.at(value).reals()))
    return std::nullopt;
  return read(value)->real(0);
}

bool Constants::followsVaryingSizes(Value value, Source allowed) {
  Origin origin = originOf(value);
  return origin.varies && origin.source <= allowed;
}

bool Constants::followsData(Value value) { return originOf(value).source == Source::Data; }

std::optional<SmallVector<Number, 0>> Constants::listNumbers(Value value) {
  if (!isShortList(value))
    return std::nullopt;
  return llvm::map_to_vector<0>(llvm::seq(countOf(value).constant()),
                                [&](int64_t i) { return elements.read(value, i); });
}

const Tensor *Constants::read(Value value) {
  auto known = values.find(value);
  if (known == values.end())
    return nullptr;
  if (isa<BlockArgument>(value) && onArgumentRead)
    onArgumentRead(value);
  return &known->second;
}

bool Constants::isProved(Value value) {
  visitProducers(
      value, [&](Value known) { return isa<BlockArgument>(known) || proved.contains(known); },
      [&](Operation *op) {
        SmallVector<Tensor> operands;
        for (Value operand : op->getOperands())
          if (std::optional<Tensor> known =
                  proved.lookup_or(operand, true) ? compute(operand) : std::nullopt)
            operands.push_back(*known);
        proved[op->getResult(0)] =
            operands.size() == op->getNumOperands() && keepsProportion(op, operands, probedBatch);
      });
  return proved.lookup_or(value, true);
}

std::optional<Tensor> Constants::evaluate(Value value, Source allowed) {
  Origin origin = originOf(value);
  if (origin.source > allowed)
    return std::nullopt;
  if (!origin.varies)
    return probedBatch == 0 || isProved(value) ? compute(value) : std::nullopt;
  if (!isShortList(value))
    return std::nullopt;
  Tensor tensor(value.getType());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    Number number = elements.read(value, i);
    if (!number.literal())
      return std::nullopt;
    tensor.setFrom(i, *number.literal(), 0);
  }
  return tensor;
}

std::optional<Tensor> Constants::compute(Value value) {
  if (const Tensor *known = read(value))
    return *known;

  Block block;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointToEnd(&block);
  mlir::IRMapping copies;
  SmallVector<Tensor> arguments;
  auto isKnown = [&](Value operand) {
    if (const Tensor *known = read(operand); known && !copies.contains(operand)) {
      copies.map(operand, block.addArgument(operand.getType(), operand.getLoc()));
      arguments.push_back(*known);
    }
    return copies.contains(operand);
  };
  visitProducers(value, isKnown, [&](Operation *op) { builder.clone(*op, copies); });
  YieldOp::create(builder, value.getLoc(), copies.lookup(value));
  FailureOr<SmallVector<Tensor>> results = interpret(block, arguments);
  if (failed(results))
    return std::nullopt;
  return values[value] = results->front();
}

Expr buildLiteral(ExprBuilder &b, const Tensor &tensor) {
  auto attributeAt = [&](int64_t i) -> Attribute {
    if (isFloat(tensor.dtype()))
      return b.ops().getF64FloatAttr(tensor.real(i));
    return b.ops().getI64IntegerAttr(tensor.integer(i));
  };
  if (tensor.size() == 0)
    return b.constant(tensor.dtype(), tensor.shape(), 0);
  SmallVector<Expr> runs;
  for (int64_t first = 0, end = 0, size = tensor.size(); first < size; first = end) {
    size_t width = byteSizeOf(tensor.dtype());
    while (end < size &&
           std::memcmp(tensor.data() + first * width, tensor.data() + end * width, width) == 0)
      ++end;
    Shape shape = end - first == size ? Shape(tensor.shape()) : Shape{end - first};
    runs.push_back(b.createAs<ConstantOp>(tensor.dtype(), shape, attributeAt(first)));
  }
  return b.concat(runs, 0).reshape(tensor.shape());
}

Expr buildIntegers(ExprBuilder &b, const Sizes &numbers) {
  if (!numbers.isFixed())
    return b.concat(
        llvm::map_to_vector(numbers, [&](const Size &x) { return b.constant(DType::I64, 1, x); }),
        0);
  Tensor tensor(DType::I64, std::ssize(numbers));
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.setInteger(i, numbers[i].constant());
  return buildLiteral(b, tensor);
}

} // namespace ingot
