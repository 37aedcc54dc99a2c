#include "compiler/frontend/json/Definition.h"

#include "compiler/frontend/common/ErrorContext.h"
#include "compiler/frontend/json/Attributes.h"
#include "compiler/frontend/json/Format.h"
#include "ops/compose/Idioms.h"
#include "ops/dialect/Calls.h"
#include "ops/dialect/Requirements.h"
#include "ops/dialect/Signature.h"

#include "llvm/Support/Regex.h"

#include <set>

namespace ingot::json {

namespace {

bool isCIdentifier(const Json &name) {
  return name.is_string() && llvm::Regex("^[A-Za-z_][A-Za-z0-9_]*$").match(name.get<std::string>());
}

Error checkFunction(const Json &file) {
  const Json &function = member(file, "function"), &gradient = member(function, "gradient");
  if (!isCIdentifier(member(function, "name")) ||
      (function.contains("gradient") && !isCIdentifier(gradient)))
    return makeError(
        "'function' needs the 'name' of a C function, and may have that of its 'gradient'");
  for (const auto &entry : function.items())
    if (!llvm::is_contained({"name", "gradient", "constants", "errors"}, StringRef(entry.key())))
      return makeError("'function' has no key '{0}'", entry.key());
  for (const char *key : {"constants", "errors"})
    if (const Json &list = member(function, key); !list.is_array() && !list.is_null())
      return makeError("the function's '{0}' must be a list", key);
  if (!llvm::all_of(member(function, "errors"), std::mem_fn(&Json::is_string)))
    return makeError("the function's 'errors' must be strings");
  if (file.contains("nodes"))
    return makeError("a definition has either 'nodes' or a 'function'");
  for (const Json &output : member(file, "outputs"))
    if (!output.is_object() || output.contains("shape") == output.contains("like"))
      return makeError("each output of a function needs a 'shape', or the input that it is 'like'");
  return Error::success();
}

/// One node of a defined operator. The definition is read as a graph of its own, whose ops are then
/// built in the node's place.
class Instance {
public:
  Instance(ExprBuilder &b, Json file, const Json &given, RandomSource &random)
      : b(b), file(std::move(file)), random(random) {
    attributes = this->file.value("attributes", Json::object());
    if (given.is_object())
      attributes.update(given);
  }

  SmallVector<Expr> expand(ValueRange inputs) {
    if (size_t count = member(file, "inputs").size(); count != inputs.size()) {
      b.fail("it has " + Twine(count) + " inputs, but the node gives " + Twine(inputs.size()));
      return {};
    }
    for (const char *key : {"inputs", "nodes", "outputs", "function", "size_requirements"})
      if (file.contains(key))
        fillIn(file[key]);
    if (b.failed())
      return {};
    return file.contains("function") ? callFunction(inputs) : buildBody(inputs);
  }

  /// Whether the definition speaks of an attribute.
  bool knows(const std::string &name) const {
    return used.contains(name) || member(file, "attributes").contains(name);
  }

private:
  /// Puts the value of an attribute in the place of each `"$name"`.
  void fillIn(Json &part) {
    if (part.is_structured()) {
      for (Json &item : part)
        fillIn(item);
    } else if (part.is_string()) {
      std::string text = part;
      if (!text.starts_with('$')) {
        for (const auto &entry : attributes.items())
          if (entry.value().is_number() && text.find(entry.key()) != std::string::npos)
            used.insert(entry.key());
        return;
      }
      used.insert(text.substr(1));
      if (part = member(attributes, text.c_str() + 1); part.is_null())
        b.fail("it needs the attribute '" + text.substr(1) +
               "', which the node lacks; give it a default under 'attributes'");
    }
  }

  mlir::OwningOpRef<ModuleOp> readBody(ValueRange inputs) {
    ImportOptions options{.keepsLabels = true};
    for (auto [declared, input] : llvm::zip(member(file, "inputs"), inputs)) {
      options.shapes[declared["name"]] = sizesOf(input);
      options.dtypes[declared["name"]] = dtypeOf(input);
      std::optional<DType> needed;
      if (const Json &dtype = member(declared, "dtype");
          dtype.is_string() || file.contains("function"))
        needed = parseDType(dtype.is_string() ? dtype.get<std::string>() : "f32");
      if (needed && needed != dtypeOf(input))
        b.fail("its input " + quote(declared["name"]) + " is " + nameOf(*needed) +
               ", but the node gives " + nameOf(dtypeOf(input)));
    }
    for (const auto &entry : attributes.items())
      if (std::optional<int64_t> number = asInteger(entry.value());
          number && *number >= -maxElements && *number <= maxElements)
        options.dimensions[entry.key()] = *number;
    return b.failed() ? nullptr : readGraph(b.ops().getContext(), file, options);
  }

