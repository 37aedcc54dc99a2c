#include "compiler/frontend/json/Format.h"
#include "compiler/frontend/json/Operators.h"

namespace ingot::json {

/// All but the ops.
constexpr const char *outline = R"({
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "title": "Ingot JSON graph",
  "type": "object",
  "required": ["ingot", "outputs"],
  "properties": {
    "ingot": {},
    "mode": {"enum": ["inference", "training"]},
    "dimensions": {"type": "object", "additionalProperties": {
      "type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+\\.\\.[0-9]+$"}},
    "size_requirements": {"type": "array", "items": {"$ref": "#/$defs/requirement"}},
    "inputs": {"type": "array", "items": {"$ref": "#/$defs/variable"}},
    "weights": {"type": "array", "items": {"$ref": "#/$defs/variable"}},
    "nodes": {"type": "array", "items": {"$ref": "#/$defs/node"}},
    "outputs": {"type": "array", "minItems": 1, "items": {
      "type": ["string", "object"],
      "required": ["name", "value"],
      "properties": {"name": {"type": "string"}, "value": {"type": "string"}}}},
    "updates": {"type": "object", "additionalProperties": {"type": "string"}}
  },
  "$defs": {
    "real": {"anyOf": [{"type": "number"}, {"enum": ["inf", "-inf", "nan"]}]},
    "integers": {"type": "array", "items": {"type": "integer"}},
    "size": {"type": ["integer", "string"]},
    "sizes": {"type": "array", "items": {"$ref": "#/$defs/size"}},
    "pair": {"$ref": "#/$defs/sizes", "minItems": 2, "maxItems": 2},
    "requirement": {"type": "object",
      "oneOf": [{"required": ["equal"]}, {"required": ["at_most"]}],
      "properties": {
        "equal": {"$ref": "#/$defs/pair"}, "at_most": {"$ref": "#/$defs/pair"},
        "message": {"type": "string"}}},
    "dtype": {},
    "variable": {"type": "object", "required": ["name"], "properties": {
      "name": {"type": "string"},
      "dtype": {"$ref": "#/$defs/dtype"},
      "shape": {"$ref": "#/$defs/sizes"},
      "trainable": {"type": "boolean"},
      "lr_mult": {"type": "number"}, "wd_mult": {"type": "number"},
      "group": {"type": "string"}}},
    "node": {"type": "object", "required": ["name", "op"], "properties": {
      "name": {"type": "string"},
      "group": {"type": "string"}}}
  }
})";

static OrderedJson listWords(const Parameter &parameter) {
  return {{"enum", llvm::to_vector_of<std::string>(parameter.choices())}};
}

static OrderedJson describe(const Parameter &parameter) {
  using Kind = Parameter::Kind;
  auto reference = [](const std::string &name) { return OrderedJson{{"$ref", "#/$defs/" + name}}; };
  switch (parameter.kind) {
  case Kind::Flag:
    return {{"type", "boolean"}};
  case Kind::Text:
    return {{"type", "string"}};
  case Kind::Integer:
    return {{"type", "integer"}};
  case Kind::Number:
  case Kind::Real:
    return reference("real");
  case Kind::Integers:
    return reference("integers");
  case Kind::Size:
    return reference("size");
  case Kind::Sizes:
  case Kind::Offsets:
    return reference("sizes");
  case Kind::DType:
    return reference("dtype");
  case Kind::Predicate:
  case Kind::Reduction:
    return listWords(parameter);
  }
  llvm_unreachable("unknown kind of attribute");
}

/// What a node of this op must have.
static OrderedJson describe(const Operator &op) {
  OrderedJson inputs{{"type", "array"}, {"items", {{"type", "string"}}}, {"minItems", 1}};
  if (op.takesNumbers)
    inputs["items"]["type"] = OrderedJson::array({"string", "number"});
  if (op.inputCount != Operator::anyNumber) {
    inputs["minItems"] = op.inputCount;
    inputs["maxItems"] = op.inputCount + op.optionalInputs;
  }
  OrderedJson attributes{{"type", "object"}, {"additionalProperties", false}}, node;
  for (const Parameter &parameter : op.parameters) {
    attributes["properties"][parameter.name.str()] = describe(parameter);
    if (parameter.isRequired)
      attributes["required"].push_back(parameter.name);
  }
  if (op.inputCount != 0)
    node["required"].push_back("inputs");
  if (attributes.contains("required"))
    node["required"].push_back("attributes");
  node["properties"] = {{"inputs", inputs}, {"attributes", attributes}};
  return node;
}

std::string writeSchema() {
  OrderedJson schema = OrderedJson::parse(outline);
  schema["properties"][versionKey] = {{"const", version}};
  schema["$defs"]["dtype"] = listWords({"dtype", Parameter::Kind::DType});
  // Ops that look alike share a rule.
  llvm::MapVector<std::string, std::vector<std::string>, std::map<std::string, unsigned>> rules;
  OrderedJson &node = schema["$defs"]["node"];
  for (const Operator &op : allOperators()) {
    node["properties"]["op"]["enum"].push_back(op.name);
    rules[describe(op).dump()].push_back(op.name.str());
  }
  for (const auto &[rule, names] : rules)
    node["allOf"].push_back({{"if", {{"properties", {{"op", {{"enum", names}}}}}}},
                             {"then", OrderedJson::parse(rule)}});
  return formatJson(schema, 4) + "\n";
}

} // namespace ingot::json
