#include "compiler/frontend/mxnet/reader/Importer.h"

#include "compiler/frontend/common/GraphBuilder.h"
#include "compiler/frontend/json/Definition.h"
#include "compiler/frontend/mxnet/reader/Operator.h"
#include "compiler/io/MxnetParams.h"

namespace ingot::mxnet {
namespace {

/// Before this version a graph left out the auxiliary variables.
constexpr int64_t firstVersionWithAllInputs = 900;

class Importer {
public:
  Importer(MLIRContext *context, Symbol symbol, const ImportOptions &options)
      : context(context), builder(context, options), symbol(std::move(symbol)), options(options),
        facts(this->symbol.nodes.size()) {}

  mlir::OwningOpRef<ModuleOp> run() {
    if (failed(chooseHeads()) || failed(findLiveNodes()) || failed(checkGivenNames()) ||
        failed(addVariables()) || failed(addOperators()))
      return nullptr;
    return addHeads();
  }

private:
  using Use = Variable::Use;

  struct Facts {
    bool isLive = false;
    /// What operators read it as.
    Use use = Use::Data;
    int64_t outputCount = 1;
    SmallVector<Value, 1> values;
  };

  mlir::InFlightDiagnostic error() { return mlir::emitError(mlir::UnknownLoc::get(context)); }
  mlir::InFlightDiagnostic error(const SymbolNode &node) {
    return mlir::emitError(builder.locationOf(node.name));
  }

  mlir::DictionaryAttr settingsOf(const SymbolNode &node) {
    return symbol.settingsOf(node, context);
  }

  static std::optional<std::string> groupOf(const SymbolNode &node) {
    for (const char *spelling : {"__ctx_group__", "ctx_group"})
      if (auto found = node.attributes.find(spelling); found != node.attributes.end())
        return found->second;
    return std::nullopt;
  }

  /// MXNet's optimisers read these, and its executors do not, so a bad one is no error.
  static double factorOf(const SymbolNode &node, const std::string &key) {
    for (const std::string &spelling : {"__" + key + "__", key})
      if (auto found = node.attributes.find(spelling); found != node.attributes.end())
        if (double factor = 1; !StringRef(found->second).trim().getAsDouble(factor))
          return factor;
    return 1;
  }

  /// The values that `name` stands for: a node's, or as MXNet has it `<node>_output<i>`.
  std::vector<std::vector<Entry>> findValues(StringRef name) {
    std::vector<std::vector<Entry>> exact, others;
    for (auto [id, node] : llvm::enumerate(symbol.nodes)) {
      StringRef rest = name;
      size_t output = 0;
      if (!rest.consume_front(node.name))
        continue;
      if (rest.empty()) {
        const Operator *definition = OperatorTable::get().find(node.op);
        Settings settings(settingsOf(node));
        exact.emplace_back();
        for (size_t count = definition ? definition->outputsFor(settings) : 1; output < count;
             ++output)
          exact.back().push_back({id, output});
      } else if (rest.consume_front("_output") &&
                 (rest.empty() || !rest.getAsInteger(10, output))) {
        others.push_back({{id, output}});
      }
    }
    return exact.empty() ? others : exact;
  }

  LogicalResult chooseHeads() {
    if (!options.outputs.empty())
      symbol.heads.clear();
    for (StringRef name : options.outputs) {
      std::vector<std::vector<Entry>> found = findValues(name);
      if (found.size() > 1)
        return error() << "--output is ambiguous: " << found.size() << " nodes are named '" << name
                       << "'";
      auto isCloser = [&](const SymbolNode &a, const SymbolNode &b) {
        return name.edit_distance(a.name) < name.edit_distance(b.name);
      };
      if (found.empty())
        return error() << "the graph has no node '" << name << "' for --output"
                       << "; the closest is '" << llvm::min_element(symbol.nodes, isCloser)->name
                       << "'";
      llvm::append_range(symbol.heads, found[0]);
    }
    return success();
  }

  static Use useOf(StringRef input) {
    if (input == labelInput)
      return Use::Label;
    if (input.starts_with("moving_"))
      return Use::Statistic;
    return llvm::is_contained({"weight", "bias", "gamma", "beta", "parameters", "min_weight",
                               "max_weight", "min_bias", "max_bias"},
                              input)
               ? Use::Parameter
               : Use::Data;
  }

