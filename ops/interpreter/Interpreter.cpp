#include "ops/interpreter/Interpreter.h"

#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/Requirements.h"

namespace ingot {

static FailureOr<SmallVector<Tensor>> evaluateComposite(Composite op, ArrayRef<Tensor> operands) {
  Block block;
  OpBuilder builder(op.getContext());
  builder.setInsertionPointToEnd(&block);
  Operation *copy = builder.clone(*op);
  for (OpOperand &operand : copy->getOpOperands())
    operand.set(block.addArgument(operand.get().getType(), op.getLoc()));
  ExprBuilder b(builder, op.getLoc());
  YieldOp::create(builder, op.getLoc(), cast<Composite>(copy).decompose(b).value());
  copy->erase();
  return interpret(block, llvm::to_vector_of<Tensor>(operands));
}

static FailureOr<SmallVector<Tensor>> evaluate(Operation &op, ArrayRef<Tensor> operands) {
  if (auto expect = dyn_cast<ExpectOp>(op); expect && llvm::is_contained(operands[1].reals(), 0))
    return mlir::emitError(op.getLoc(), expect.getMessage());
  if (auto invoke = dyn_cast<InvokeOp>(op);
      invoke && !cast<IngotDialect>(op.getDialect())->findFunction(invoke.getFunction()))
    return mlir::emitError(op.getLoc()) << "the interpreter cannot call '" << invoke.getFunction()
                                        << "', which no loaded artifact exports";
  if (auto evaluable = dyn_cast<Evaluable>(op))
    return SmallVector<Tensor>{evaluable.evaluate(operands)};
  if (auto composite = dyn_cast<Composite>(op))
    return evaluateComposite(composite, operands);
  if (auto kernel = dyn_cast<KernelOp>(op))
    return interpret(*kernel.getBody(), llvm::to_vector_of<Tensor>(operands));
  return op.emitOpError("cannot be interpreted");
}

static LogicalResult checkSizes(Operation &op) {
  if (usesVaryingSizes(&op))
    return mlir::emitError(op.getLoc(), "its value depends on a size that is chosen at run time");
  for (Type type : op.getResultTypes())
    if (byteSizeOf(type) > maxComputedBytes)
      return mlir::emitError(op.getLoc())
             << formatType(type) << " is too large for the compiler to compute: the limit is "
             << (maxComputedBytes >> 30) << " GiB";
  return success();
}

namespace {

/// One run through a block.
class Run {
public:
  explicit Run(Block &block) : block(block) {
    // A value from outside a loop lives until that loop ends.
    Nesting nesting = findNestingByPlace(block);
    DenseMap<Value, Operation *> lastReaders;
    for (Operation &op : block) {
      if (auto repeat = dyn_cast<RepeatOp>(op))
        loops[repeat.getLoop()].end = repeat;
      for (Value operand : op.getOperands())
        lastReaders[operand] = &op;
    }
    for (auto [value, reader] : lastReaders) {
      Operation *producer = value.getDefiningOp();
      for (LoopOp loop = nesting.lookup(reader);
           loop && (!producer || producer->isBeforeInBlock(loop)); loop = nesting.lookup(loop))
        reader = loops[loop].end;
      if (!llvm::isa_and_nonnull<LoopOp>(producer))
        dying[reader].push_back(value);
    }
  }

  FailureOr<SmallVector<Tensor>> finish(SmallVector<Tensor> arguments) {
    define(block.getArguments(), std::exchange(arguments, {}));
    for (Operation *op = &block.front(); op != &block.back(); op = op->getNextNode()) {
      if (failed(op->hasTrait<IsControl>() ? control(op) : compute(*op)))
        return failure();
      for (Value value : dying.lookup(op))
        values.erase(value);
    }
    return read(block.back().getOperands());
  }

private:
  struct Loop {
    RepeatOp end;
    int64_t steps = 0, count = 0;
    SmallVector<Tensor> carried;
    /// The bytes of each list's rows.
    SmallVector<std::string> lists;
  };

  void define(ValueRange names, ArrayRef<Tensor> tensors) {
    for (auto [value, tensor] : llvm::zip_equal(names, tensors))
      if (!value.use_empty())
        values[value] = tensor;
  }

  SmallVector<Tensor> read(ValueRange names) const {
    return llvm::map_to_vector(names, [&](Value value) { return values.at(value); });
  }