  SmallVector<Expr> buildBody(ValueRange inputs) {
    mlir::OwningOpRef<ModuleOp> module = readBody(inputs);
    if (!module) {
      b.abandon();
      return {};
    }
    func::FuncOp body = mainOf(*module);
    for (auto [argument, input] : llvm::zip(body.getArguments(), inputs))
      argument.replaceAllUsesWith(input);
    for (RequirementAttr each : getRequirements(body))
      (b.*(each.getIsEquality() ? &ExprBuilder::requireEqual : &ExprBuilder::requireAtMost))(
          0, each.getSize(), each.getMessage().getValue());
    for (ForeignOp op : body.getOps<ForeignOp>()) {
      ErrorContext context(b.location(), describeAt(op.getLoc(), ""));
      op.getResult(0).replaceAllUsesWith(expandOperator(op, b, random));
      if (b.failed())
        return {};
    }
    return llvm::map_to_vector(body.front().getTerminator()->getOperands(),
                               [&](Value result) { return b(result); });
  }

  /// A number, a list of numbers, or text with a NUL after it.
  Expr buildConstant(const Json &constant) {
    const Json &value = member(constant, "value"), &given = member(constant, "dtype");
    std::optional<DType> dtype =
        given.is_string() ? parseDType(given.get<std::string>()) : std::nullopt;
    SmallVector<double> numbers;
    if (value.is_string() && dtype == DType::U8) {
      llvm::append_range(numbers, StringRef(value.get_ref<const std::string &>()).bytes());
      numbers.push_back(0);
      return literal(b, DType::U8, numbers);
    }
    for (const Json &item : value.is_array() ? value : Json::array({value})) {
      std::optional<double> number = item.is_boolean() ? item == true : readReal(item);
      if (!dtype || !number ||
          (!isFloat(*dtype) && !(*number == std::floor(*number) && std::abs(*number) <= 0x1p53)))
        return b.fail("the constant " + quote(constant) +
                      " needs a 'dtype', and a 'value' that fits it");
      numbers.push_back(*number);
    }
    Expr all = literal(b, dtype.value_or(DType::I64), numbers);
    return value.is_array() ? all : all.reshape({});
  }

  /// A body of constants stands in for the function, to tell the types of its results.
  SmallVector<Expr> callFunction(ValueRange tensors) {
    const Json function = file["function"], outputs = std::exchange(file["outputs"], Json::array());
    for (auto [number, output] : llvm::enumerate(outputs)) {
      Json name = output.value("name", Json("output " + std::to_string(number))),
           node{{"name", name}};
      if (output.contains("shape"))
        node.update(
            {{"op", "constant"},
             {"attributes",
              {{"value", 0}, {"shape", output["shape"]}, {"dtype", member(output, "dtype")}}}});
      else if (output.contains("dtype"))
        node.update({{"op", "cast"},
                     {"inputs", Json::array({output["like"]})},
                     {"attributes", {{"dtype", output["dtype"]}}}});
      else
        node.update({{"op", "stop_gradient"}, {"inputs", Json::array({output["like"]})}});
      file["nodes"].push_back(node);
      file["outputs"].push_back(name);
    }
    CallResults results;
    for (Expr example : buildBody(tensors))
      results.add(example.dtype(), example.sizes());
    SmallVector<Value> inputs = tensors;
    for (const Json &constant : member(function, "constants"))
      inputs.push_back(buildConstant(constant));
    if (b.failed())
      return {};

    std::string name = function["name"];
    SmallVector<Expr> given =
        results.call(b, name, inputs, tensors.size(), function.value("gradient", ""));
    Expr status = given.pop_back_val();
    for (Expr &result : given) {
      auto expect = [&](Expr holds, const Twine &message) {
        result = b.create<ExpectOp>(result, holds, b.ops().getStringAttr(name + ": " + message));
      };
      for (auto [number, message] : llvm::enumerate(member(function, "errors")))
        expect(~equal(status, static_cast<double>(number + 1)),
               printable(message.get<std::string>()));
      expect(equal(status, 0), "the function has reported an error");
    }
    return given;
  }

