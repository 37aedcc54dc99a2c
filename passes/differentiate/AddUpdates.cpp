#include "ops/base/Expr.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/differentiate/GradientBuckets.h"
#include "passes/differentiate/Passes.h"

#include "llvm/ADT/StringSet.h"

namespace ingot {

#define GEN_PASS_DEF_ADDUPDATESPASS
#include "passes/differentiate/Passes.h.inc"

namespace {

bool isZero(Value value) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && constant.getScalar().real(0) == 0;
}

/// Removes the gradients from the results, and lists them in the order they are computed. A weight
/// that the loss does not depend on is a constant again, and so does not decay.
SmallVector<WeightGradient> takeGradients(func::FuncOp function) {
  llvm::StringMap<BlockArgument> weights;
  for (BlockArgument argument : function.getArguments())
    weights[("grad." + Port::ofArgument(argument).name()).str()] = argument;

  Operation *end = function.front().getTerminator();
  SmallVector<WeightGradient> gradients;
  SmallVector<BlockArgument> idle;
  llvm::BitVector taken(function.getNumResults());
  for (auto [i, gradient] : llvm::enumerate(end->getOperands())) {
    Port port = Port::ofResult(function, i);
    if (port.role() != Role::Gradient)
      continue;
    taken.set(i);
    BlockArgument weight = weights.lookup(port.name());
    if (!isZero(gradient))
      gradients.push_back(
          {weight, gradient,
           gradient.getDefiningOp() ? gradient.getDefiningOp() : end->getPrevNode()});
    else
      idle.push_back(weight);
  }
  end->eraseOperands(taken);
  (void)function.eraseResults(taken);
  SignatureEditor signature(function);
  for (BlockArgument weight : idle)
    signature.setRole(weight, Role::Weight);
  llvm::stable_sort(gradients, [](auto &a, auto &b) { return a.ready->isBeforeInBlock(b.ready); });
  return gradients;
}

/// The rules are those of PyTorch's optimisers.
class Updates {
public:
  Updates(func::FuncOp function, const AddUpdatesPassOptions &options)
      : function(function), options(options), gradients(takeGradients(function)),
        signature(function), builder(OpBuilder::atBlockBegin(&function.front())) {
    for (BlockArgument argument : function.getArguments())
      names.insert(signature.portOf(argument).name());
  }

  LogicalResult build() {
    if (gradients.empty())
      return mlir::emitError(function.getLoc(), "the loss depends on no weight that is trained");
    buildScalars();
    if (share)
      rewriteGradients(
          [&](Expr gradient, BlockArgument) { return gradient * as(share, gradient); });
    if (options.isDistributed)
      sumOverRanks(gradients);
    if (isDue)
      rewriteGradients(
          [&](Expr gradient, BlockArgument weight) { return accumulate(gradient, weight); });
    if (options.clipNorm > 0)
      clipByNorm();
    rewriteGradients([&](Expr gradient, BlockArgument weight) {
      Expr next = update(gradient.builder()(weight), gradient);
      commit(weight, next);
      return next;
    });
    return success(!hasClash);
  }

private:
  /// The ops go where the gradient is ready, so that it need not outlive them.
  void rewriteGradients(function_ref<Expr(Expr gradient, BlockArgument weight)> rewrite) {
    for (WeightGradient &each : gradients) {
      builder.setInsertionPointAfter(each.ready);
      ExprBuilder b(builder, each.weight.getLoc());
      each.gradient = rewrite(b(each.gradient), each.weight);
      each.ready = &*std::prev(builder.getInsertionPoint());
    }
  }

  /// The scalar in the type of `like`.
  static Expr as(Value scalar, Expr like) { return like.builder()(scalar).cast(like.dtype()); }

  BlockArgument addArgument(BlockArgument neighbour, const Twine &name, Type type, Role role) {
    mlir::NamedAttrList port = makePortAttributes(Port::ofArgument(neighbour), name, role);
    if (role == Role::State)
      attr::optimizer.set(port, builder.getUnitAttr());
    if (!names.insert(name.str()).second && !std::exchange(hasClash, true))
      mlir::emitError(function.getLoc())
          << "a training step needs the name '" << name << "', but a variable has it";
    return signature.appendArgument(type, port, neighbour.getLoc());
  }

  BlockArgument addScalar(StringRef name, DType dtype, Role role) {
    auto type = RankedTensorType::get({}, toType(dtype, function.getContext()));
    return addArgument(gradients[0].weight, name, type, role);
  }

  Expr addSlot(Expr weight, StringRef kind) {
    auto owner = cast<BlockArgument>(weight.value());
    std::string name = (kind + "." + Port::ofArgument(owner).name()).str();
    return weight.builder()(addArgument(owner, name, owner.getType(), Role::State));
  }

  /// A call that only accumulates leaves the state as it is.
  void commit(Value state, Expr next) {
    ExprBuilder &b = next.builder();
    signature.appendStateResult(cast<BlockArgument>(state),
                                isDue ? select(b(isDue), next, b(state)) : next);
  }

  Location locationBeside(BlockArgument weight) {
    return withDevice(mlir::NameLoc::get(builder.getStringAttr("optimizer")),
                      getRequestedDevice(weight.getLoc()));
  }

