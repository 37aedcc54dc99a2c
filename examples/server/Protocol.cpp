#include "Protocol.h"

#include <cmath>
#include <limits>
#include <utility>

namespace {

using Tensors = std::span<const ingot_tensor_info *const>;

/// Calls `visit` with a value of the tensor's element type and the protocol's name for that type.
template <typename Visitor>
auto withType(const ingot_tensor_info &info, Visitor visit) {
  switch (info.dtype) {
  case INGOT_F32:
    return visit(float(), "FP32");
  case INGOT_F64:
    return visit(double(), "FP64");
  case INGOT_BOOL:
    return visit(bool(), "BOOL");
  case INGOT_I8:
    return visit(int8_t(), "INT8");
  case INGOT_U8:
    return visit(uint8_t(), "UINT8");
  case INGOT_I16:
    return visit(int16_t(), "INT16");
  case INGOT_U16:
    return visit(uint16_t(), "UINT16");
  case INGOT_I32:
    return visit(int32_t(), "INT32");
  case INGOT_U32:
    return visit(uint32_t(), "UINT32");
  case INGOT_I64:
    return visit(int64_t(), "INT64");
  case INGOT_U64:
    return visit(uint64_t(), "UINT64");
  default:
    throw std::runtime_error(std::string("JSON has no half precision for '") + info.name + "'");
  }
}

const char *datatypeOf(const ingot_tensor_info &info) {
  return withType(info, [](auto, const char *name) { return name; });
}

std::string quoted(const ingot_tensor_info &info) { return std::string("'") + info.name + "'"; }

Json describe(const ingot_tensor_info &info, const ingot::Shape &shape) {
  return {{"name", info.name},
          {"datatype", datatypeOf(info)},
          {"shape", std::vector(shape.axes().begin(), shape.axes().end())}};
}

/// A size that is not the same in every run is -1.
Json describeAll(const ingot::Model &model, Tensors tensors,
                 decltype(ingot_input_range) findRange) {
  Json list = Json::array();
  for (size_t i = 0; i < tensors.size(); ++i) {
    const ingot_tensor_info &info = *tensors[i];
    if (info.flags & INGOT_TENSOR_STATE)
      throw std::runtime_error("requests cannot share the state " + quoted(info));
    ingot::Shape shape(std::span(info.shape, static_cast<size_t>(info.rank)));
    for (size_t variant = 0; variant < ingot_variant_count(model.program()); ++variant)
      for (size_t axis = 0; axis < shape.axes().size(); ++axis)
        if (ingot_range range; findRange(model.program(), variant, i, axis, &range) != INGOT_OK ||
                               range.least != info.shape[axis] || range.most != info.shape[axis])
          shape.sizes[axis] = -1;
    list.push_back(describe(info, shape));
  }
  return list;
}

template <typename T>
bool fits(const Json &value) {
  if constexpr (std::same_as<T, bool>)
    return value.is_boolean();
  else if constexpr (std::floating_point<T>)
    return value.is_number() && std::isfinite(static_cast<T>(value.get<double>()));
  else if (value.is_number_unsigned())
    return std::in_range<T>(value.get<uint64_t>());
  else
    return value.is_number_integer() && std::in_range<T>(value.get<int64_t>());
}

/// The protocol allows a flat list, or nested ones.
template <typename T>
void flatten(const Json &list, const ingot_tensor_info &info, std::vector<char> &bytes) {
  for (const Json &item : list) {
    if (item.is_array()) {
      flatten<T>(item, info, bytes);
      continue;
    }
    if (!fits<T>(item))
      throw Refusal(quoted(info) + " has a value that is not " + datatypeOf(info));
    T element = item.get<T>();
    const char *first = reinterpret_cast<const char *>(&element);
    bytes.insert(bytes.end(), first, first + sizeof(T));
  }
}

const Json &listIn(const Json &object, const char *key) {
  if (!object.contains(key) || !object[key].is_array())
    throw Refusal(std::string("a list '") + key + "' is missing");
  return object[key];
}

size_t findTensor(Tensors tensors, const Json &entry) {
  std::string known;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (entry.contains("name") && entry["name"] == tensors[i]->name)
      return i;
    known += " " + quoted(*tensors[i]);
  }
  throw Refusal("a tensor's 'name' is not one of" + known);
}

