#include "compiler/frontend/common/GraphBuilder.h"

#include "compiler/io/Json.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"

namespace ingot {

GraphBuilder::GraphBuilder(MLIRContext *context, const ImportOptions &options)
    : b(context), options(options), module(ModuleOp::create(b.getUnknownLoc())) {
  b.setInsertionPointToEnd(module->getBody());
  function = func::FuncOp::create(b, b.getUnknownLoc(), mainName, b.getFunctionType({}, {}));
  if (options.training)
    attr::training.set(function, b.getUnitAttr());
  if (options.writesOutLoops || options.probedBatch != 0)
    attr::writesOutLoops.set(function, b.getUnitAttr());
  if (options.probedBatch != 0)
    attr::probedBatch.set(function, b.getI64IntegerAttr(options.probedBatch));
  b.setInsertionPointToEnd(function.addEntryBlock());
}

LogicalResult GraphBuilder::checkGivenNames(const llvm::StringSet<> &variables,
                                            ArrayRef<StringRef> inputs) {
  for (const std::string &name : llvm::concat<const std::string>(
           llvm::make_first_range(options.shapes), llvm::make_first_range(options.dtypes)))
    if (!variables.contains(name))
      return mlir::emitError(b.getUnknownLoc())
             << "the graph has no variable '" << name << "'; it has "
             << llvm::join(inputs.take_front(8), ", ");
  return success();
}

Type GraphBuilder::makeType(const std::optional<Sizes> &shape, std::optional<DType> dtype) {
  Type element = dtype ? toType(*dtype, b.getContext()) : UnknownType::get(b.getContext());
  if (shape)
    return makeTensorType(*shape, element);
  return mlir::UnrankedTensorType::get(element);
}

LogicalResult GraphBuilder::reportMissing(const Variable &variable) {
  mlir::InFlightDiagnostic report = mlir::emitError(locationOf(variable.name));
  if (variable.use == Variable::Use::Data)
    return report << "this variable has no value in --params; if it is an input, add --shape "
                  << variable.name << "=...";
  report << "this weight is missing from --params";
  if (!options.weights->empty() && !StringRef(variable.name).contains('.') &&
      llvm::all_of(*options.weights,
                   [](auto &entry) { return StringRef(entry.first).contains('.'); }))
    report << ", whose names, such as '" << options.weights->front().first
           << "', are those of Gluon's save_parameters. Their shapes do not tell which is which; "
              "load them in Gluon and use the files that export() writes";
  return report;
}

FailureOr<Value> GraphBuilder::addVariable(const Variable &variable) {
  const std::string &name = variable.name;
  if (!names.insert(name).second)
    return mlir::emitError(locationOf(name),
                           "two variables have this name, and variables are bound by name");
  if (options.onVariable)
    options.onVariable(variable);
  std::optional<Sizes> shape;
  std::optional<DType> dtype, storedDType = variable.dtype;
  if (const Tensor *sample = findArray(options.samples, name)) {
    shape = Shape(sample->shape());
    dtype = sample->dtype();
  }
  if (options.shapes.contains(name))
    shape = options.shapes.at(name);
  if (options.dtypes.contains(name))
    dtype = options.dtypes.at(name);

  const Tensor *weight = shape ? nullptr : findArray(options.weights, name);
  if (options.weights && !weight && !shape && variable.use != Variable::Use::Label)
    return reportMissing(variable);
  if (weight)
    shape = Shape(weight->shape());
  if (weight && !storedDType && !isFloat(weight->dtype()))
    storedDType = weight->dtype();
  // A weight's stored type gives way to the data's, so that `--dtype` converts a whole model.
  if (!weight && !dtype)
    dtype = storedDType;
  if (std::max(shape.value_or(Sizes()).size(), variable.shape.value_or(Sizes()).size()) > maxRank)
    return mlir::emitError(locationOf(name))
           << "a variable may have at most " << maxRank << " axes";

  mlir::NamedAttrList port =
      makePortAttributes(b.getContext(), name, weight ? Role::Weight : Role::Input);
  if (weight)
    attr::stored.set(port, b.getUnitAttr());
  if (weight && variable.use == Variable::Use::Statistic)
    attr::auxiliary.set(port, b.getUnitAttr());
  if ((variable.shape && !shape) || (storedDType && !dtype))
    attr::hint.set(port, mlir::TypeAttr::get(makeType(variable.shape, storedDType)));
  if (weight && variable.rateFactor != 1)
    attr::rateFactor.set(port, b.getF64FloatAttr(variable.rateFactor));
  if (weight && variable.decayFactor != 1)
    attr::decayFactor.set(port, b.getF64FloatAttr(variable.decayFactor));
  if (variable.group)
    attr::group.set(port, b.getStringAttr(*variable.group));
  arguments.push_back(port.getDictionary(b.getContext()));
  return function.front().addArgument(makeType(shape, dtype), locationOf(name));
}

BlockArgument GraphBuilder::addArgument(StringRef name, DType dtype, const Sizes &shape,
                                        Role role) {
  mlir::NamedAttrList port = makePortAttributes(b.getContext(), name, role);
  if (role == Role::Weight)
    attr::stored.set(port, b.getUnitAttr());
  arguments.push_back(port.getDictionary(b.getContext()));
  return function.front().addArgument(makeType(shape, dtype), locationOf(name));
}

void GraphBuilder::markAsStatistic(BlockArgument argument) {
  mlir::NamedAttrList port = arguments[argument.getArgNumber()];
  if (port.get(attr::stored.name))
    attr::auxiliary.set(port, b.getUnitAttr());
  arguments[argument.getArgNumber()] = port.getDictionary(b.getContext());
}

void GraphBuilder::assignGroup(StringRef name, Operation *before) {
  StringRef longest;
  for (const std::string &group : options.groups)
    if (name.starts_with(group) && group.size() > longest.size())
      longest = group;
  for (Operation &op : llvm::reverse(*b.getInsertionBlock())) {
    if (&op == before)
      break;
    attr::group.set(&op, b.getStringAttr(longest));
  }
}

std::string suggestDefinition(StringRef op, const UnsupportedOperator &use) {
  constexpr size_t mostShown = 8;
  OrderedJson file{{"ingot", 1}, {"inputs", OrderedJson::array()}};
  for (size_t i = 0; i < std::min(use.inputCount, mostShown); ++i)
    file["inputs"].push_back({{"name", "x" + std::to_string(i)}});
  OrderedJson node{{"name", "y"}, {"op", "mul"}, {"inputs", {"x0", 2}}};
  if (use.inputCount == 0)
    node = {{"name", "y"}, {"op", "iota"}, {"attributes", {{"shape", {8}}}}};
  file["nodes"].push_back(node);
  file["outputs"].push_back("y");
  auto references =
      llvm::map_to_vector(ArrayRef(use.attributes).take_front(mostShown),
                          [](StringRef name) { return "\"$" + printable(name) + "\""; });
  return ("\nTo supply an operator, add --define " + op +
          "=body.json, with its nodes in a file such as\n  " + file.dump() +
          (references.empty() ? ""
                              : "\nThere, an attribute of the node is written as " +
                                    llvm::join(references, " or ") + ".") +
          "\nIt may name a C function instead; see custom-operators.md in the manual.")
      .str();
}

LogicalResult GraphBuilder::reportUnsupported(const UnsupportedOperators &operators,
                                              StringRef (*explain)(StringRef)) {
  if (operators.empty())
    return success();
  mlir::InFlightDiagnostic report = mlir::emitError(b.getUnknownLoc(), "unsupported operators:");
  for (const auto &[op, use] : operators) {
    report << "\n  " << op << ", at node '" << use.nodes.front() << "'";
    if (use.nodes.size() > 1)
      report << " and " << use.nodes.size() - 1 << " more";
    report << ": " << explain(op) << use.origin;
  }
  return report << suggestDefinition(operators.begin()->first, operators.begin()->second);
}

ValueRange GraphBuilder::addNode(StringRef name, StringRef frontend, StringRef kind,
                                 ValueRange inputs, mlir::DictionaryAttr settings,
                                 int64_t outputCount, const std::optional<std::string> &group) {
  SmallVector<Type> types(outputCount, makeType({}, {}));
  auto op = ForeignOp::create(b, locationOf(name), types, frontend, kind, inputs, settings);
  if (group)
    attr::group.set(op, b.getStringAttr(*group));
  return op.getResults();
}

mlir::OwningOpRef<ModuleOp> GraphBuilder::finish(ArrayRef<std::pair<std::string, Value>> outputs) {
  func::ReturnOp::create(b, b.getUnknownLoc(), llvm::to_vector(llvm::make_second_range(outputs)));
  updateFunctionType(function);
  function.setAllArgAttrs(arguments);

  SmallVector<mlir::DictionaryAttr> results;
  llvm::StringMap<unsigned> uses;
  for (std::string stem : llvm::make_first_range(outputs)) {
    if (stem.empty() || stem.starts_with("grad.") || stem.starts_with("state."))
      stem.insert(0, "output.");
    std::string name = stem;
    while (!uses.try_emplace(name, 1).second)
      name = stem + "_" + std::to_string(++uses[stem]);
    results.push_back(
        makePortAttributes(b.getContext(), name, Role::Output).getDictionary(b.getContext()));
  }
  function.setAllResultAttrs(results);
  return std::move(module);
}

} // namespace ingot