  /// Checks an operator's inputs, adds those that old files omit, and drops an unneeded label.
  LogicalResult completeInputs(size_t id, const Operator &definition) {
    Settings settings(settingsOf(symbol.nodes[id]));
    InputNames names = definition.inputsFor(settings);
    facts[id].outputCount = definition.outputsFor(settings);
    if (!settings.ok())
      return error(symbol.nodes[id]) << symbol.nodes[id].op << ": " << settings.getProblem();

    for (size_t i = symbol.nodes[id].inputs.size();
         i < names.size() && symbol.version < firstVersionWithAllInputs; ++i) {
      SymbolNode &node = symbol.nodes[id];
      node.inputs.push_back({symbol.nodes.size(), 0});
      std::string name = (node.name.empty() ? "" : node.name + "_") + names[i].str();
      symbol.nodes.push_back({"null", name, {}, node.attributes});
      facts.emplace_back();
    }
    SymbolNode &node = symbol.nodes[id];
    if (node.inputs.size() != names.size())
      return error(node) << node.op << " needs " << names.size() << " inputs ("
                         << llvm::join(ArrayRef(names).take_front(8), ", ") << "), but has "
                         << node.inputs.size();
    if (!options.keepsLabels && llvm::is_contained(names, labelInput))
      node.inputs.pop_back();

    for (auto [name, entry] : llvm::zip(names, node.inputs)) {
      facts[entry.node].use = std::max(facts[entry.node].use, useOf(name));
      // Old files keep these on the operator, as `weight_lr_mult`.
      for (std::string key : {"lr_mult", "wd_mult"})
        if (auto found = node.attributes.find((name + "_" + key).str());
            found != node.attributes.end())
          symbol.nodes[entry.node].attributes["__" + key + "__"] = found->second;
    }
    return success();
  }

  /// An operator of Python's is `Custom.<op_type>`.
  static std::string qualifiedOp(const SymbolNode &node) {
    auto type = node.attributes.find("op_type");
    return node.op.ends_with("Custom") && type != node.attributes.end() ? "Custom." + type->second
                                                                        : node.op;
  }

  const std::string *findDefinition(const SymbolNode &node) const {
    const std::string *own = json::findDefinition(options, qualifiedOp(node));
    return own ? own : json::findDefinition(options, node.op);
  }

  /// MXNet writes each as Python prints it.
  static Json readAttributes(const SymbolNode &node) {
    Json attributes = Json::object();
    for (const auto &[key, text] : node.attributes) {
      std::string spelt = StringRef(text).lower();
      for (std::string_view closing : {",)", ",]"})
        if (spelt.ends_with(closing))
          spelt.erase(spelt.size() - 2, 1);
      std::ranges::replace(spelt, '(', '[');
      std::ranges::replace(spelt, ')', ']');
      if (key != "op_type" && key != "ctx_group" && !key.starts_with("__"))
        attributes[key] = llvm::expectedToOptional(parseJson(spelt)).value_or(text);
    }
    return attributes;
  }

  /// The nodes come from the last to the first.
  static void noteUnsupported(const SymbolNode &node, UnsupportedOperators &unsupported) {
    UnsupportedOperator &use = unsupported[qualifiedOp(node)];
    use = {std::move(use.nodes), node.inputs.size()};
    use.nodes.push_back(node.name);
    Json attributes = readAttributes(node);
    for (const auto &entry : attributes.items())
      use.attributes.push_back(entry.key());
  }

  LogicalResult findLiveNodes() {
    for (Entry head : symbol.heads)
      facts[head.node].isLive = true;
    UnsupportedOperators unsupported;
    for (size_t id = symbol.nodes.size(); id-- > 0;) {
      if (symbol.nodes[id].isVariable())
        facts[id].isLive |= llvm::is_contained(options.differentiated, symbol.nodes[id].name);
      if (!facts[id].isLive || symbol.nodes[id].isVariable())
        continue;
      const Operator *definition = OperatorTable::get().find(symbol.nodes[id].op);
      if (const std::string *text = findDefinition(symbol.nodes[id]))
        facts[id].outputCount = static_cast<int64_t>(json::countDefinedOutputs(*text));
      else if (!definition)
        noteUnsupported(symbol.nodes[id], unsupported);
      else if (failed(completeInputs(id, *definition)))
        return failure();
      for (Entry input : symbol.nodes[id].inputs)
        facts[input.node].isLive = true;
    }
    for (auto &[op, use] : unsupported)
      std::ranges::reverse(use.nodes);
    return builder.reportUnsupported(unsupported, explainAbsence);
  }

