#include "compiler/frontend/common/GraphBuilder.h"
#include "compiler/frontend/json/Definition.h"
#include "compiler/frontend/json/Dimensions.h"
#include "compiler/frontend/json/Format.h"

namespace ingot::json {
namespace {

/// An input, a weight or a node.
struct Item {
  const Json *json;
  std::string name;
  std::optional<std::string> group;
  bool isWeight = false;
  /// Null for a variable.
  const Operator *definition = nullptr;
  /// Places among the items. Inputs that are numbers are left out.
  SmallVector<size_t, 2> inputs;
  /// Whether a result needs it, and whether the gradient of a loss does.
  bool isLive = false, servesLoss = false;
  Value value;
};

/// Stands for each operator that `--define` names.
const Operator *definedOperator() {
  static const Operator defined{.name = "a defined operator", .optionalInputs = maxNodePorts};
  return &defined;
}

class Reader {
public:
  Reader(MLIRContext *context, const Json &file, const ImportOptions &given)
      : b(context), file(file), options(given), builder(context, options) {}

  mlir::OwningOpRef<ModuleOp> run() {
    if (failed(checkHeader()) || failed(addItems("inputs")) || failed(addItems("weights")) ||
        failed(addItems("nodes")) || failed(readOutputs()) || failed(readUpdates()) ||
        failed(checkGivenNames()) || failed(bindDimensions()))
      return nullptr;
    findLiveItems();
    for (Item &item : items)
      if (item.isLive && !item.definition && failed(addVariable(item)))
        return nullptr;
    if (failed(addRequirements()))
      return nullptr;
    for (Item &item : items)
      if (item.isLive && item.definition && failed(addNode(item)))
        return nullptr;
    for (auto [state, next] : updates)
      builder.addNode(items[state].name, frontendName, updateName,
                      {items[state].value, items[next].value}, b.getDictionaryAttr({}), 1,
                      items[state].group);
    return builder.finish(llvm::map_to_vector(outputs, [&](const auto &output) {
      return std::pair(output.first, items[output.second].value);
    }));
  }

private:
  mlir::InFlightDiagnostic error() { return mlir::emitError(b.getUnknownLoc()); }
  mlir::InFlightDiagnostic error(const Item &item) {
    return mlir::emitError(builder.locationOf(item.name));
  }
  LogicalResult report(const Item &item, Error cause) {
    return error(item) << llvm::toString(std::move(cause));
  }

  LogicalResult checkHeader() {
    std::optional<int64_t> stated = asInteger(member(file, versionKey));
    if (stated != version)
      return error() << "the format's version is " << quote(member(file, versionKey))
                     << ", but this Ingot reads only " << version;
    const Json &mode = member(file, "mode");
    if (!mode.is_null() && mode != "inference" && mode != "training")
      return error() << "the mode must be \"inference\" or \"training\"";
    if (!mode.is_null() && options.training != (mode == "training"))
      return error()
             << (options.training
                     ? "this graph is for inference; convert its source with --training"
                     : "this graph is for training; add --training, or convert its source without");
    return success();
  }

  /// None unless `name` is that of an item so far.
  std::optional<size_t> find(const Json &name) const {
    return name.is_string() ? places.lookup(name.get_ref<const std::string &>()) : std::nullopt;
  }

  LogicalResult addItems(const std::string &section) {
    const Json &list = member(file, section.c_str());
    if (!list.is_array() && !list.is_null())
      return error() << "'" << section << "' must be a list";
    if (items.size() + list.size() > maxNodes)
      return error() << "the graph has over " << maxNodes << " nodes";
    for (auto [number, json] : llvm::enumerate(list)) {
      const Json &name = member(json, "name"), &group = member(json, "group");
      if (!name.is_string() || name.get<std::string>().find('\0') != std::string::npos)
        return error() << "entry " << number << " of '" << section
                       << "' needs a 'name', a string without NUL";
      Item item{.json = &json, .name = name, .isWeight = section == "weights"};
      if (!group.is_string() && !group.is_null())
        return error(item) << "its group must be a string";
      if (group.is_string())
        item.group = group;
      if (section == "nodes" && failed(readNode(item)))
        return failure();
      if (!places.try_emplace(item.name, items.size()).second)
        return error(item) << "this name is used twice";
      items.push_back(std::move(item));
    }
    return success();
  }

