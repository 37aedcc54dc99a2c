#include "compiler/frontend/onnx/reader/Expander.h"

#include "compiler/frontend/onnx/reader/BatchProof.h"
#include "compiler/frontend/onnx/reader/ContribSchemas.h"
#include "compiler/frontend/onnx/reader/NarrowTypes.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "compiler/frontend/onnx/reader/Order.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::onnx {

void Scope::addInitializers(const GraphProto &graph) {
  for (const TensorProto &tensor : graph.initializer())
    initializers[tensor.name()] = &tensor;
}

Expander::Expander(const ModelProto &model, GraphBuilder &graph, const ImportOptions &options)
    : graph(graph), options(options), limits(options) {
  for (const FunctionProto &function : model.functions())
    functions[{domainOf(function.domain()), function.name(), function.overload()}] = &function;
  constants.probedBatch = options.probedBatch;
  if (options.onValueRead)
    constants.onArgumentRead = [&](Value argument) {
      options.onValueRead(getNodeNames(argument.getLoc()).front());
    };
}

//===--- values ---===//

Value Expander::getWeight(StringRef name, DType dtype, bool isTrainable) {
  Value &argument = weights[name];
  if (argument)
    return argument;
  const Tensor &value = *findArray(options.weights, name.str());
  BlockArgument added = graph.addArgument(name, dtype, value.shape(), Role::Weight);
  if (!isTrainable)
    graph.markAsStatistic(added);
  constants.addArgument(added, value.converted(dtype), /*isWeight=*/true);
  return argument = added;
}

Datum Expander::buildTensor(ExprBuilder &b, const TensorProto &tensor, bool isTrainable) {
  auto fail = [&](Error error) {
    return b.fail("tensor '" + printable(tensor.name()) + "': " + llvm::toString(std::move(error)));
  };
  Expected<DType> dtype = toHeldType(tensor.data_type());
  if (!dtype)
    return fail(dtype.takeError());
  const NarrowType *narrow = findNarrowType(tensor.data_type());
  if (isExternal(tensor) && findArray(options.weights, tensor.doc_string()))
    return {getWeight(tensor.doc_string(), *dtype, isTrainable), narrow};
  Expected<Tensor> value = readTensor(tensor);
  return {value ? buildLiteral(b, *value) : fail(value.takeError()), narrow};
}

Expr Expander::draw(ExprBuilder &b, const Sizes &shape) {
  if (!seed)
    seed = graph.addArgument(seedName, DType::I64, 1, Role::Seed);
  return b.createAs<UniformRandomOp>(DType::F32, shape, seed, draws++);
}

FailureOr<Datum> Expander::lookUp(StringRef name, Scope &scope, ExprBuilder &b) {
  if (name.empty())
    return Datum();
  for (Scope *each = &scope; each; each = each->outer) {
    if (auto found = each->data.find(name); found != each->data.end())
      return found->second;
    if (const TensorProto *tensor = each->initializers.lookup(name)) {
      Datum datum = each->data[name] = buildTensor(b, *tensor, /*isTrainable=*/true);
      return b.failed() ? FailureOr<Datum>() : datum;
    }
  }
  b.fail("nothing gives the value '" + printable(name) + "'");
  return failure();
}

/// A number that follows from shapes becomes a constant, which later rewrites can see.
Value Expander::fold(ExprBuilder &b, Value value) {
  if (!value || b.failed() || value.getDefiningOp<ConstantOp>())
    return value;
  if (constants.followsVaryingSizes(value, Constants::Source::Literals))
    return foldSizes(b, value);
  if (countOf(value) != 1)
    return value;
  std::optional<Tensor> known = constants.evaluate(value, Constants::Source::Literals);
  return known ? buildLiteral(b, *known) : value;
}

/// What is the same in every run becomes a literal, and integers that are not become sizes. Either
/// way, no kernel has to repeat the arithmetic.
Value Expander::foldSizes(ExprBuilder &b, Value value) {
  if (std::optional<Tensor> known = constants.evaluate(value, Constants::Source::Literals))
    return buildLiteral(b, *known);
  bool isInteger = !isFloat(dtypeOf(value)) && dtypeOf(value) != DType::Bool;
  auto numbers = isInteger ? constants.listNumbers(value) : std::nullopt;
  if (!numbers)
    return value;
  Sizes sizes;
  for (const Number &number : *numbers) {
    std::optional<Size> size = number.asSize();
    if (!size)
      return value;
    sizes.push_back(*size);
  }
  return buildIntegers(b, sizes).cast(dtypeOf(value)).reshape(sizesOf(value));
}

//===--- nodes ---===//

const FunctionProto *Expander::findFunction(const NodeProto &node) const {
  auto found = functions.find({domainOf(node.domain()), node.op_type(), node.overload()});
  return found == functions.end() ? nullptr : found->second;
}

