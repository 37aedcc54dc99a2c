#include "compiler/frontend/torch/reader/Schema.h"

#include "compiler/frontend/common/SizeExpression.h"
#include "ops/base/SizeBounds.h"

namespace ingot::torch {

namespace {

/// Takes one call from the front of `text`, such as `Mul(Integer(2), Symbol('s0', integer=True))`.
std::string translateSympy(StringRef &text, int depth = 0) {
  constexpr int deepest = 32;
  StringRef function = text.take_while(llvm::isAlnum);
  text = text.drop_front(function.size());
  if (depth > deepest || !text.consume_front("(")) {
    text = "";
    return "?";
  }
  if (function == "Integer" || function == "Symbol") {
    StringRef inside;
    std::tie(inside, text) = text.split(')');
    return inside.split(',').first.str();
  }
  SmallVector<std::string> parts;
  do
    parts.push_back(translateSympy(text, depth + 1));
  while (text.consume_front(", "));
  StringRef sign = llvm::StringSwitch<StringRef>(function)
                       .Case("Add", " + ")
                       .Case("Mul", " * ")
                       .Cases("Pow", "PowByNatural", " ** ")
                       .Cases("FloorDiv", "CleanDiv", " // ")
                       .Cases("Mod", "PythonMod", " % ")
                       .Default("");
  std::string inside = "(" + llvm::join(parts, sign.empty() ? ", " : sign) + ")";
  return text.consume_front(")") ? (sign.empty() ? function.str() + inside : inside) : "?";
}

/// A size that the data decides has no example, so then all symbols count as one small number.
int64_t findExample(const Json &size, bool hasHints) {
  if (hasHints)
    return asInteger(
               member(size.contains("as_int") ? size : member(size, {"as_expr", "hint"}), "as_int"))
        .value_or(0);
  auto any = [](StringRef) { return std::optional<Size>(6); };
  return llvm::expectedToOptional(parseSizeExpression(spellSize(size), any)).value_or(0).constant();
}

/// Such trees are JSON inside a string.
Json readEmbedded(const Json &text) {
  return llvm::expectedToOptional(parseJson(asText(text))).value_or(Json());
}

const Json &signatureOf(const Json &program) {
  ArrayRef<Json> modules = asList(member(program, {"graph_module", "module_call_graph"}));
  return member(modules.empty() ? program : modules[0], "signature");
}

Json readTree(const Json &program, const char *key) {
  Json versioned = readEmbedded(member(signatureOf(program), key));
  return asList(versioned).size() == 2 ? versioned[1] : Json();
}

ArrayRef<Json> listBranches(const Json &tree) { return asList(member(tree, "children_spec")); }
bool isLeaf(const Json &tree) { return member(tree, "type").is_null(); }

void nameLeaves(const Json &program, const Json &tree, const std::string &stem,
                std::vector<std::string> &names) {
  if (isLeaf(tree))
    return names.push_back(stem.empty() ? "output" : stem);
  const Json &context = member(tree, "context");
  Json keys = member(program, {"graph_module", "treespec_namedtuple_fields",
                               asText(context).str().c_str(), "field_names"});
  keys = keys.is_null() ? readEmbedded(context) : keys;
  // A dataclass lists its fields that are None apart.
  if (!asList(keys).empty() && keys[0].is_array())
    keys = Json(keys[0]);
  for (auto [number, branch] : llvm::enumerate(listBranches(tree))) {
    std::string key = (stem.empty() ? "output_" : "") + std::to_string(number);
    if (asList(keys).size() == listBranches(tree).size())
      key = printable(keys[number].is_string() ? keys[number].get<std::string>()
                                               : keys[number].dump());
    nameLeaves(program, branch, stem.empty() ? key : stem + "." + key, names);
  }
}

/// For each of the user's inputs, the argument of `forward` that it is; empty if it is only a part.
std::vector<std::string> nameArguments(const Json &program) {
  Json tree = readTree(program, "in_spec");
  ArrayRef<Json> given = asList(member(signatureOf(program), "forward_arg_names"));
  std::vector<std::string> names;
  size_t number = 0;
  for (const Json &kind : listBranches(tree))
    for (const Json &argument : listBranches(kind)) {
      size_t first = names.size();
      nameLeaves(program, argument, "", names);
      std::fill(names.begin() + first, names.end(),
                isLeaf(argument) && number < given.size() ? printable(asText(given[number])) : "");
      ++number;
    }
  return names;
}

} // namespace

Expected<ElementType> readElementType(const Json &code) {
  using enum DType;
  static const std::map<int64_t, ElementType> types{
      {1, {U8}},        {2, {I8}},         {3, {I16}},        {4, {I32}},
      {5, {I64}},       {6, {F16}},        {7, {F32}},        {8, {F64}},
      {9, {F16, true}}, {10, {F32, true}}, {11, {F64, true}}, {12, {Bool}},
      {13, {BF16}},     {28, {U16}},       {34, {U32}},       {35, {U64}}};
  int64_t number = asInteger(code).value_or(0);
  if (types.contains(number))
    return types.at(number);
  return makeError("the element type {0} is not supported",
                   number >= 29 && number <= 33 ? "float8" : quote(code));
}

std::string spellSize(const Json &size) {
  if (size.contains("as_int"))
    return quote(size["as_int"]);
  StringRef text = asText(member(size, {"as_expr", "expr_str"}));
  return translateSympy(text);
}

Layout::Layout(const Json &meta) {
  ArrayRef<Json> given = asList(member(meta, "sizes"));
  bool hasHints = llvm::all_of(given, [](const Json &size) {
    return size.contains("as_int") || !member(size, {"as_expr", "hint"}).is_null();
  });
  for (auto [size, stride] : llvm::zip(given, asList(member(meta, "strides")))) {
    sizes.push_back(findExample(size, hasHints));
    strides.push_back(findExample(stride, hasHints));
  }
  offset = findExample(member(meta, "storage_offset"), hasHints);
}

SmallVector<std::pair<int64_t, int64_t>> Layout::listRuns() const {
  SmallVector<std::pair<int64_t, int64_t>> runs;
  for (auto [size, stride] : llvm::zip(sizes, strides)) {
    if (size == 1)
      continue;
    if (!runs.empty() && runs.back().second == saturatingMultiply(size, stride))
      runs.back() = {saturatingMultiply(runs.back().first, size), stride};
    else
      runs.emplace_back(size, stride);
  }
  return runs;
}

StringRef nameIn(const Json &argument) {
  if (!argument.is_object() || argument.size() != 1)
    return "";
  const Json &inside = argument.front();
  if (argument.contains("as_optional_tensor") && inside.contains("as_tensor"))
    return asText(member(inside, {"as_tensor", "name"}));
  return asText(member(inside, argument.contains("as_tensor") ? "name" : "as_name"));
}

SmallVector<Json, 1> listItems(const Json &argument) {
  if (!argument.is_object() || argument.size() != 1 || !argument.front().is_array())
    return {argument};
  std::string kind = StringRef(argument.begin().key()).drop_back().str();
  return llvm::map_to_vector<1>(argument.front(), [&](const Json &item) {
    // Items of these lists are arguments already, but for the names of numbers.
    bool isWhole =
        kind == "as_optional_tensor" || (kind.starts_with("as_sym") && !item.contains("as_name"));
    return isWhole ? item : Json{{kind, item}};
  });
}

std::vector<ProgramInput> listInputs(const Json &program) {
  using enum ProgramInput::Kind;
  std::vector<std::string> arguments = nameArguments(program);
  std::vector<ProgramInput> inputs;
  size_t number = 0;
  for (const Json &spec : asList(member(program, {"graph_module", "signature", "input_specs"}))) {
    if (const Json &user = member(spec, "user_input");
        !user.is_null() || spec.contains("constant_input")) {
      std::string placeholder = printable(nameIn(member(user, "arg")));
      std::string name = number < arguments.size() ? arguments[number] : "";
      if (++number; !placeholder.empty())
        inputs.push_back({User, name.empty() ? placeholder : name, placeholder});
      continue;
    }
    ProgramInput &input =
        inputs.emplace_back(Other, spec.is_object() && !spec.empty() ? spec.begin().key() : "");
    for (auto [kind, key] :
         {std::pair(Parameter, "parameter"), {Buffer, "buffer"}, {Constant, "tensor_constant"}})
      if (const Json &weight = member(spec, key); !weight.is_null())
        input = {kind, printable(asText(member(weight, (std::string(key) + "_name").c_str()))),
                 asText(member(weight, {"arg", "name"})).str()};
  }
  return inputs;
}

std::vector<std::string> nameOutputs(const Json &program) {
  std::vector<std::string> names;
  nameLeaves(program, readTree(program, "out_spec"), "", names);
  return names;
}

} // namespace ingot::torch