  LogicalResult readNode(Item &node) {
    const Json &op = member(*node.json, "op"), &inputs = member(*node.json, "inputs");
    node.definition = op.is_string() ? findOperator(op.get<std::string>()) : nullptr;
    if (op.is_string() && findDefinition(options, op.get<std::string>()))
      node.definition = definedOperator();
    if (!node.definition) {
      UnsupportedOperator use{.inputCount = inputs.size()};
      for (const auto &entry : member(*node.json, "attributes").items())
        use.attributes.push_back(entry.key());
      return error(node)
             << "there is no op " << quote(op) << "; the ops are "
             << llvm::join(llvm::map_range(allOperators(), std::mem_fn(&Operator::name)), ", ")
             << (op.is_string() ? suggestDefinition(printable(op.get<std::string>()), use) : "");
    }
    int count = node.definition->inputCount;
    if ((!inputs.is_array() && !inputs.is_null()) || !node.definition->takes(std::ssize(inputs)))
      return error(node) << node.definition->name << " needs a list of "
                         << (count == Operator::anyNumber ? "some" : std::to_string(count))
                         << " inputs";
    if (inputs.size() > maxNodePorts)
      return error(node) << "it has over " << maxNodePorts << " inputs";
    for (const Json &input : inputs) {
      if (std::optional<size_t> place = find(input))
        node.inputs.push_back(*place);
      else if (!input.is_number() || !node.definition->takesNumbers)
        return error(node) << "its input " << quote(input)
                           << " is not an input, a weight or an earlier node";
    }
    if (count != 0 && node.inputs.empty())
      return error(node) << "at least one of its inputs must be a tensor";
    return success();
  }

  LogicalResult readOutputs() {
    Json list = options.outputs.empty() ? member(file, "outputs") : Json(options.outputs);
    if (!list.is_array() || list.empty())
      return error() << "the graph needs a list of 'outputs'";
    for (const Json &output : list) {
      const Json &value = output.is_object() ? member(output, "value") : output;
      const Json &name = output.is_object() ? member(output, "name") : output;
      std::optional<size_t> place = find(value);
      if (!place || !name.is_string() || name.get<std::string>().find('\0') != std::string::npos)
        return error() << "the output " << quote(output) << " does not name a value of the graph";
      outputs.emplace_back(name, *place);
    }
    return success();
  }

  LogicalResult readUpdates() {
    const Json &all = member(file, "updates");
    if (!all.is_object() && !all.is_null())
      return error() << "'updates' must be an object";
    for (const auto &update : all.items()) {
      std::optional<size_t> state = find(update.key()), next = find(update.value());
      if (!state || items[*state].definition || !next)
        return error() << "the update of '" << update.key()
                       << "' must name a variable and its new value";
      if (options.outputs.empty())
        updates.emplace_back(*state, *next);
    }
    llvm::sort(updates);
    return success();
  }

  LogicalResult checkGivenNames() {
    llvm::StringSet<> variables;
    std::vector<StringRef> names;
    for (const Item &item : items)
      if (!item.definition)
        variables.insert(names.emplace_back(item.name));
    return builder.checkGivenNames(variables, names);
  }

  std::optional<Sizes> findGivenShape(const Item &variable) const {
    if (options.shapes.contains(variable.name))
      return options.shapes.at(variable.name);
    const Tensor *array = findArray(options.samples, variable.name);
    array = array || !variable.isWeight ? array : findArray(options.weights, variable.name);
    return array ? std::optional(Sizes(array->shape())) : std::nullopt;
  }