  LogicalResult checkGivenNames() {
    llvm::StringSet<> variables;
    std::vector<StringRef> inputs;
    for (auto [node, fact] : llvm::zip(symbol.nodes, facts)) {
      if (node.isVariable())
        variables.insert(node.name);
      if (node.isVariable() && fact.isLive && (fact.use == Use::Data || fact.use == Use::Label))
        inputs.emplace_back(node.name);
    }
    return builder.checkGivenNames(variables, inputs);
  }

  LogicalResult addVariables() {
    for (auto [node, fact] : llvm::zip(symbol.nodes, facts)) {
      if (!node.isVariable() || !fact.isLive)
        continue;
      Settings stored(settingsOf(node));
      Variable variable{.name = node.name,
                        .use = std::max(fact.use, node.looksLearnt() ? Use::Parameter : Use::Data),
                        .dtype = fromMxnetTypeFlag(stored.integer("__dtype__", -1)),
                        .group = groupOf(node),
                        .rateFactor = factorOf(node, "lr_mult"),
                        .decayFactor = factorOf(node, "wd_mult")};
      if (Shape sizes = stored.partialShape("__shape__"); !sizes.empty())
        variable.shape = sizes;
      if (!stored.ok())
        return error(node) << stored.getProblem();
      FailureOr<Value> value = builder.addVariable(variable);
      if (failed(value))
        return failure();
      fact.values = {*value};
    }
    return success();
  }

  FailureOr<SmallVector<Value>> resolve(ArrayRef<Entry> entries, Location reader) {
    SmallVector<Value> values;
    for (auto [node, output] : entries) {
      if (output >= facts[node].values.size())
        return mlir::emitError(reader)
               << "output " << output << " of '" << symbol.nodes[node].name
               << "' is read, but it has only " << facts[node].values.size();
      values.push_back(facts[node].values[output]);
    }
    return values;
  }

  LogicalResult addOperators() {
    for (auto [node, fact] : llvm::zip(symbol.nodes, facts)) {
      if (node.isVariable() || !fact.isLive)
        continue;
      FailureOr<SmallVector<Value>> inputs = resolve(node.inputs, builder.locationOf(node.name));
      if (failed(inputs))
        return failure();
      if (const std::string *text = findDefinition(node))
        fact.values = json::addDefinedNode(builder, node.name, qualifiedOp(node), *text, *inputs,
                                           readAttributes(node), groupOf(node));
      else
        fact.values = builder.addNode(node.name, frontendName, node.op, *inputs, settingsOf(node),
                                      fact.outputCount, groupOf(node));
    }
    return success();
  }

  mlir::OwningOpRef<ModuleOp> addHeads() {
    FailureOr<SmallVector<Value>> values = resolve(symbol.heads, mlir::UnknownLoc::get(context));
    if (failed(values))
      return nullptr;
    SmallVector<std::pair<std::string, Value>> outputs;
    for (auto [head, value] : llvm::zip(symbol.heads, *values)) {
      std::string suffix =
          facts[head.node].outputCount > 1 ? "_output" + std::to_string(head.output) : "";
      outputs.emplace_back(symbol.nodes[head.node].name + suffix, value);
    }
    return builder.finish(outputs);
  }

  MLIRContext *context;
  GraphBuilder builder;
  Symbol symbol;
  const ImportOptions &options;
  /// By node.
  std::vector<Facts> facts;
};

} // namespace

mlir::OwningOpRef<ModuleOp> importSymbol(MLIRContext *context, Symbol symbol,
                                         const ImportOptions &options) {
  return Importer(context, std::move(symbol), options).run();
}

} // namespace ingot::mxnet
