// The library reports by exceptions, and none leaves this file.

#include "compiler/frontend/onnx/reader/Schemas.h"

#include <onnx/defs/schema.h>

namespace ingot::onnx {
namespace {

using ::onnx::OpSchema, ::onnx::OpSchemaRegistry;

/// The operators and attributes of opsets that are newer than the library's.
struct Addition {
  StringRef name;
  int64_t opset;
  /// 0 if the library has the operator, but for these attributes.
  int inputs;
  std::array<StringRef, 5> attributes;
  AttributeProto::AttributeType type;
  int optionalInputs = 0;
};

constexpr Addition additions[] = {
    {"Attention", 25, 0, {"left_window_size", "right_window_size"}, AttributeProto::INT},
    {"Expm1", 29, 1},
    {"GeGLU", 29, 2, {"approximate"}, AttributeProto::STRING},
    {"GroupedMatMul", 29, 3, {"transB"}, AttributeProto::INT, 1},
    {"HammingWindow", 29, 0, {"alpha", "beta"}, AttributeProto::FLOAT},
    {"Log1p", 29, 1},
    {"LogCumSumExp", 29, 1, {"axis"}, AttributeProto::INT},
    {"MeanVarianceNormalization", 29, 0, {"epsilon"}, AttributeProto::FLOAT},
    {"Pack", 29, 1, {"axis", "bits", "group_size", "output_type", "radix"}, AttributeProto::INT},
    {"SpaceToDepth", 28, 0, {"mode"}, AttributeProto::STRING},
    {"SwiGLU", 28, 2, {"alpha"}, AttributeProto::FLOAT},
    {"Unpack", 29, 2, {"axis", "bits", "group_size", "radix"}, AttributeProto::INT},
};

/// Models go on using deprecated operators, which then mean what the nearest version does.
const OpSchema *findSchema(const NodeProto &node, int64_t opset) {
  std::string domain = domainOf(node.domain()).str();
  auto at = [&](int64_t version) {
    return OpSchemaRegistry::Schema(
        node.op_type(), static_cast<int>(std::clamp<int64_t>(version, 0, lastOpset)), domain);
  };
  const OpSchema *schema = at(opset);
  if (!schema || !schema->Deprecated())
    return schema;
  const OpSchema *earlier = at(schema->SinceVersion() - 1);
  return earlier ? earlier : at(lastOpset);
}

Error describe(const std::exception &error) {
  return makeError("{0}", printable(StringRef(error.what()).split('\n').first));
}

void substitute(Repeated<NodeProto> &nodes, const llvm::StringMap<const AttributeProto *> &given) {
  for (NodeProto &node : nodes) {
    Repeated<AttributeProto> attributes;
    for (AttributeProto &attribute : *node.mutable_attribute()) {
      if (attribute.ref_attr_name().empty()) {
        if (attribute.has_g())
          substitute(*attribute.mutable_g()->mutable_node(), given);
        attributes.Add()->Swap(&attribute);
      } else if (const AttributeProto *value = given.lookup(attribute.ref_attr_name())) {
        (*attributes.Add() = *value).set_name(attribute.name());
      }
    }
    node.mutable_attribute()->Swap(&attributes);
  }
}

} // namespace

void addOpsets(const Repeated<::onnx::OperatorSetIdProto> &imports, Opsets &opsets) {
  Opsets highest;
  for (const auto &import : imports) {
    StringRef domain = domainOf(import.domain());
    opsets[domain] = highest[domain] = std::max(highest.lookup(domain), import.version());
  }
}

Error verifyNode(const NodeProto &node, const Opsets &opsets) {
  int64_t opset = opsets.lookup(domainOf(node.domain()));
  const Addition *added = llvm::find_if(additions, [&](const Addition &each) {
    return each.name == node.op_type() && each.opset <= opset;
  });
  NodeProto rest;
  if (added != std::end(additions)) {
    rest = node;
    rest.clear_attribute();
    for (const AttributeProto &attribute : node.attribute())
      if (!llvm::is_contained(added->attributes, attribute.name()) ||
          attribute.type() != added->type)
        *rest.add_attribute() = attribute;
    if (added->inputs > 0) {
      bool suits = rest.attribute().empty() && rest.input_size() >= added->inputs &&
                   rest.input_size() <= added->inputs + added->optionalInputs &&
                   std::count(rest.input().begin(), rest.input().begin() + added->inputs, "") == 0;
      return suits ? Error::success()
                   : makeError("its inputs or attributes are not those of opset {0}", opset);
    }
  }
  try {
    const OpSchema *schema = findSchema(node, opset);
    if (!schema)
      return makeError("opset {0} has no such operator", opset);
    if (schema->domain().empty() && opset < firstOpset && schema != findSchema(node, firstOpset))
      return makeError("its form before opset {0} is not supported; ONNX's version converter can "
                       "update the model",
                       firstOpset);
    schema->Verify(added == std::end(additions) ? node : rest);
    return Error::success();
  } catch (const std::exception &error) {
    return describe(error);
  }
}

std::vector<std::pair<std::string, std::string>> listStandardOperators() {
  std::vector<std::pair<std::string, std::string>> names;
  for (const OpSchema &schema : OpSchemaRegistry::get_all_schemas())
    names.emplace_back(schema.domain(), schema.Name());
  return names;
}

bool hasStandardBody(StringRef domain, StringRef name) {
  const OpSchema *schema = OpSchemaRegistry::Schema(name.str(), domainOf(domain).str());
  return schema && (schema->HasFunction() || schema->HasContextDependentFunction());
}

Expected<FunctionProto> getStandardBody(const NodeProto &node, const Opsets &opsets,
                                        ArrayRef<Type> inputs) {
  std::vector<TypeProto> types(inputs.size());
  for (auto [type, input] : llvm::zip(types, inputs)) {
    if (!input)
      continue;
    type.mutable_tensor_type()->set_elem_type(fromDType(dtypeOf(input)));
    auto *shape = type.mutable_tensor_type()->mutable_shape();
    for (int64_t size : cast<ShapedType>(input).getShape())
      if (auto *axis = shape->add_dim(); !ShapedType::isDynamic(size))
        axis->set_dim_value(size);
  }
  try {
    // A body is written for an opset of its own, which it imports.
    const OpSchema &schema = *findSchema(node, opsets.lookup(domainOf(node.domain())));
    FunctionProto body;
    if (schema.HasFunction())
      body = *schema.GetFunction(schema.function_opset_versions().back());
    else if (!schema.HasContextDependentFunction() ||
             !schema.BuildContextDependentFunction(
                 ::onnx::FunctionBodyBuildContextImpl(node, types), body,
                 schema.context_dependent_function_opset_versions().back()))
      return makeError("the standard does not define it for these inputs and attributes");
    for (const auto &[name, attribute] : schema.attributes())
      if (attribute.default_value.has_type())
        (*body.add_attribute_proto() = attribute.default_value).set_name(name);
    return body;
  } catch (const std::exception &error) {
    return describe(error);
  }
}

Repeated<NodeProto> instantiate(const FunctionProto &function, const NodeProto &call) {
  llvm::StringMap<const AttributeProto *> given;
  for (const auto *attributes : {&function.attribute_proto(), &call.attribute()})
    for (const AttributeProto &attribute : *attributes)
      given[attribute.name()] = &attribute;
  Repeated<NodeProto> nodes = function.node();
  substitute(nodes, given);
  return nodes;
}

} // namespace ingot::onnx
