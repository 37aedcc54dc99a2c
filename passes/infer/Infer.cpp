#include "ops/dialect/Frontend.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/infer/Passes.h"

#include <set>

namespace ingot {

#define GEN_PASS_DEF_INFERPASS
#include "passes/infer/Passes.h.inc"

namespace {

/// Refines types to a fixed point, earliest op first, and expands each op once it can be.
class Inference final : public InferenceState {
public:
  explicit Inference(func::FuncOp function) : function(function), builder(function) {
    for (ForeignOp op : function.getOps<ForeignOp>()) {
      numbers[op] = waiting.size();
      worklist.insert(waiting.size());
      waiting.push_back(op);
    }
  }

  LogicalResult run() {
    if (failed(propagate()) || failed(applyFallbacks()) || failed(checkComplete()))
      return failure();
    SignatureEditor signature(function);
    for (auto [state, value] : latestState)
      signature.appendStateResult(cast<BlockArgument>(state), value);
    return success();
  }

  bool refineShape(Value value, const Sizes &shape) override {
    if (!fillUnknownSizes(value, shape))
      return false;
    OpBuilder at(waiting[current]);
    ExprBuilder b(at, waiting[current].getLoc());
    for (auto [known, size] : llvm::zip(sizesOf(value), shape))
      if (size != known && size != ShapedType::kDynamic)
        b.requireEqual(known, size,
                       "the sizes " + known.str() + " and " + size.str() + " must be equal");
    return true;
  }

  bool refineDType(Value value, DType dtype) override {
    if (std::optional<DType> known = findDType(value.getType()))
      return known == dtype;
    setType(value, cast<ShapedType>(value.getType()).clone(toType(dtype, value.getContext())));
    return true;
  }

  bool isTraining() override { return attr::training.get(function) != nullptr; }

  Value getSeed() override {
    if (!seed) {
      auto type = RankedTensorType::get({1}, builder.getI64Type());
      seed = SignatureEditor(function).appendArgument(
          type, makePortAttributes(type.getContext(), seedName, Role::Seed), function.getLoc());
    }
    return seed;
  }

  Expr random(ExprBuilder &b, const Sizes &shape) override {
    // The node's number, so that a stream does not depend on the order of expansion.
    uint64_t stream = current + (draws[current]++ << 32);
    return b.createAs<UniformRandomOp>(DType::F32, shape, getSeed(), stream);
  }

  bool mayUnroll(int64_t steps) override { return loops.admit(steps); }

  void updateState(Expr state, function_ref<Expr(Expr)> update) override {
    if (!isa<BlockArgument>(state.value())) {
      state.builder().fail("it updates an input that is not a variable");
      return;
    }
    state.builder().fixed(state.count(), "the size of a state");
    if (state.builder().failed())
      return;
    Value &latest = latestState.try_emplace(state, state).first->second;
    // An earlier update may stand later in the graph.
    OpBuilder::InsertionGuard guard(builder);
    if (Operation *last = latest.getDefiningOp(); last && waiting[current]->isBeforeInBlock(last))
      builder.setInsertionPointAfter(last);
    latest = update(state.builder()(latest));
  }

private:
  void revisit(Operation *op) {
    if (auto number = numbers.find(op); number != numbers.end())
      worklist.insert(number->second);
  }

  void setType(Value value, Type type) {
    if (value.getType() == type)
      return;
    value.setType(type);
    revisit(value.getDefiningOp());
    for (Operation *user : value.getUsers())
      revisit(user);
  }

  /// False, with nothing changed, if `value` has `shape` in no run.
  bool fillUnknownSizes(Value value, Sizes shape) {
    if (cast<ShapedType>(value.getType()).hasRank()) {
      if (rankOf(value) != std::ssize(shape))
        return false;
      for (auto [size, known] : llvm::zip(shape, sizesOf(value))) {
        if (known == ShapedType::kDynamic)
          continue;
        if (size != ShapedType::kDynamic && !mayEqual(size, known))
          return false;
        size = known;
      }
    }
    setType(value, withSizes(value.getType(), shape));
    return true;
  }

  LogicalResult propagate() {
    auto *dialect = function.getContext()->getLoadedDialect<IngotDialect>();
    while (!worklist.empty()) {
      current = worklist.extract(worklist.begin()).value();
      ForeignOp op = waiting[current];
      const Frontend *frontend = dialect->frontends.lookup(op.getFrontend());
      if (!frontend)
        return mlir::emitError(op.getLoc()) << "there is no frontend '" << op.getFrontend() << "'";
      if (failed(frontend->constrain(op, *this)))
        return failure();
      if (llvm::all_of(op.getOperandTypes(), isKnownTensor) && failed(expand(op, *frontend)))
        return failure();
    }
    return success();
  }