  ExprBuilder &b;
  Json file, attributes;
  RandomSource &random;
  std::set<std::string> used;
};

class DefinedFrontend final : public Frontend {
  LogicalResult constrain(ForeignOp, InferenceState &) const override { return success(); }

  SmallVector<Expr> expand(ForeignOp op, ExprBuilder &b, InferenceState &state) const override {
    auto setting = [&](StringRef key) {
      auto text = op.getSettings().getAs<mlir::StringAttr>(key);
      return text ? text.getValue() : "";
    };
    Json attributes = llvm::expectedToOptional(parseJson(setting("attributes"))).value_or(Json());
    return expandDefinition(b, op.getKind(), setting("definition"), op.getOperands(), attributes,
                            state);
  }
};

Expected<Json> parseDefinition(StringRef text) {
  Expected<Json> file = parseJson(text);
  if (!file)
    return file;
  if (asInteger(member(*file, versionKey)) != version)
    return makeError("a definition is Ingot JSON, which has \"{0}\": {1}", versionKey, version);
  for (const char *key : {"weights", "updates"})
    if (!member(*file, key).empty())
      return makeError("a definition cannot have '{0}'; all that it reads are its 'inputs'", key);
  if (file->contains("attributes") && !member(*file, "attributes").is_object())
    return makeError("'attributes' must be an object, with the default of each");
  const Json &inputs = member(*file, "inputs"), &outputs = member(*file, "outputs");
  if (!(inputs.is_array() || inputs.is_null()) ||
      !llvm::all_of(inputs, [](const Json &input) { return member(input, "name").is_string(); }))
    return makeError("'inputs' must be a list of objects, each with a 'name'");
  if (!outputs.is_array() || outputs.empty() || outputs.size() > maxNodePorts)
    return makeError("a definition needs a list of 'outputs'");
  if (Error error = file->contains("function") ? checkFunction(*file) : Error::success())
    return error;
  return file;
}

} // namespace

Error checkDefinition(StringRef text) { return parseDefinition(text).takeError(); }

size_t countDefinedOutputs(StringRef text) {
  return member(llvm::cantFail(parseDefinition(text)), "outputs").size();
}

const std::string *findDefinition(const ImportOptions &options, StringRef name) {
  for (; !name.empty(); name = name.split('.').second)
    if (auto found = options.definitions.find(name.str()); found != options.definitions.end())
      return &found->second;
  return nullptr;
}

SmallVector<Expr> expandDefinition(ExprBuilder &b, StringRef name, StringRef text,
                                   ValueRange inputs, const Json &attributes,
                                   RandomSource &random) {
  ErrorContext context(b.location(), ("the definition of " + name + ": ").str());
  Expected<Json> file = parseDefinition(text);
  if (!file) {
    b.fail(llvm::toString(file.takeError()));
    return {};
  }
  Instance instance(b, std::move(*file), attributes, random);
  SmallVector<Expr> results = instance.expand(inputs);
  if (b.failed())
    return {};
  for (const auto &entry : attributes.items())
    if (!instance.knows(entry.key()))
      mlir::emitRemark(b.ops().getUnknownLoc())
          << "the definition of " << name << " takes no notice of the attribute '"
          << printable(entry.key()) << "'";
  return results;
}

ValueRange addDefinedNode(GraphBuilder &builder, StringRef node, StringRef name, StringRef text,
                          ValueRange inputs, const Json &attributes,
                          const std::optional<std::string> &group) {
  OpBuilder &b = builder.ops();
  auto settings =
      b.getDictionaryAttr({b.getNamedAttr("attributes", b.getStringAttr(attributes.dump())),
                           b.getNamedAttr("definition", b.getStringAttr(text))});
  return builder.addNode(node, definedFrontendName, name, inputs, settings,
                         countDefinedOutputs(text), group);
}

const Frontend &getDefinedFrontend() {
  static const DefinedFrontend frontend;
  return frontend;
}

} // namespace ingot::json