  /// From the shapes that variables are given, or else from `--dim`, or else from the file.
  LogicalResult bindDimensions() {
    for (const Item &item : items) {
      std::optional<Sizes> given = item.definition ? std::nullopt : findGivenShape(item);
      const Json &declared = member(*item.json, "shape");
      if (!given || !declared.is_array())
        continue;
      for (auto [json, actual] : llvm::zip(declared, *given))
        bindDimension(json, actual, dimensions);
    }
    dimensions.insert(options.dimensions.begin(), options.dimensions.end());
    ExprBuilder checks(builder.ops(), b.getUnknownLoc());
    addDefaultDimensions(file, dimensions, checks);
    return failure(checks.failed());
  }

  LogicalResult addRequirements() {
    ExprBuilder checks(builder.ops(), b.getUnknownLoc());
    // `--output` may have cut off the only variables that have some dimension.
    requireSizes(file, dimensions, checks, [&](const Size &size) {
      return llvm::all_of(size.dimensions(),
                          [&](auto &each) { return chosen.contains(each.name); });
    });
    return failure(checks.failed());
  }

  bool skipsLoss(const Item &item) const {
    return !options.keepsLabels && item.definition && item.definition->name == "loss";
  }

  /// Unread variables stay, as the file declares them, unless `--output` or a skipped loss cut them
  /// off.
  void findLiveItems() {
    for (const auto &[name, place] : outputs)
      items[place].isLive = true;
    for (auto [state, next] : updates)
      items[state].isLive = items[next].isLive = true;
    for (Item &item : llvm::reverse(items)) {
      if (!item.definition)
        item.isLive |= (options.outputs.empty() && !item.servesLoss) ||
                       llvm::is_contained(options.differentiated, item.name);
      for (auto [i, input] : llvm::enumerate(item.inputs)) {
        bool isSkipped = skipsLoss(item) && i != 1;
        items[input].isLive |= item.isLive && !isSkipped;
        items[input].servesLoss |= item.servesLoss || isSkipped;
      }
    }
  }

  LogicalResult readShape(const Item &item, Variable &variable) {
    const Json &declared = member(*item.json, "shape");
    if (declared.is_null())
      return success();
    Expected<Sizes> shape = readSizes(declared, dimensions);
    if (!shape)
      return report(item, shape.takeError());
    if (!isValidShape(*shape))
      return error(item) << describeInvalidShape(*shape);
    std::optional<Sizes> given = findGivenShape(item);
    if (given && !std::ranges::equal(*given, *shape, mayEqual))
      return error(item) << "it is given shape " << given->str() << ", but the graph needs "
                         << shape->str();
    ExprBuilder checks(builder.ops(), builder.locationOf(item.name));
    for (auto [actual, size] : llvm::zip(given.value_or(*shape), *shape))
      if (actual != size)
        checks.requireEqual(actual, size,
                            "the sizes " + actual.str() + " and " + size.str() + " must be equal");
    variable.shape = *shape;
    if (!item.isWeight)
      options.shapes[item.name] = given.value_or(*shape);
    else if (!given && !shape->isFixed())
      return error(item) << "the shape of a weight cannot vary from run to run, but is "
                         << shape->str();
    return success();
  }

  LogicalResult readDType(const Item &item) {
    const Json &declared = member(*item.json, "dtype");
    if (declared.is_null())
      return success();
    Expected<Attribute> number = readAttribute(b, {"dtype", Parameter::Kind::DType}, declared, {});
    if (!number)
      return report(item, number.takeError());
    auto dtype = static_cast<DType>(cast<mlir::IntegerAttr>(*number).getInt());
    if (options.dtypes.try_emplace(item.name, dtype).first->second != dtype)
      return error(item) << "the graph needs it as " << nameOf(dtype)
                         << ", which --dtype cannot change";
    return success();
  }