/// The result points into `bytes`.
ingot::Input readInput(const Json &entry, const ingot_tensor_info &info, std::vector<char> &bytes) {
  if (!entry.contains("datatype") || entry["datatype"] != datatypeOf(info))
    throw Refusal(quoted(info) + " must have the datatype " + datatypeOf(info));
  const Json &sizes = listIn(entry, "shape");
  if (!std::ranges::all_of(sizes, fits<uint32_t>))
    throw Refusal(quoted(info) + " has a shape that is not a list of sizes");
  size_t count = withType(info, [&]<typename T>(T, const char *) {
    flatten<T>(listIn(entry, "data"), info, bytes);
    return bytes.size() / sizeof(T);
  });
  return {{bytes.data(), count, static_cast<ingot_dtype>(info.dtype)},
          ingot::Shape(sizes.get<std::vector<int64_t>>())};
}

Json parse(std::string_view body) {
  auto limitDepth = [](int depth, Json::parse_event_t, const Json &) {
    return depth <= INGOT_MAX_RANK + 4 ? true : throw Refusal("the JSON is nested too deeply");
  };
  try {
    return Json::parse(body, limitDepth);
  } catch (const Json::exception &) {
    throw Refusal("the body is not JSON");
  }
}

/// All of them, unless the request names some.
std::vector<size_t> listWanted(const Json &request, Tensors outputs) {
  std::vector<size_t> wanted;
  if (request.contains("outputs"))
    for (const Json &entry : listIn(request, "outputs"))
      if (size_t i = findTensor(outputs, entry); std::ranges::count(wanted, i) == 0)
        wanted.push_back(i);
  for (size_t i = 0, count = wanted.empty() ? outputs.size() : 0; i < count; ++i)
    wanted.push_back(i);
  return wanted;
}

} // namespace

Json describeTensors(const ingot::Model &model) {
  return {{"inputs", describeAll(model, model.inputs(), ingot_input_range)},
          {"outputs", describeAll(model, model.outputs(), ingot_output_range)}};
}

Json infer(ingot::Context &context, std::string_view body, size_t mostBytes) {
  const Json request = parse(body);
  Tensors inputInfos = context.model().inputs(), outputInfos = context.model().outputs();
  std::vector<ingot::Input> inputs(inputInfos.size());
  std::vector<std::vector<char>> memory(inputs.size());
  for (const Json &entry : listIn(request, "inputs")) {
    size_t i = findTensor(inputInfos, entry);
    if (inputs[i].dtype)
      throw Refusal(quoted(*inputInfos[i]) + " is given twice");
    inputs[i] = readInput(entry, *inputInfos[i], memory[i]);
  }
  if (request.contains("id") && !request["id"].is_string())
    throw Refusal("'id' must be a string");
  std::vector<size_t> wanted = listWanted(request, outputInfos);

  std::span<const ingot_shape> shapes = context.outputShapes(inputs);
  std::vector<ingot::Output> outputs;
  for (size_t i = 0, total = 0; i < shapes.size(); ++i) {
    size_t count = ingot::Shape(shapes[i]).count();
    size_t bytes = count * withType(*outputInfos[i],
                                    [](auto element, const char *) { return sizeof element; });
    if ((total += bytes) > mostBytes)
      throw Refusal("the outputs would be too large", 413);
    outputs.emplace_back(memory.emplace_back(bytes).data(), count,
                         static_cast<ingot_dtype>(outputInfos[i]->dtype));
  }
  context.run(inputs, outputs);

  Json response{{"outputs", Json::array()}};
  if (request.contains("id"))
    response["id"] = request["id"];
  for (size_t i : wanted) {
    ingot::Shape shape = context.latestShape(i);
    Json &entry = response["outputs"].emplace_back(describe(*outputInfos[i], shape));
    entry["data"] = withType(*outputInfos[i], [&]<typename T>(T, const char *) {
      const T *first = static_cast<const T *>(outputs[i].data);
      return Json(Json::array_t(first, first + shape.count()));
    });
  }
  return response;
}
