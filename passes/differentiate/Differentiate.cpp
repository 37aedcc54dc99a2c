#include "ops/dialect/Ops.h"
#include "ops/dialect/SignatureEditor.h"
#include "passes/differentiate/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "passes/differentiate/Passes.h.inc"

namespace {

enum class Request : uint8_t { Write, Add };
using Requests = llvm::MapVector<BlockArgument, Request>;

/// Builds the backward pass after the forward one. Each backward op takes the location, and so
/// the device, of its forward op.
class Backward {
public:
  Backward(func::FuncOp function, const Requests &requests)
      : function(function), signature(function), requests(requests),
        builder(function.front().getTerminator()) {}

  LogicalResult build() {
    auto forward = llvm::to_vector(llvm::make_pointer_range(function.front().without_terminator()));
    findActiveValues(forward);
    seedHeads();
    for (Operation *op : llvm::reverse(forward))
      if (failed(propagate(op)))
        return failure();
    for (auto [variable, request] : requests)
      deliver(variable, request);
    return success();
  }

private:
  void findActiveValues(ArrayRef<Operation *> forward) {
    for (auto [variable, request] : requests)
      active.insert(variable);
    for (Operation *op : forward)
      if (llvm::any_of(op->getOperands(), [&](Value operand) { return active.contains(operand); }))
        for (Value result : op->getResults())
          if (isFloat(dtypeOf(result)))
            active.insert(result);
  }

  void seedHeads() {
    for (OpOperand &head : function.front().getTerminator()->getOpOperands()) {
      Port port = Port::ofResult(function, head.getOperandNumber());
      if (port.role() != Role::Output || !active.contains(head.get()))
        continue;
      std::string name = "head_grad." + std::to_string(head.getOperandNumber());
      accumulate(head.get(), signature.appendArgument(
                                 port.type, makePortAttributes(port, name, Role::HeadGradient),
                                 head.get().getLoc()));
    }
  }

  /// A first contribution is the gradient itself, so one value may serve many.
  void accumulate(Value value, Value contribution) {
    ExprBuilder b(builder, value.getLoc());
    Value &total = gradients[value];
    total = total ? (b(total) + b(contribution)).value() : contribution;
  }

  LogicalResult propagate(Operation *op) {
    // A loss sends its gradient whether or not one reaches it.
    auto isReached = [&](Value result) {
      return gradients.contains(result) || (isa<LossOp>(op) && active.contains(result));
    };
    if (llvm::none_of(op->getResults(), isReached))
      return success();
    auto rule = dyn_cast<Differentiable>(op);
    if (!rule) {
      mlir::InFlightDiagnostic error = mlir::emitError(op->getLoc());
      error << "cannot differentiate: " << op->getName().stripDialect() << " has no gradient";
      error.attachNote() << "put a BlockGrad after it to treat its result as a constant";
      return error;
    }

    ExprBuilder b(builder, op->getLoc());
    Value result = op->getResult(0);
    Expr dy = gradients.contains(result) ? b(gradients[result]) : b(result).filled(0);
    Gradients parts = rule.buildGradients(b, dy);
    if (b.failed())
      return failure();
    for (auto [operand, part] : llvm::zip(op->getOperands(), parts))
      if (part && active.contains(operand))
        accumulate(operand, part);
    return success();
  }

  void deliver(BlockArgument variable, Request request) {
    Port port = Port::ofArgument(variable);
    // A weight that is being trained is no constant; its stored value becomes the default.
    if (port.role() == Role::Weight)
      signature.setRole(variable, Role::Input);

    std::string name = ("grad." + port.name()).str();
    mlir::NamedAttrList attributes = makePortAttributes(port, name, Role::Gradient);
    ExprBuilder b(builder, variable.getLoc());
    Value gradient = gradients.lookup(variable);
    if (request == Request::Add) {
      Value sum = signature.appendArgument(port.type, makePortAttributes(port, name, Role::State),
                                           variable.getLoc());
      attr::updates.set(attributes, builder.getStringAttr(name));
      // Adding at once lets the gradient die at once.
      OpBuilder::InsertionGuard guard(builder);
      if (gradient && gradient.getDefiningOp())
        builder.setInsertionPointAfterValue(gradient);
      gradient = gradient ? (b(sum) + b(gradient)).value() : sum;
    }
    signature.appendResult(gradient ? gradient : b(variable).filled(0).value(), attributes);
  }

  func::FuncOp function;
  SignatureEditor signature;
  const Requests &requests;
  OpBuilder builder;
  /// The values that depend on a requested variable.
  DenseSet<Value> active;
  DenseMap<Value, Value> gradients;
};

/// Needs: known types, and composite ops still whole.
/// Leaves: an argument `head_grad.<i>` for each head with a path to a requested variable, and a
/// result `grad.<name>` for each request. An accumulated gradient is state.
struct DifferentiatePass final : impl::DifferentiatePassBase<DifferentiatePass> {
  using Base::Base;

  static bool isTrainable(BlockArgument argument) {
    return Port::ofArgument(argument).isTrainable();
  }

  LogicalResult addRequest(StringRef name, Request request, Requests &requests) {
    func::FuncOp function = getOperation();
    auto arguments = function.getArguments();
    const auto *named = llvm::find_if(arguments, [&](BlockArgument argument) {
      return Port::ofArgument(argument).name() == name;
    });
    if (named != arguments.end()) {
      if (!isFloat(dtypeOf(*named)))
        return mlir::emitError(named->getLoc())
               << "a variable of type " << nameOf(dtypeOf(*named)) << " has no gradient";
      requests[*named] = request;
      return success();
    }
    if (name != "params")
      return mlir::emitError(function.getLoc())
             << "the gradient of '" << name << "' is requested, but the graph has no such variable";
    if (llvm::none_of(arguments, isTrainable))
      return mlir::emitError(function.getLoc())
             << "the gradients of all weights are requested, but there are none; add --params";
    // A request by name overrides this one.
    for (BlockArgument weight : llvm::make_filter_range(arguments, isTrainable))
      requests.try_emplace(weight, request);
    return success();
  }

  LogicalResult collectRequests(Requests &requests) {
    for (const std::string &name : written) {
      if (llvm::is_contained(added, name))
        return mlir::emitError(getOperation().getLoc())
               << "the gradient of '" << name << "' cannot be both written and accumulated";
      if (failed(addRequest(name, Request::Write, requests)))
        return failure();
    }
    for (const std::string &name : added)
      if (failed(addRequest(name, Request::Add, requests)))
        return failure();
    return success();
  }

  /// Nothing reports them now, so neither may their checks of the labels fail a run.
  void dropMeasures() {
    bool hadAny = false;
    for (LossOp loss : getOperation().getOps<LossOp>()) {
      hadAny |= !loss.getMeasures().empty();
      loss.getMeasuresMutable().clear();
    }
    if (hadAny)
      eraseDeadOps(getOperation().front());
  }

  LogicalResult refuseSizesFromData() {
    for (MeasureOp op : getOperation().getOps<MeasureOp>())
      if (!op.getName().empty())
        return mlir::emitError(op.getLoc(),
                               "a graph with gradients cannot have a size that the data decides");
    return success();
  }

  void runOnOperation() override {
    dropMeasures();
    Requests requests;
    if (failed(collectRequests(requests)) || (!requests.empty() && failed(refuseSizesFromData())) ||
        failed(Backward(getOperation(), requests).build()))
      signalPassFailure();
  }
};

} // namespace
} // namespace ingot