  LogicalResult expand(ForeignOp op, const Frontend &frontend) {
    if (!llvm::all_of(op.getOperands(), checkSize))
      return failure();
    builder.setInsertionPoint(op);
    ExprBuilder b(builder, op.getLoc());
    SmallVector<Expr> results = frontend.expand(op, b, *this);
    if (b.failed() || results.empty())
      return failure(b.failed());
    if (results.size() != op.getNumResults())
      return mlir::emitError(op.getLoc())
             << op.getKind() << " has " << results.size() << " outputs, not " << op.getNumResults();

    for (auto [old, result] : llvm::zip(op.getResults(), results)) {
      Type expected = old.getType();
      if (!fillUnknownSizes(old, result.sizes()) || !refineDType(old, result.dtype()))
        return mlir::emitError(op.getLoc())
               << op.getKind() << " gives " << formatType(result.value().getType())
               << ", but its readers need " << formatType(expected);
      // Readers that still wait take the real sizes, and say themselves what they need of those.
      if (llvm::all_of(old.getUsers(), llvm::IsaPred<ForeignOp, func::ReturnOp>))
        setType(old, result.value().getType());
      old.replaceAllUsesWith(result.conform(sizesOf(old)));
    }
    if (b.failed())
      return failure();
    worklist.erase(current);
    numbers.erase(op);
    waiting[current] = nullptr;
    op.erase();
    return success();
  }

  static bool checkSize(Value value) {
    if (isValidShape(sizesOf(value)))
      return true;
    mlir::emitError(value.getLoc(), describeInvalidShape(sizesOf(value)));
    return false;
  }

  /// Stored hints may be stale, so each counts only if all else has left its argument open.
  LogicalResult applyFallbacks() {
    SmallVector<BlockArgument> arguments(function.getArguments());
    for (BlockArgument argument : arguments) {
      auto hint = Port::ofArgument(argument).get(attr::hint);
      if (auto type = hint ? dyn_cast<ShapedType>(hint.getValue()) : ShapedType()) {
        if (type.hasRank())
          fillUnknownSizes(argument, sizesOf(type));
        if (std::optional<DType> dtype = findDType(type))
          refineDType(argument, *dtype);
      }
      if (failed(propagate()))
        return failure();
    }
    for (BlockArgument argument : arguments) {
      refineDType(argument, DType::F32);
      if (failed(propagate()))
        return failure();
    }

    SmallVector<mlir::DictionaryAttr> attributes;
    for (BlockArgument argument : function.getArguments()) {
      mlir::NamedAttrList kept = Port::ofArgument(argument).attributes;
      kept.erase(attr::hint.name);
      attributes.push_back(kept.getDictionary(argument.getContext()));
    }
    function.setAllArgAttrs(attributes);
    return success();
  }

  LogicalResult checkComplete() {
    for (BlockArgument argument : function.getArguments()) {
      if (!isKnownTensor(argument.getType()))
        return mlir::emitError(argument.getLoc())
               << "cannot infer the shape of this variable; give it with --shape "
               << Port::ofArgument(argument).name() << "=...";
      if (!checkSize(argument))
        return failure();
    }
    for (Value result : function.front().getTerminator()->getOperands())
      if (isKnownTensor(result.getType()) && sizesOf(result).size() > maxRank)
        return mlir::emitError(result.getLoc())
               << "an output may have at most " << maxRank << " axes";
    for (ForeignOp op : waiting)
      if (op)
        return mlir::emitError(op.getLoc()) << "cannot infer the shape of this " << op.getKind();
    return success();
  }

  func::FuncOp function;
  OpBuilder builder;
  /// The foreign ops in graph order; null once expanded.
  std::vector<ForeignOp> waiting;
  DenseMap<Operation *, size_t> numbers;
  std::set<size_t> worklist;
  size_t current = 0;
  Value seed;
  /// By node.
  DenseMap<size_t, uint64_t> draws;
  UnrollingBudget loops;
  llvm::MapVector<Value, Value> latestState;
};

/// Needs: foreign ops whose frontends are registered.
/// Leaves: no foreign op, and a known type on every value.
struct InferPass final : impl::InferPassBase<InferPass> {
  void runOnOperation() override {
    if (failed(Inference(getOperation()).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot
