// A model's inputs and outputs. Its nodes are the expander's work.

#include "compiler/frontend/onnx/reader/Expander.h"
#include "compiler/frontend/onnx/reader/InputSizes.h"
#include "compiler/frontend/onnx/reader/Model.h"
#include "compiler/frontend/onnx/reader/NarrowTypes.h"
#include "compiler/frontend/onnx/reader/Order.h"
#include "compiler/frontend/onnx/reader/RepeatedChecks.h"
#include "ops/dialect/Signature.h"

namespace ingot::onnx {
namespace {

class Importer {
public:
  Importer(MLIRContext *context, const ModelProto &model, const ImportOptions &options)
      : context(context), graph(model.graph()), options(options), builder(context, options),
        expander(model, builder, options), inputSizes(graph, builder, options) {
    addOpsets(model.opset_import(), scope.opsets);
    scope.addInitializers(graph);
  }

  mlir::OwningOpRef<ModuleOp> run() {
    if (failed(checkGivenNames()) || failed(chooseOutputs()))
      return nullptr;
    for (const ValueInfoProto &input : graph.input())
      if (failed(addInput(input)))
        return nullptr;
    if (failed(inputSizes.reportUnbound()))
      return nullptr;
    for (const std::string &name : options.differentiated)
      if (const TensorProto *tensor = scope.initializers.lookup(name);
          tensor && !scope.data.contains(name)) {
        ExprBuilder b(builder.ops(), builder.locationOf(name));
        expander.buildTensor(b, *tensor, /*isTrainable=*/true);
      }
    FailureOr<Results> results = expander.expand(graph.node(), outputs, scope);
    return failed(results) || failed(expander.limits.report(context)) ? nullptr : finish(*results);
  }

private:
  mlir::InFlightDiagnostic error() { return mlir::emitError(mlir::UnknownLoc::get(context)); }
  mlir::InFlightDiagnostic error(StringRef name) {
    return mlir::emitError(builder.locationOf(printable(name)));
  }

  LogicalResult checkGivenNames() {
    for (const std::string &group : options.groups)
      if (llvm::none_of(graph.node(),
                        [&](const NodeProto &node) { return nameOf(node).starts_with(group); }))
        return error() << "--device names the group '" << group
                       << "', but no node's name begins with that";
    llvm::StringSet<> all;
    SmallVector<StringRef> inputs;
    for (const ValueInfoProto &input : graph.input()) {
      if (input.name().empty() || input.name() != printable(input.name()) ||
          !all.insert(input.name()).second)
        return error(input.name()) << "an input needs a name of its own, in UTF-8";
      if (!scope.initializers.contains(input.name()))
        inputs.push_back(input.name());
    }
    return builder.checkGivenNames(all, inputs);
  }

  /// `--output` names a value, or else a node.
  LogicalResult chooseOutputs() {
    for (const std::string &name : options.outputs) {
      auto gives = [&](const NodeProto &node) { return llvm::is_contained(node.output(), name); };
      auto named =
          llvm::find_if(graph.node(), [&](const NodeProto &node) { return node.name() == name; });
      if (named == graph.node().end() || llvm::any_of(graph.node(), gives))
        outputs.emplace_back(name);
      else
        llvm::copy_if(named->output(), std::back_inserter(outputs),
                      [](StringRef each) { return !each.empty(); });
    }
    for (const ValueInfoProto &output : graph.output())
      if (options.outputs.empty())
        outputs.emplace_back(output.name());
    return outputs.empty() ? error() << "the graph has no output" : success();
  }

  LogicalResult addInput(const ValueInfoProto &input) {
    const std::string &name = input.name();
    bool isGiven = inputSizes.isGiven(name);
    // An initializer is the default of an input with its name.
    if (!isGiven && scope.initializers.contains(name))
      return success();
    if (!input.type().has_tensor_type())
      return error(name) << "an input that is a sequence, a map or an optional is not supported";
    Expected<DType> dtype = toHeldType(input.type().tensor_type().elem_type());
    if (!dtype)
      return error(name) << llvm::toString(dtype.takeError());
    if (options.dtypes.contains(name) && options.dtypes.at(name) != *dtype)
      return error(name) << "the model needs it as " << ingot::nameOf(*dtype)
                         << ", which --dtype cannot change";
    const Tensor *stored = isGiven ? nullptr : findArray(options.weights, name);
    FailureOr<Sizes> shape = inputSizes.find(input, stored);
    if (failed(shape))
      return failure();
    if (shape->size() > maxRank || !isValidShape(*shape))
      return error(name) << "the shape " << shape->str() << " is impossible";
    if (isShapeTooIntricate(*shape))
      return error(name) << describeIntricacy();

    Value argument = stored ? expander.getWeight(name, *dtype, /*isTrainable=*/true)
                            : builder.addArgument(name, *dtype, *shape, Role::Input);
    scope.data[name] = argument;
    if (const NarrowType *narrow = findNarrowType(input.type().tensor_type().elem_type())) {
      if (Error problem = stored ? narrow->check(*stored) : Error::success())
        return error(name) << llvm::toString(std::move(problem));
      scope.data[name] = {stored || narrow->bits == 8 ? argument : expectInRange(argument, *narrow),
                          narrow};
    }
    // A graph that is compiled to run on samples may take its shapes from them.
    if (const Tensor *sample = findArray(options.samples, name);
        sample && Sizes(sample->shape()) == *shape && shape->size() <= 1 &&
        sample->size() <= int64_t{2 * maxRank})
      expander.constants.addArgument(cast<BlockArgument>(argument), sample->converted(*dtype),
                                     /*isWeight=*/false);
    return success();
  }

  /// The caller has a byte for each element, which could hold more.
  Value expectInRange(Value input, const NarrowType &narrow) {
    ExprBuilder b(builder.ops(), input.getLoc());
    auto [least, most] = narrow.range();
    return b.create<ExpectOp>(input, equal(clamp(b(input), least, most), b(input)),
                              b.ops().getStringAttr(narrow.describeRange()));
  }

  void eraseAbandonedOps(Block &block) {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (expander.abandoned.contains(&op) || mlir::isOpTriviallyDead(&op))
        op.erase();
  }

  mlir::OwningOpRef<ModuleOp> finish(const Results &results) {
    SmallVector<std::pair<std::string, Value>> named;
    for (auto [name, result] : llvm::zip(outputs, results)) {
      if (!result.tensor) {
        error(name) << "an output that is a sequence or an optional is not supported";
        return nullptr;
      }
      named.emplace_back(printable(name), result.tensor);
    }
    mlir::OwningOpRef<ModuleOp> module = builder.finish(named);
    eraseAbandonedOps(mainOf(*module).front());
    mergeRepeatedChecks(mainOf(*module).front());
    dropUnneeded(mainOf(*module), options);
    return module;
  }

  MLIRContext *context;
  const GraphProto &graph;
  const ImportOptions &options;
  GraphBuilder builder;
  Expander expander;
  InputSizes inputSizes;
  Scope scope;
  SmallVector<StringRef> outputs;
};

} // namespace

mlir::OwningOpRef<ModuleOp> importModel(MLIRContext *context, StringRef bytes,
                                        const ImportOptions &options) {
  ModelProto model;
  if (Error error = parseModel(bytes, model)) {
    mlir::emitError(mlir::UnknownLoc::get(context), llvm::toString(std::move(error)));
    return nullptr;
  }
  return Importer(context, model, options).run();
}

} // namespace ingot::onnx