  LogicalResult compute(Operation &op) {
    SmallVector<Tensor> operands = read(op.getOperands());
    // A copy with the sizes that have been measured, and operands that have them too.
    Block own;
    Operation *fixed = &op;
    if (!measured.empty() && usesVaryingSizes(&op)) {
      own.push_back(fixed = op.clone());
      for (OpOperand &use : fixed->getOpOperands())
        use.set(own.addArgument(
            withSizes(use.get().getType(), operands[use.getOperandNumber()].shape()), op.getLoc()));
      substituteDimensions(fixed, measured);
    }
    FailureOr<SmallVector<Tensor>> results =
        failed(checkSizes(*fixed)) ? FailureOr<SmallVector<Tensor>>() : evaluate(*fixed, operands);
    if (succeeded(results))
      define(op.getResults(), *results);
    return results;
  }

  /// May move `op` to the one after which the run goes on.
  LogicalResult control(Operation *&op) {
    if (auto measure = dyn_cast<MeasureOp>(op))
      return take(measure);
    if (auto carried = dyn_cast<CarriedOp>(op))
      return take(carried);
    if (auto inside = dyn_cast<InsideOp>(op)) {
      define(inside.getResult(), read(inside.getInput()));
      return success();
    }
    auto repeat = dyn_cast<RepeatOp>(op);
    LoopOp begin = repeat ? repeat.getLoop() : cast<LoopOp>(op);
    Loop &loop = loops[begin];
    if (repeat) {
      ++loop.steps;
      loop.carried = read(repeat.getNext());
      for (auto [list, row] : llvm::zip(loop.lists, read(repeat.getRows())))
        list.append(row.data(), row.byteSize());
    } else {
      loop = {loop.end, 0, values.at(begin.getCount()).integer(0), read(begin.getInitial())};
      loop.lists.resize(loop.end.getRows().size());
    }
    bool goes = loop.steps < loop.count &&
                values.at(repeat ? repeat.getGoes() : begin.getGoes()).integer(0) != 0;
    if (goes && std::cmp_greater_equal(loop.steps, begin.getLimit()))
      return mlir::emitError(op->getLoc()) << "its loop needs step " << loop.steps + 1
                                           << ", but the limit is " << begin.getLimit();
    op = goes ? begin.getOperation() : loop.end.getOperation();
    Tensor number(DType::I64, {});
    number.setInteger(0, loop.steps);
    define(op->getResult(0), number);
    return success();
  }

  LogicalResult take(MeasureOp op) {
    int64_t count = values.at(op.getCount()).integer(0);
    int64_t least = op.getLeastAttr().getInt(), most = op.getMostAttr().getInt();
    if (count < least || count > most) {
      mlir::InFlightDiagnostic error = mlir::emitError(op.getLoc(), op.getMessage());
      if (!op.getName().empty())
        error << " is " << count
              << (count < least ? ", but must be at least " : ", but the limit is ")
              << (count < least ? least : most);
      return error;
    }
    measured[op.getName().str()] = count;
    for (auto [slack, need] :
         llvm::zip(op.getSlacks(), op.getNeeds().getAsValueRange<mlir::StringAttr>()))
      if (slack.evaluate(measured) < 0)
        return mlir::emitError(mlir::UnknownLoc::get(op.getContext()), need);
    define(op.getResult(), read(op.getCount()));
    return success();
  }

  LogicalResult take(CarriedOp op) {
    auto repeat = op.getAt().getDefiningOp<RepeatOp>();
    const Loop &loop = loops[repeat ? repeat.getLoop() : op.getAt().getDefiningOp()];
    Shape shape = sizesOf(op).evaluate(measured);
    bool isList = op.getNumber() >= loop.carried.size();
    Tensor value = isList ? Tensor(dtypeOf(op), shape) : loop.carried[op.getNumber()];
    StringRef rows = isList ? loop.lists[op.getNumber() - loop.carried.size()] : StringRef();
    if (isList ? std::cmp_not_equal(rows.size(), value.byteSize())
               : value.shape() != ArrayRef(shape))
      return op.emitOpError("has other sizes than its value");
    llvm::copy(rows, value.data());
    define(op.getResult(), value);
    return success();
  }

  Block &block;
  DenseMap<Value, Tensor> values;
  /// The values that no op reads after this one.
  DenseMap<Operation *, SmallVector<Value>> dying;
  DenseMap<Operation *, Loop> loops;
  DimensionValues measured;
};

} // namespace

FailureOr<SmallVector<Tensor>> interpret(Block &block, SmallVector<Tensor> arguments) {
  // Before any work, where that can be told.
  if (!hasControlFlow(block) &&
      llvm::any_of(block, [](Operation &op) { return failed(checkSizes(op)); }))
    return failure();
  return Run(block).finish(std::move(arguments));
}

} // namespace ingot
