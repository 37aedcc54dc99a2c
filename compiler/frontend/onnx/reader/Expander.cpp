#include "compiler/frontend/onnx/reader/Expander.h"

#include "compiler/frontend/json/Definition.h"
#include "compiler/frontend/onnx/reader/ContribSchemas.h"
#include "compiler/frontend/onnx/reader/NarrowTypes.h"
#include "compiler/frontend/onnx/reader/Operators.h"
#include "compiler/frontend/onnx/reader/Order.h"
#include "ops/compose/BatchProbe.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ingot::onnx {

void Scope::addInitializers(const GraphProto &graph) {
  for (const TensorProto &tensor : graph.initializer())
    initializers[tensor.name()] = &tensor;
}

Expander::Expander(const ModelProto &model, GraphBuilder &graph, const ImportOptions &options)
    : EagerGraph(graph, options) {
  for (const FunctionProto &function : model.functions())
    functions[{domainOf(function.domain()), function.name(), function.overload()}] = &function;
}

//===--- values ---===//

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

//===--- nodes ---===//

const FunctionProto *Expander::findFunction(const NodeProto &node) const {
  auto found = functions.find({domainOf(node.domain()), node.op_type(), node.overload()});
  return found == functions.end() ? nullptr : found->second;
}

Location Expander::locationOf(const NodeProto &node, const Scope &scope) {
  return scope.location ? Location(scope.location)
                        : builder.locationOf(scope.prefix + nameOf(node));
}

LogicalResult Expander::reportUnsupported(ArrayRef<const NodeProto *> nodes, const Scope &scope) {
  UnsupportedOperators unsupported;
  for (const NodeProto *node : nodes) {
    std::string name = qualifiedName(node->domain(), node->op_type());
    if (findFunction(*node) || isSupported(name) || json::findDefinition(options, name))
      continue;
    UnsupportedOperator &use = unsupported[printable(name)];
    use.nodes.push_back(getNodeNames(locationOf(*node, scope)).front().str());
    if (use.nodes.size() > 1)
      continue;
    use.inputCount = node->input_size();
    for (const AttributeProto &attribute : node->attribute())
      use.attributes.push_back(attribute.name());
  }
  hasUnsupported |= !unsupported.empty();
  return builder.reportUnsupported(unsupported, explainAbsence);
}

FailureOr<Results> Expander::expand(const Repeated<NodeProto> &nodes, ArrayRef<StringRef> outputs,
                                    Scope &scope) {
  constexpr size_t deepest = 64;
  ExprBuilder b(builder.ops(),
                scope.location ? Location(scope.location) : builder.ops().getUnknownLoc());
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
    Block &block = *builder.ops().getInsertionBlock();
    Operation *before = block.empty() ? nullptr : &block.back();
    if (failed(expandNode(*node, scope)))
      return failure();
    if (depth == 1 && !options.groups.empty())
      builder.assignGroup(nameOf(*node), before);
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

/// Fails `n` unless the sizes of its results keep the proportion that `BatchProof.h` describes.
static void requireProportion(Node &n, const Results &results, int64_t batch) {
  auto grows = [&](Value x) { return x && followsBatch(n.b, countOf(x)); };
  auto isGrowing = [&](const Datum &datum) { return grows(datum.tensor); };
  auto isSquare = [&](const Datum &datum) {
    return isGrowing(datum) && followsBatch(n.b, countOf(datum.tensor) / batch);
  };
  auto holdsGrowing = [&](const Datum &datum) {
    return datum.items ? llvm::any_of(*datum.items, grows) : isGrowing(datum);
  };
  bool onlyLooks =
      llvm::is_contained({"Shape", "Size", "CastLike", "OptionalHasElement"}, n.kind());
  if (llvm::any_of(results, isSquare) ||
      (!onlyLooks && (n.hasReadBatch || llvm::any_of(n.data, isGrowing)) &&
       llvm::none_of(results, holdsGrowing)))
    dependOnNumber(n.b, batch);
}

LogicalResult Expander::expandNode(const NodeProto &proto, Scope &scope) {
  ExprBuilder b(builder.ops(), locationOf(proto, scope));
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

/// Null for a tensor or a graph.
static Json toJson(const AttributeProto &attribute) {
  switch (attribute.type()) {
  case AttributeProto::FLOAT:
    return attribute.f();
  case AttributeProto::INT:
    return attribute.i();
  case AttributeProto::STRING:
    return printable(attribute.s());
  case AttributeProto::FLOATS:
    return llvm::to_vector(attribute.floats());
  case AttributeProto::INTS:
    return llvm::to_vector(attribute.ints());
  default:
    return {};
  }
}

Results Expander::expandDefined(Node &node, const NodeProto &proto, StringRef definition) {
  Json attributes = Json::object();
  for (const AttributeProto &attribute : proto.attribute())
    attributes[printable(attribute.name())] = toJson(attribute);
  SmallVector<Value> inputs;
  for (const Datum &input : node.data)
    if (input && node.require(input.tensor && !input.narrow,
                              "a definition takes only tensors of Ingot's types"))
      inputs.push_back(input.tensor);
  Results results;
  if (node.ok())
    llvm::append_range(results, json::expandDefinition(node.b, node.kind(), definition, inputs,
                                                       attributes, *this));
  return results;
}

Results Expander::expandOperator(Node &node, const NodeProto &proto, const Scope &scope) {
  if (const std::string *definition =
          json::findDefinition(options, qualifiedName(proto.domain(), proto.op_type())))
    return expandDefined(node, proto, *definition);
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