Location Expander::locationOf(const NodeProto &node, const Scope &scope) {
  return scope.location ? Location(scope.location) : graph.locationOf(scope.prefix + nameOf(node));
}

LogicalResult Expander::reportUnsupported(ArrayRef<const NodeProto *> nodes, const Scope &scope) {
  UnsupportedOperators unsupported;
  for (const NodeProto *node : nodes) {
    std::string name = qualifiedName(node->domain(), node->op_type());
    if (!findFunction(*node) && !isSupported(name))
      unsupported[printable(name)].push_back(getNodeNames(locationOf(*node, scope)).front().str());
  }
  hasUnsupported |= !unsupported.empty();
  return graph.reportUnsupported(unsupported, explainAbsence);
}

FailureOr<Results> Expander::expand(const Repeated<NodeProto> &nodes, ArrayRef<StringRef> outputs,
                                    Scope &scope) {
  constexpr size_t deepest = 64;
  ExprBuilder b(graph.ops(),
                scope.location ? Location(scope.location) : graph.ops().getUnknownLoc());
  auto fail = [&](const Twine &message) {
    b.fail(message);
    return failure();
  };
  llvm::SaveAndRestore nested(depth, depth + 1);
  if (depth > deepest)
    return fail("functions and subgraphs are nested over " + Twine(deepest) + " deep");
  if (int64_t opset = scope.opsets.lookup(""); opset > lastOpset)
    return fail("opset " + Twine(opset) + " is newer than the supported " + Twine(lastOpset));
  Expected<SmallVector<const NodeProto *>> order = orderLiveNodes(nodes, outputs);
  if (!order)
    return fail(llvm::toString(order.takeError()));
  if ((expanded += order->size()) > maxNodes)
    return fail("written out, the graph has over " + Twine(maxNodes) + " nodes");
  if (failed(reportUnsupported(*order, scope)))
    return failure();

  for (const NodeProto *node : *order) {
    Block &block = *graph.ops().getInsertionBlock();
    Operation *before = block.empty() ? nullptr : &block.back();
    if (failed(expandNode(*node, scope)))
      return failure();
    if (depth == 1 && !options.groups.empty())
      assignGroup(*node, before);
  }
  Results results;
  for (StringRef name : outputs) {
    FailureOr<Datum> result = lookUp(name, scope, b);
    if (failed(result))
      return failure();
    results.push_back(*result);
  }
  return results;
}

/// A node is in the group with the longest name that its own begins with.
void Expander::assignGroup(const NodeProto &node, Operation *before) {
  StringRef longest;
  for (const std::string &group : options.groups)
    if (nameOf(node).starts_with(group) && group.size() > longest.size())
      longest = group;
  for (Operation &op : llvm::reverse(*graph.ops().getInsertionBlock())) {
    if (&op == before)
      break;
    attr::group.set(&op, graph.ops().getStringAttr(longest));
  }
}

/// The type of the first input, if that is a float of 16 bits.
static std::optional<DType> findHalfType(ArrayRef<Datum> inputs) {
  DType type = !inputs.empty() && inputs[0].tensor ? dtypeOf(inputs[0].tensor) : DType::F32;
  return type == DType::F16 || type == DType::BF16 ? std::optional(type) : std::nullopt;
}

static Results callOperator(Node &node, StringRef name, const Operator &definition) {
  const Datum *packed = llvm::find_if(node.data, std::mem_fn(&Datum::narrow));
  if (packed == node.data.end())
    return definition.expand(node);
  NarrowUse use = findNarrowUse(name);
  if (!node.require(use != NarrowUse::Refuses, "it cannot take " + packed->narrow->name +
                                                   ", as input " +
                                                   Twine(packed - node.data.begin()) + " is"))
    return {};
  Results results = definition.expand(node);
  if (use == NarrowUse::Moves && !results.empty())
    results[0].narrow = node.data[0].narrow;
  return results;
}