  void buildScalars() {
    ExprBuilder b(builder, locationBeside(gradients[0].weight));
    rate = addScalar(train::rate, DType::F32, Role::Input);
    if (options.isDistributed || options.callsPerUpdate > 1)
      share = addScalar(train::share, DType::F32, Role::Input);
    if (options.callsPerUpdate > 1) {
      BlockArgument calls = addScalar("train.calls", DType::I64, Role::State);
      Expr flush = b(addScalar(train::flush, DType::Bool, Role::Input)), count = b(calls) + 1;
      isDue = select(flush, flush,
                     compare(Predicate::Ge, count, static_cast<double>(options.callsPerUpdate)));
      signature.appendStateResult(calls, select(b(isDue), 0, count));
    }
    if (options.optimizer == "sgd")
      return;
    BlockArgument steps = addScalar("train.steps", DType::I64, Role::State);
    Expr count = b(steps) + 1;
    commit(steps, count);
    auto filled = [&](double beta) { return 1 - apply<PowOp>(beta, count.cast(DType::F64)); };
    correctedRate = b(rate).cast(DType::F64) / filled(options.beta1);
    deviationFactor = 1 / apply<SqrtOp>(filled(options.beta2));
  }

  Expr accumulate(Expr gradient, BlockArgument weight) {
    Expr sum = addSlot(gradient.builder()(weight), "gradient"), total = sum + gradient;
    signature.appendStateResult(cast<BlockArgument>(sum.value()),
                                select(gradient.builder()(isDue), 0, total));
    return total;
  }

  /// No update can then begin before the last gradient is there.
  void clipByNorm() {
    builder.setInsertionPoint(function.front().getTerminator());
    ExprBuilder all(builder, locationBeside(gradients[0].weight));
    Expr squares = all.constant(DType::F64, {}, 0);
    for (const WeightGradient &each : gradients) {
      ExprBuilder b(builder, each.weight.getLoc());
      Expr flat = b(each.gradient).cast(DType::F64).reshape(product(shapeOf(each.gradient)));
      squares = squares + all((flat * flat).sum(0).reshape({}));
    }
    constexpr double leastNorm = 1e-6;
    Value factor = apply<MinOp>(options.clipNorm / (apply<SqrtOp>(squares) + leastNorm), 1);
    for (WeightGradient &each : gradients)
      each.ready = factor.getDefiningOp();
    rewriteGradients([&](Expr gradient, BlockArgument) { return gradient * as(factor, gradient); });
  }

  /// An average of zero gradients would decay to the least subnormal number and stay there, which
  /// many CPUs compute with slowly.
  Expr keepAverage(Expr slot, Expr next) {
    double least = next.dtype() == DType::F32 ? std::numeric_limits<float>::min()
                                              : std::numeric_limits<double>::min();
    commit(slot, select(compare(Predicate::Lt, apply<AbsOp>(next), least), 0, next));
    return next;
  }

  Expr update(Expr weight, Expr gradient) {
    Port port = Port::ofArgument(cast<BlockArgument>(weight.value()));
    double rateFactor = port.factor(attr::rateFactor);
    double decay = options.weightDecay * port.factor(attr::decayFactor);
    if (options.clipValue > 0)
      gradient = apply<MinOp>(apply<MaxOp>(gradient, -options.clipValue), options.clipValue);
    if (decay != 0 && options.optimizer != "adamw")
      gradient = gradient + weight * decay;

    if (options.optimizer == "sgd") {
      if (options.momentum != 0) {
        Expr velocity = addSlot(weight, "momentum");
        gradient = keepAverage(velocity, velocity * options.momentum + gradient);
      }
      return weight - as(rate, weight) * rateFactor * gradient;
    }
    Expr mean = addSlot(weight, "mean"), square = addSlot(weight, "square");
    mean = keepAverage(mean, mean * options.beta1 + gradient * (1 - options.beta1));
    square =
        keepAverage(square, square * options.beta2 + gradient * gradient * (1 - options.beta2));
    Expr divisor = apply<SqrtOp>(square) * as(deviationFactor, weight) + options.epsilon;
    if (decay != 0 && options.optimizer == "adamw")
      weight = weight - as(rate, weight) * (rateFactor * decay) * weight;
    return weight - as(correctedRate, weight) * rateFactor * (mean / divisor);
  }

  func::FuncOp function;
  const AddUpdatesPassOptions &options;
  SmallVector<WeightGradient> gradients;
  SignatureEditor signature;
  llvm::StringSet<> names;
  OpBuilder builder;
  /// Scalars; null where the options need none.
  Value rate, share, isDue, correctedRate, deviationFactor;
  bool hasClash = false;
};

/// Needs: a result `grad.<name>` for each weight to train.
/// Leaves: no such result. Those weights are state, as is what the optimiser keeps of them, and
/// each update follows its gradient at once, where fusion can make it the epilogue.
struct AddUpdatesPass final : impl::AddUpdatesPassBase<AddUpdatesPass> {
  using Base::Base;

  void runOnOperation() override {
    AddUpdatesPassOptions options{optimizer, momentum,  weightDecay, beta1,          beta2,
                                  epsilon,   clipValue, clipNorm,    callsPerUpdate, isDistributed};
    attr::callsPerUpdate.set(getOperation(),
                             mlir::Builder(&getContext()).getI64IntegerAttr(callsPerUpdate));
    if (failed(Updates(getOperation(), options).build()))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot
