// Turns a symbol into a function of foreign ops, and decides what each variable is.

#include "compiler/frontend/Import.h"
#include "compiler/frontend/arrays/MxnetParams.h"
#include "compiler/frontend/mxnet/Operator.h"
#include "compiler/frontend/mxnet/Symbol.h"
#include "ops/Signature.h"

#include "llvm/ADT/StringSet.h"

namespace ingot::mxnet {
namespace {

/// Before this version a graph left out the auxiliary variables.
constexpr int64_t firstVersionWithAllInputs = 900;

class Importer {
public:
  Importer(MLIRContext *context, Symbol symbol, const ImportOptions &options)
      : b(context), symbol(std::move(symbol)), options(options), facts(this->symbol.nodes.size()) {}

  mlir::OwningOpRef<ModuleOp> run() {
    if (failed(findLiveNodes()) || failed(checkGivenNames()))
      return nullptr;
    mlir::OwningOpRef<ModuleOp> module = ModuleOp::create(b.getUnknownLoc());
    b.setInsertionPointToEnd(module->getBody());
    function = func::FuncOp::create(b, b.getUnknownLoc(), mainName, b.getFunctionType({}, {}));
    if (options.training)
      function->setAttr(attr::training, b.getUnitAttr());
    b.setInsertionPointToEnd(function.addEntryBlock());
    if (failed(addVariables()) || failed(addOperators()) || failed(addHeads()))
      return nullptr;
    return module;
  }

private:
  struct Facts {
    bool isLive = false;
    /// What operators read it as.
    bool isParameter = false, isStatistic = false, isLabel = false;
    int64_t outputCount = 1;
    SmallVector<Value, 1> values;
  };

  Location locationOf(const SymbolNode &node) {
    return mlir::NameLoc::get(b.getStringAttr(node.name));
  }
  mlir::InFlightDiagnostic error(const SymbolNode &node) {
    return mlir::emitError(locationOf(node));
  }

  mlir::DictionaryAttr settingsOf(const SymbolNode &node) {
    return symbol.settingsOf(node, b.getContext());
  }

  mlir::StringAttr groupOf(const SymbolNode &node) {
    for (const char *spelling : {"__ctx_group__", "ctx_group"})
      if (auto found = node.attributes.find(spelling); found != node.attributes.end())
        return b.getStringAttr(found->second);
    return {};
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
    if (options.differentiated.empty() && llvm::is_contained(names, labelInput))
      node.inputs.pop_back();

    for (auto [name, entry] : llvm::zip(names, node.inputs)) {
      Facts &input = facts[entry.node];
      input.isLabel |= name == labelInput;
      input.isStatistic |= name.starts_with("moving_");
      input.isParameter |=
          input.isStatistic || llvm::is_contained({"weight", "bias", "gamma", "beta"}, name);
    }
    return success();
  }

  LogicalResult findLiveNodes() {
    for (Entry head : symbol.heads)
      facts[head.node].isLive = true;
    std::map<std::string, std::vector<std::string>> unsupported;
    for (size_t id = symbol.nodes.size(); id-- > 0;) {
      if (symbol.nodes[id].isVariable())
        facts[id].isLive |= llvm::is_contained(options.differentiated, symbol.nodes[id].name);
      if (!facts[id].isLive || symbol.nodes[id].isVariable())
        continue;
      const Operator *definition = OperatorTable::get().find(symbol.nodes[id].op);
      if (!definition)
        unsupported[symbol.nodes[id].op].push_back(symbol.nodes[id].name);
      else if (failed(completeInputs(id, *definition)))
        return failure();
      for (Entry input : symbol.nodes[id].inputs)
        facts[input.node].isLive = true;
    }
    if (unsupported.empty())
      return success();
    mlir::InFlightDiagnostic report = mlir::emitError(b.getUnknownLoc(), "unsupported operators:");
    for (const auto &[op, nodes] : unsupported) {
      report << "\n  " << op << ", at node '" << nodes.back() << "'";
      if (nodes.size() > 1)
        report << " and " << nodes.size() - 1 << " more";
      report << ": " << explainAbsence(op);
    }
    return report;
  }

  LogicalResult checkGivenNames() {
    llvm::StringSet<> variables;
    std::vector<StringRef> inputs;
    for (auto [node, fact] : llvm::zip(symbol.nodes, facts)) {
      if (node.isVariable())
        variables.insert(node.name);
      if (node.isVariable() && fact.isLive && !fact.isParameter && inputs.size() < 8)
        inputs.emplace_back(node.name);
    }
    for (const std::string &name : llvm::concat<const std::string>(
             llvm::make_first_range(options.shapes), llvm::make_first_range(options.dtypes)))
      if (!variables.contains(name))
        return mlir::emitError(b.getUnknownLoc())
               << "the graph has no variable '" << name << "'; it has " << llvm::join(inputs, ", ");
    return success();
  }

  static const Tensor *lookUp(const NamedTensors *arrays, const std::string &name) {
    return arrays && arrays->contains(name) ? &arrays->find(name)->second : nullptr;
  }

  Type makeType(const std::optional<Shape> &shape, std::optional<DType> dtype) {
    Type element = dtype ? toType(*dtype, b.getContext()) : UnknownType::get(b.getContext());
    if (shape)
      return RankedTensorType::get(*shape, element);
    return mlir::UnrankedTensorType::get(element);
  }

  /// Gluon marks every parameter with these, and no input.
  static bool looksLearnt(const SymbolNode &node) {
    return node.attributes.contains("__init__") || node.attributes.contains("__lr_mult__");
  }

  LogicalResult addVariable(size_t id, SmallVectorImpl<mlir::DictionaryAttr> &ports) {
    const SymbolNode &node = symbol.nodes[id];
    Settings stored(settingsOf(node));
    std::optional<Shape> shape, storedShape;
    if (Shape sizes = stored.partialShape("__shape__"); !sizes.empty())
      storedShape = sizes;
    std::optional<DType> dtype, storedDType = fromMxnetTypeFlag(stored.integer("__dtype__", -1));
    if (!stored.ok())
      return error(node) << stored.getProblem();

    if (const Tensor *sample = lookUp(options.samples, node.name)) {
      shape = Shape(sample->shape());
      dtype = sample->dtype();
    }
    if (options.shapes.contains(node.name))
      shape = options.shapes.at(node.name);
    if (options.dtypes.contains(node.name))
      dtype = options.dtypes.at(node.name);

    const Tensor *weight = shape ? nullptr : lookUp(options.weights, node.name);
    bool isParameter = facts[id].isParameter || looksLearnt(node);
    if (options.weights && !weight && !shape && !facts[id].isLabel && (isParameter || !storedShape))
      return error(node) << (isParameter ? "this weight is missing from --params"
                                         : "this variable has no value in --params")
                         << "; if it is an input, add --shape " << node.name << "=...";
    if (weight)
      shape = Shape(weight->shape());
    if (weight && !storedDType && !isFloat(weight->dtype()))
      storedDType = weight->dtype();
    // A weight's stored type gives way to the data's, so that `--dtype` converts a whole model.
    if (!weight && !dtype)
      dtype = storedDType;
    if (shape && shape->size() > maxRank)
      return error(node) << "a variable may have at most " << maxRank << " axes";

    mlir::NamedAttrList port =
        makePortAttributes(b.getContext(), node.name, weight ? Role::Weight : Role::Input);
    if (weight)
      port.set(attr::stored, b.getUnitAttr());
    if (weight && facts[id].isStatistic)
      port.set(attr::auxiliary, b.getUnitAttr());
    if ((storedShape && !shape) || (storedDType && !dtype))
      port.set(attr::hint, mlir::TypeAttr::get(makeType(storedShape, storedDType)));
    if (mlir::StringAttr group = groupOf(node))
      port.set(attr::group, group);
    ports.push_back(port.getDictionary(b.getContext()));
    facts[id].values = {function.front().addArgument(makeType(shape, dtype), locationOf(node))};
    return success();
  }

  LogicalResult addVariables() {
    SmallVector<mlir::DictionaryAttr> ports;
    llvm::StringSet<> names;
    for (auto [id, node] : llvm::enumerate(symbol.nodes)) {
      if (!node.isVariable() || !facts[id].isLive)
        continue;
      if (!names.insert(node.name).second)
        return error(node) << "two variables have this name, and variables are bound by name";
      if (failed(addVariable(id, ports)))
        return failure();
    }
    function.setFunctionType(b.getFunctionType(function.front().getArgumentTypes(), {}));
    function.setAllArgAttrs(ports);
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
      FailureOr<SmallVector<Value>> inputs = resolve(node.inputs, locationOf(node));
      if (failed(inputs))
        return failure();
      SmallVector<Type> types(fact.outputCount, makeType({}, {}));
      auto op = ForeignOp::create(b, locationOf(node), types, frontendName, node.op, *inputs,
                                  settingsOf(node));
      if (mlir::StringAttr group = groupOf(node))
        op->setAttr(attr::group, group);
      fact.values = op.getResults();
    }
    return success();
  }

  LogicalResult addHeads() {
    FailureOr<SmallVector<Value>> heads = resolve(symbol.heads, b.getUnknownLoc());
    if (failed(heads))
      return failure();
    func::ReturnOp::create(b, b.getUnknownLoc(), *heads);
    updateFunctionType(function);

    SmallVector<mlir::DictionaryAttr> ports;
    llvm::StringMap<unsigned> uses;
    for (auto [node, output] : symbol.heads) {
      std::string stem = symbol.nodes[node].name;
      if (facts[node].outputCount > 1)
        stem += "_output" + std::to_string(output);
      if (stem.empty() || stem.starts_with("grad.") || stem.starts_with("state."))
        stem.insert(0, "output.");
      std::string name = stem;
      while (!uses.try_emplace(name, 1).second)
        name = stem + "_" + std::to_string(++uses[stem]);
      ports.push_back(
          makePortAttributes(b.getContext(), name, Role::Output).getDictionary(b.getContext()));
    }
    function.setAllResultAttrs(ports);
    return success();
  }

  OpBuilder b;
  Symbol symbol;
  const ImportOptions &options;
  /// By node.
  std::vector<Facts> facts;
  func::FuncOp function;
};

} // namespace
} // namespace ingot::mxnet

mlir::OwningOpRef<mlir::ModuleOp> ingot::importMxnetGraph(MLIRContext *context, StringRef text,
                                                          const ImportOptions &options) {
  context->loadDialect<IngotDialect>();
  Expected<mxnet::Symbol> symbol = mxnet::parseSymbol(text);
  if (!symbol) {
    mlir::emitError(mlir::UnknownLoc::get(context), llvm::toString(symbol.takeError()));
    return nullptr;
  }
  return mxnet::Importer(context, std::move(*symbol), options).run();
}