  LogicalResult addVariable(Item &item) {
    Variable variable{.name = item.name, .group = item.group};
    if (item.isWeight)
      variable.use = member(*item.json, "trainable") == false ? Variable::Use::Statistic
                                                              : Variable::Use::Parameter;
    for (auto [key, factor] : {std::pair("lr_mult", &variable.rateFactor),
                               std::pair("wd_mult", &variable.decayFactor)}) {
      const Json &given = member(*item.json, key);
      if (!given.is_null() && !given.is_number())
        return error(item) << "its " << key << " must be a number";
      *factor = given.is_null() ? 1 : given.get<double>();
    }
    if (failed(readShape(item, variable)) || failed(readDType(item)))
      return failure();
    FailureOr<Value> value = builder.addVariable(variable);
    item.value = value.value_or(Value());
    for (const Size &size : findGivenShape(item).value_or(Sizes()))
      for (const Dimension &dimension : size.dimensions())
        chosen.insert(dimension.name);
    return value;
  }

  /// A misspelt attribute would silently mean its default, so here unknown keys are errors.
  LogicalResult readAttributes(const Item &node, mlir::NamedAttrList &settings) {
    const Json &attributes = member(*node.json, "attributes");
    ArrayRef<Parameter> parameters = node.definition->parameters;
    if ((!attributes.is_object() && !attributes.is_null()) || node.json->contains("attrs"))
      return error(node) << "its attributes must be an object under the key 'attributes'";
    for (const auto &entry : attributes.items())
      if (!llvm::is_contained(llvm::map_range(parameters, std::mem_fn(&Parameter::name)),
                              entry.key()))
        return error(node) << node.definition->name << " has no attribute '" << entry.key() << "'";
    for (const Parameter &parameter : parameters) {
      std::string key = parameter.name.str();
      const Json &given = member(attributes, key.c_str());
      if (given.is_null() && (parameter.isRequired || node.json->contains(key)))
        return error(node) << node.definition->name << " needs '" << parameter.name
                           << "' among its 'attributes'";
      if (given.is_null())
        continue;
      Expected<Attribute> value = readAttribute(b, parameter, given, dimensions);
      if (!value)
        return report(node, value.takeError());
      if (*value)
        settings.set(parameter.name, *value);
    }
    return success();
  }

  LogicalResult addNode(Item &node) {
    auto inputs =
        llvm::map_to_vector(node.inputs, [&](size_t place) { return items[place].value; });
    if (skipsLoss(node)) {
      node.value = inputs[1];
      return success();
    }
    if (node.definition == definedOperator()) {
      std::string op = member(*node.json, "op");
      ValueRange results = addDefinedNode(builder, node.name, op, *findDefinition(options, op),
                                          inputs, member(*node.json, "attributes"), node.group);
      node.value = results[0];
      return results.size() == 1 ? success()
                                 : error(node) << "a node has one result, but the definition of "
                                               << op << " has " << results.size();
    }
    mlir::NamedAttrList settings;
    if (failed(readAttributes(node, settings)))
      return failure();
    for (auto [i, input] : llvm::enumerate(member(*node.json, "inputs")))
      if (std::optional<int64_t> whole = asInteger(input); whole && !llvm::isInt<53>(*whole))
        settings.set(numberKey(i), b.getI64IntegerAttr(*whole));
      else if (input.is_number())
        settings.set(numberKey(i), b.getF64FloatAttr(input.get<double>()));
    node.value = builder.addNode(node.name, frontendName, node.definition->name, inputs,
                                 settings.getDictionary(b.getContext()), 1, node.group)[0];
    return success();
  }

  mlir::Builder b;
  const Json &file;
  /// The file's own shapes and types are added to them.
  ImportOptions options;
  GraphBuilder builder;
  std::vector<Item> items;
  llvm::StringMap<std::optional<size_t>> places;
  std::vector<std::pair<std::string, size_t>> outputs;
  std::vector<std::pair<size_t, size_t>> updates;
  Dimensions dimensions;
  /// The names of the ranges that the variables have.
  llvm::StringSet<> chosen;
};

} // namespace

mlir::OwningOpRef<ModuleOp> readGraph(MLIRContext *context, const Json &file,
                                      const ImportOptions &options) {
  return Reader(context, file, options).run();
}

} // namespace ingot::json
