#include "compiler/frontend/torch/reader/Expander.h"

#include "compiler/frontend/common/ErrorContext.h"
#include "compiler/frontend/json/Attributes.h"
#include "compiler/frontend/json/Definition.h"
#include "compiler/frontend/torch/reader/Program.h"
#include "llvm/Support/SaveAndRestore.h"

namespace ingot::torch {

static std::string targetOf(const Json &node) {
  return printable(shortenTarget(asText(member(node, "target"))));
}

static std::string nameOfNode(const Json &node) {
  SmallVector<std::string, 1> outputs = listNames(member(node, "outputs"));
  return printable(node.contains("name") || outputs.empty() ? asText(member(node, "name"))
                                                            : outputs[0]);
}

static std::string describeOrigin(const Json &node) {
  StringRef module = asText(member(node, {"metadata", "module"})),
            line = asText(member(node, {"metadata", "line"}));
  return printable((module.empty() ? "" : "\n    in the module " + module.str()) +
                   (line.empty() ? "" : "\n    at " + line.str()));
}

/// These two only set a mode for the graph in them.
static bool isWrapper(StringRef target) {
  return target == "higher_order.wrap_with_set_grad_enabled" ||
         target == "higher_order.wrap_with_autocast";
}

SmallVector<std::string, 1> listNames(const Json &arguments) {
  SmallVector<std::string, 1> names;
  for (const Json &argument : asList(arguments))
    for (const Json &item : listItems(argument.contains("arg") ? argument["arg"] : argument))
      names.push_back(nameIn(item).str());
  return names;
}

//===--- graphs ---===//

/// A definition may name an overload, or the operator with all of them.
const std::string *Expander::findDefinition(StringRef name) const {
  const std::string *exact = name.count('.') > 1 && options.definitions.contains(name.str())
                                 ? &options.definitions.at(name.str())
                                 : nullptr;
  return exact ? exact
               : json::findDefinition(options, name.count('.') > 1 ? name.rsplit('.').first : name);
}

SmallVector<const Json *> Expander::findLiveNodes(const Json &graph,
                                                  llvm::StringSet<> &needed) const {
  SmallVector<const Json *> live;
  for (const Json &node : llvm::reverse(asList(member(graph, "nodes")))) {
    std::string target = targetOf(node);
    SmallVector<std::string, 1> outputs = listNames(member(node, "outputs"));
    llvm::erase(outputs, "");
    auto writesOut = [](const Json &argument) { return member(argument, "name") == "out"; };
    // A node that gives nothing is there for what it checks or changes.
    bool hasEffect = (outputs.empty() && target != "aten._assert_tensor_metadata") ||
                     isWrapper(target) ||
                     StringRef(target).split('.').second.split('.').first.ends_with("_") ||
                     StringRef(target).contains("_norm") ||
                     llvm::any_of(asList(member(node, "inputs")), writesOut);
    if (!hasEffect && llvm::none_of(outputs, [&](StringRef name) { return needed.contains(name); }))
      continue;
    needed.insert_range(listNames(member(node, "inputs")));
    live.push_back(&node);
  }
  needed.erase("");
  std::ranges::reverse(live);
  return live;
}

void Expander::collectUnsupported(const Json &graph, ArrayRef<std::string> outputs,
                                  UnsupportedOperators &unsupported) const {
  llvm::StringSet<> needed(llvm::from_range, outputs);
  for (const Json *node : findLiveNodes(graph, needed)) {
    std::string target = targetOf(*node);
    UnsupportedOperator use{.origin = describeOrigin(*node)};
    for (const Json &input : asList(member(*node, "inputs"))) {
      if (const Json &body = member(input, {"arg", "as_graph", "graph"}); !body.is_null())
        collectUnsupported(body, listNames(member(body, "outputs")), unsupported);
      size_t tensors = llvm::count_if(listItems(member(input, "arg")),
                                      [](const Json &item) { return item.contains("as_tensor"); });
      if (use.inputCount += tensors; tensors == 0 && !member(input, "arg").contains("as_none"))
        use.attributes.push_back(asText(member(input, "name")).str());
    }
    if (!isWrapper(target) && !Target(target).isSupported() && !findDefinition(target))
      unsupported.try_emplace(target, use).first->second.nodes.push_back(nameOfNode(*node));
  }
}

LogicalResult Expander::reportUnsupported(const Json &graph, ArrayRef<std::string> outputs) {
  UnsupportedOperators unsupported;
  collectUnsupported(graph, outputs, unsupported);
  return builder.reportUnsupported(unsupported, explainAbsence);
}

LogicalResult Expander::expand(Scope &scope, ArrayRef<std::string> outputs) {
  scope.needed.insert_range(outputs);
  SmallVector<const Json *> live = findLiveNodes(scope.graph, scope.needed);
  if ((expanded += live.size()) > maxNodes)
    return mlir::emitError(builder.ops().getUnknownLoc())
           << "written out, the graph has over " << maxNodes << " nodes";
  for (const Json *node : live) {
    Block &block = *builder.ops().getInsertionBlock();
    Operation *before = block.empty() ? nullptr : &block.back();
    if (failed(expandNode(*node, scope)))
      return failure();
    if (scope.prefix.empty() && !options.groups.empty())
      builder.assignGroup(asText(member(*node, {"metadata", "module"})), before);
  }
  return success();
}

Datum Expander::readOutput(Scope &scope, const Json &argument, ExprBuilder &b) {
  Json reader{{"inputs", Json::array({{{"arg", argument}}})}};
  Node n(*this, scope, reader, b, "an output");
  Expr x = n[0];
  if (scope.checks.empty() || b.failed())
    return n.findDatum(0) ? *n.findDatum(0) : Datum(x);
  for (Value check : std::exchange(scope.checks, {}))
    x = b.create<ExpectOp>(x, check, b.ops().getStringAttr("an assertion has failed"));
  Datum checked(x, n.findDatum(0) ? n.findDatum(0)->meta : nullptr);
  checked.imaginary = n.findDatum(0) ? n.findDatum(0)->imaginary : Value();
  return checked;
}

SmallVector<Datum> Expander::expandSubgraph(Node &caller, const Json &body,
                                            ArrayRef<Datum> arguments) {
  Scope inner{body, (getNodeNames(caller.b.location()).front() + "/").str()};
  SmallVector<std::string, 1> names = listNames(member(body, "inputs"));
  if (!caller.require(names.size() == arguments.size(), "its graph has " + Twine(names.size()) +
                                                            " inputs, but is given " +
                                                            Twine(arguments.size())))
    return {};
  for (auto [name, argument] : llvm::zip(names, arguments)) {
    const Json &meta = metaOf(body, name);
    Datum &datum = inner.data[name] = argument;
    datum.meta = meta.is_null() ? nullptr : &meta;
    if (datum && !datum.storage->meta)
      datum.storage->meta = datum.meta;
  }
  inner.data.erase("");
  if (failed(expand(inner, listNames(member(body, "outputs"))))) {
    caller.b.abandon();
    return {};
  }
  SmallVector<Datum> results;
  for (const Json &output : asList(member(body, "outputs")))
    for (const Json &item : listItems(output))
      results.push_back(item.contains("as_none") ? Datum() : readOutput(inner, item, caller.b));
  return results;
}

Results Expander::expandBody(Node &caller, const Json &body, ArrayRef<Expr> arguments) {
  Results results;
  if (!caller.require(llvm::all_of(arguments, [](Expr x) { return static_cast<bool>(x); }),
                      "an operand is None"))
    return {};
  for (Datum &result : expandSubgraph(
           caller, body, llvm::map_to_vector(arguments, [](Expr x) { return Datum(x); })))
    if (caller.require(result && !result.imaginary, "its graph must give tensors of real numbers"))
      results.push_back(result.read(caller.b));
  return results;
}

//===--- nodes ---===//

SmallVector<Datum> Expander::expandWrapped(Node &n, const Json &json) {
  bool isAutocast = n.kind().ends_with("autocast");
  int place = isAutocast ? 4 : 1;
  ArrayRef<Json> inputs = asList(member(json, "inputs"));
  if (!n.require(place < std::ssize(inputs), "it has no graph") ||
      !n.require(!isAutocast || !n.flag(2), "the file does not hold the casts of autocast; save "
                                            "the program after run_decompositions({})"))
    return {};
  SmallVector<Datum> arguments;
  for (int i = place + 1; i < std::ssize(inputs); ++i)
    arguments.push_back(n.findDatum(i) ? *n.findDatum(i) : (n.has(i) ? Datum(n[i]) : Datum()));
  llvm::SaveAndRestore mode(stopsGradients, isAutocast ? stopsGradients : !n.flag(0));
  return n.ok() ? expandSubgraph(n, member(inputs[place], {"arg", "as_graph", "graph"}), arguments)
                : SmallVector<Datum>();
}

/// Its tensors are the definition's inputs, and its other arguments the attributes.
Results Expander::expandDefined(Node &n, const Json &json, StringRef definition) {
  SmallVector<Value> inputs;
  Json attributes = Json::object();
  for (auto [number, input] : llvm::enumerate(asList(member(json, "inputs")))) {
    auto key = static_cast<int>(number);
    const Json &argument = member(input, "arg");
    SmallVector<Json, 1> items = listItems(argument);
    Json &attribute = attributes[printable(asText(member(input, "name")))];
    if (llvm::any_of(items, [](const Json &item) { return item.contains("as_tensor"); })) {
      llvm::copy_if(n.list(key), std::back_inserter(inputs),
                    [](Expr x) { return static_cast<bool>(x); });
    } else if (argument.contains("as_sym_int") || argument.contains("as_sym_ints")) {
      attribute = argument.contains("as_sym_int") ? Json(n.integer(key)) : Json(n.integers(key));
    } else if (argument.contains("as_float") || argument.contains("as_sym_float")) {
      attribute = json::writeReal(n.real(key));
    } else if (argument.contains("as_scalar_type")) {
      attribute = nameOf(llvm::expectedToOptional(readElementType(argument.front()))
                             .value_or(ElementType())
                             .dtype);
    } else if (n.has(key) && argument.is_object() && !argument.empty()) {
      attribute = argument.front();
    }
    if (attribute.is_null())
      attributes.erase(printable(asText(member(input, "name"))));
  }
  Results results;
  if (n.require(!n.outputs.empty() && !n.outputs[0].empty(),
                "a definition cannot change its inputs in place"))
    llvm::append_range(
        results, json::expandDefinition(n.b, n.kind(), definition, inputs, attributes, *this));
  return results;
}

/// Gives a result the type and the fixed sizes that the file states, and fails if it cannot.
Datum Expander::adopt(Node &n, const Scope &scope, size_t number, Expr result) {
  const Json &meta = metaOf(scope.graph, n.outputs[number]);
  ArrayRef<Json> stated = asList(member(meta, "sizes"));
  result = result.cast(n.resultType(number).dtype);
  result = stated.empty() && result.count() == 1 ? result.reshape({}) : result;
  Sizes shape = result.sizes();
  bool fits = shape.size() == stated.size() && shape.size() <= maxRank;
  for (auto [size, other] : llvm::zip(shape, stated))
    if (std::optional<int64_t> number = asInteger(member(other, "as_int"))) {
      fits &= mayEqual(size, *number);
      size = *number;
    }
  if (!n.require(fits, "it gives shape " + result.sizes().str() + ", but the file says (" +
                           llvm::join(llvm::map_range(stated, spellSize), ", ") + ")"))
    return {};
  return meta.is_null() ? Datum(fold(n.b, result)) : Datum(result.conform(shape), &meta);
}

SmallVector<Datum> Expander::expandOperator(Node &n, const Json &json, Scope &scope) {
  using enum Operator::Kind;
  Target target(n.kind());
  const std::string *definition = findDefinition(n.kind());
  bool givesComplex = !n.outputs.empty() && !n.outputs[0].empty() && n.resultType().isComplex;
  bool hasComplex =
      givesComplex || llvm::any_of(listNames(member(json, "inputs")), [&](StringRef name) {
        return static_cast<bool>(scope.data.lookup(name).imaginary);
      });
  const Operator *own =
      (hasComplex && target.complex) || !target.real ? target.complex : target.real;
  if (!n.require(!hasComplex || (!definition && (target.complex || own->kind != Computes)),
                 "it is not supported for complex numbers"))
    return {};
  Operator::Kind kind = definition || target.copies ? Computes : own->kind;
  if (kind == MayView &&
      (n.flag("copy") || !Layout(n.metaOf(0)).visitsLike(Layout(n.resultMeta()))))
    kind = Computes;

  Results results = definition ? expandDefined(n, json, *definition) : own->expand(n), imaginary;
  if (givesComplex && own == target.complex && results.size() == 2) {
    imaginary = results.pop_back_val();
  } else if (givesComplex && n.ok()) {
    llvm::SaveAndRestore other(n.readsImaginary, true);
    imaginary = own->expand(n);
  }
  bool writesOut = n.has("out");
  if (!definition)
    n.requireAllRead();

  SmallVector<Datum> data(n.outputCount());
  for (auto [number, datum] : llvm::enumerate(data)) {
    bool writes = number == 0 && (writesOut || target.isInPlace);
    if (n.outputs[number].empty() || (!n.hasOutput(number) && !writes) ||
        !n.require(number < results.size() && results[number],
                   "its output " + Twine(number) + " is not supported"))
      continue;
    Expr result = results[number];
    if (stopsGradients && n.mayDifferentiate() && isFloat(result.dtype()))
      result = apply<StopGradientOp>(result);
    if (datum = adopt(n, scope, number, result); !n.ok())
      break;
    if (givesComplex && number < imaginary.size())
      if (Datum other = adopt(n, scope, number, imaginary[number]))
        datum.imaginary = other.read(n.b);
    Key source = writesOut ? Key("out") : Key(0);
    if (writes)
      n.write(source, datum.read(n.b));
    if (const Datum *first = n.findDatum(source); n.ok() && first && writes)
      datum = *first;
    else if (n.ok() && first && kind >= Views && !hasComplex)
      datum = first->viewedAs(datum.read(n.b), datum.meta);
  }
  return data;
}

LogicalResult Expander::expandNode(const Json &json, Scope &scope) {
  ExprBuilder b(builder.ops(), builder.locationOf(scope.prefix + nameOfNode(json)));
  std::string target = targetOf(json);
  Node n(*this, scope, json, b, target);
  // The nodes of a graph inside tell their own origins.
  std::optional<ErrorContext> context;
  if (!n.kind().starts_with("higher_order."))
    context.emplace(b.location(), "", describeOrigin(json));
  if (!n.require(std::max(n.outputCount(), listNames(member(json, "inputs")).size()) <=
                     maxNodePorts,
                 "it has over " + Twine(maxNodePorts) + " inputs or outputs"))
    return failure();
  SmallVector<Datum> results =
      isWrapper(target) ? expandWrapped(n, json) : expandOperator(n, json, scope);
  for (auto [name, result] : llvm::zip(n.outputs, results))
    if (!name.empty() && n.ok())
      n.require(scope.data.try_emplace(name, result).second,
                "the graph has another value named '" + printable(name) + "'");
  return success(n.ok());
}

} // namespace ingot::torch