LogicalResult Expander::expandNode(const NodeProto &proto, Scope &scope) {
  ExprBuilder b(graph.ops(), locationOf(proto, scope));
  if (std::cmp_greater(std::max(proto.input_size(), proto.output_size()), maxNodePorts)) {
    b.fail("it has over " + Twine(maxNodePorts) + " inputs or outputs");
    return failure();
  }
  SmallVector<Datum> inputs;
  for (const std::string &name : proto.input()) {
    FailureOr<Datum> input = lookUp(name, scope, b);
    if (failed(input))
      return failure();
    inputs.push_back(*input);
  }
  std::optional<DType> narrow = findHalfType(inputs);
  bool widens = narrow && !findFunction(proto) &&
                takesSeveralSteps(qualifiedName(proto.domain(), proto.op_type()));
  for (Datum &input : inputs)
    if (widens && input.tensor)
      input.tensor = b(input.tensor).widened();
  Node node(*this, scope, proto, b, inputs);
  Results results = expandOperator(node, proto, scope);
  for (Datum &result : results)
    if (widens && result.tensor && dtypeOf(result.tensor) == DType::F32)
      result = b(result.tensor).cast(*narrow);
  if (options.probedBatch != 0 && node.ok())
    requireProportion(node, results, options.probedBatch);
  for (auto [i, name] : llvm::enumerate(proto.output())) {
    if (name.empty() || !node.require(i < results.size(), "it has no output " + Twine(i)))
      continue;
    Datum &result = results[i];
    node.require(!result.tensor || std::cmp_less_equal(rankOf(result.tensor), maxRank),
                 "the result has over " + Twine(maxRank) + " axes");
    result.tensor = fold(b, result.tensor);
    node.require(!scope.initializers.contains(name) && scope.data.try_emplace(name, result).second,
                 "the graph has another value named '" + printable(name) + "'");
  }
  return success(node.ok());
}

Results Expander::expandOperator(Node &node, const NodeProto &proto, const Scope &scope) {
  Scope inner{.opsets = scope.opsets,
              .prefix = scope.prefix + nameOf(proto) + "/",
              .location = scope.location};
  if (const FunctionProto *function = findFunction(proto))
    return callFunction(node, proto, *function, inner);

  // A function passes on the inputs that its caller left out.
  NodeProto actual;
  auto isMissing = [&](int i) { return !proto.input(i).empty() && !node.data[i]; };
  bool lacksInputs = llvm::any_of(llvm::seq(proto.input_size()), isMissing);
  if (lacksInputs)
    actual = proto;
  for (int i : llvm::seq(actual.input_size()))
    if (isMissing(i))
      actual.set_input(i, "");
  const NodeProto &checked = lacksInputs ? actual : proto;
  auto types = llvm::map_to_vector(
      node.data, [](const Datum &input) { return input.tensor ? input.tensor.getType() : Type(); });
  std::string name = qualifiedName(proto.domain(), proto.op_type());
  const ContribSchema *contrib = ContribSchema::find(name);
  if (Error error = contrib ? contrib->verify(checked, types) : verifyNode(checked, scope.opsets);
      error && !node.require(false, llvm::toString(std::move(error))))
    return {};

  const Operator *definition = findOperator(name);
  bool takesSequences = definition && definition->takesSequences;
  if (!node.require(takesSequences || llvm::none_of(node.data, std::mem_fn(&Datum::isSequence)),
                    "an input is a sequence, but must be a tensor"))
    return {};
  if (definition)
    return callOperator(node, name, *definition);

  Expected<FunctionProto> body = getStandardBody(checked, scope.opsets, types);
  if (!body && !node.require(false, llvm::toString(body.takeError())))
    return {};
  inner.location = locationOf(proto, scope);
  return callFunction(node, proto, *body, inner);
}

Results Expander::callFunction(Node &caller, const NodeProto &proto, const FunctionProto &function,
                               Scope &inner) {
  if (!caller.require(proto.input_size() <= function.input_size() &&
                          proto.output_size() <= function.output_size(),
                      "it has more inputs or outputs than its function"))
    return {};
  addOpsets(function.opset_import(), inner.opsets);
  for (auto [i, name] : llvm::enumerate(function.input()))
    inner.data[name] = i < caller.data.size() ? caller.data[i] : Datum();
  SmallVector<StringRef> outputs;
  for (auto [wanted, name] : llvm::zip(proto.output(), function.output()))
    outputs.push_back(wanted.empty() ? "" : StringRef(name));
  FailureOr<Results> results = expand(instantiate(function, proto), outputs, inner);
  if (failed(results))
    caller.b.abandon();
  return std::move(results).value_or(Results());
}

Results Expander::expandSubgraph(Node &caller, const GraphProto &body, ArrayRef<Datum> arguments,
                                 Scope &outer) {
  if (!caller.require(body.input_size() == std::ssize(arguments),
                      "its graph has " + Twine(body.input_size()) + " inputs, but is given " +
                          Twine(arguments.size())))
    return {};
  Scope inner{&outer, outer.opsets, outer.prefix, outer.location};
  inner.addInitializers(body);
  for (auto [input, argument] : llvm::zip(body.input(), arguments))
    inner.data[input.name()] = argument;
  auto outputs = llvm::map_to_vector(body.output(),
                                     [](const auto &output) { return StringRef(output.name()); });
  FailureOr<Results> results = expand(body.node(), outputs, inner);
  if (failed(results))
    caller.b.abandon();
  return std::move(results).value_or(Results());
}

} // namespace ingot::onnx
