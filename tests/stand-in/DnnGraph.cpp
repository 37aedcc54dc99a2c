// A stand-in for cuDNN's graph API, with graphs of one convolution. Its heuristics propose each
// kind of engine that a caller must pass over before they come to a plain one.

#include "tests/stand-in/Dnn.h"

#include <algorithm>
#include <map>

using namespace standin;

namespace {

using Name = cudnnBackendAttributeName_t;
using Kind = cudnnBackendDescriptorType_t;
using Schema = std::map<Name, cudnnBackendAttributeType_t>;

constexpr auto whole = CUDNN_TYPE_INT64, nested = CUDNN_TYPE_BACKEND_DESCRIPTOR;

/// An operation's attributes: the image, the filter, the features, the window, alpha and beta.
struct Direction {
  size_t result;
  std::array<Name, 6> names;
};

#define NAMES(prefix, x, w, y)                                                                     \
  {prefix##x, prefix##w, prefix##y, prefix##CONV_DESC, prefix##ALPHA, prefix##BETA}

const Direction *findDirection(Kind kind) {
  static const std::map<Kind, Direction> all{
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
       {2, NAMES(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y)}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
       {0, NAMES(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY)}},
      {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
       {1, NAMES(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY)}}};
  return all.contains(kind) ? &all.at(kind) : nullptr;
}

/// The attributes that may be set, all of which must be.
Schema schemaOf(Kind kind) {
  if (const Direction *direction = findDirection(kind)) {
    Schema schema;
    for (Name name : direction->names)
      schema.emplace(name, schema.size() < 4 ? nested : CUDNN_TYPE_FLOAT);
    return schema;
  }
  switch (kind) {
  case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    return {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_TENSOR_DIMENSIONS, whole},
            {CUDNN_ATTR_TENSOR_STRIDES, whole},
            {CUDNN_ATTR_TENSOR_UNIQUE_ID, whole},
            {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, whole}};
  case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    return {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
            {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, whole},
            {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, whole},
            {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, whole},
            {CUDNN_ATTR_CONVOLUTION_DILATIONS, whole},
            {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, whole}};
  case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    return {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE},
            {CUDNN_ATTR_OPERATIONGRAPH_OPS, nested}};
  case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
    return {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, nested},
            {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE}};
  case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
    return {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE},
            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, nested}};
  case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
    return {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, whole},
            {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR},
            {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR}};
  default:
    return {};
  }
}

/// In the order in which they are proposed. `Fallback` is proposed only in that mode.
enum class Engine : uint8_t {
  Atomic,
  Fourier,
  Narrowing,
  Greedy,
  Unbuildable,
  TensorCores,
  Fallback
};

std::vector<cudnnBackendNumericalNote_t> notesOf(Engine engine) {
  switch (engine) {
  case Engine::Atomic:
    return {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
  case Engine::Fourier:
    return {CUDNN_NUMERICAL_NOTE_FFT};
  case Engine::Narrowing:
    return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS};
  case Engine::TensorCores:
    return {CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
  default:
    return {};
  }
}

struct Descriptor {
  int64_t get(Name name) const { return values.at(name).at(0); }
  cudnnHandle_t handle(Name name) const { return reinterpret_cast<cudnnHandle_t>(get(name)); }
  const Descriptor &part(Name name) const { return *parts.at(name); }

  /// The fallback copies each tensor into another layout.
  int64_t workspaceBytes() const {
    int64_t copies = 0;
    for (const Convolution::Tensor &tensor : convolution.tensors)
      copies += tensor.extent() * bytesOf(findNumber(tensor.type).value_or(Number::F32));
    return engine == Engine::Greedy ? int64_t{1} << 40 : (engine == Engine::Fallback ? copies : 0);
  }

  Kind kind;
  bool isFinal = false;
  std::map<Name, Integers> values;
  std::map<Name, std::shared_ptr<const Descriptor>> parts;
  /// From an operation on, and from a configuration on.
  Convolution convolution;
  Engine engine = Engine::Atomic;
};

Descriptor &open(cudnnBackendDescriptor_t handle) { return *static_cast<Descriptor *>(handle); }

Rules checkTensor(const Descriptor &tensor) {
  const Integers &sizes = tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS);
  const Integers &strides = tensor.values.at(CUDNN_ATTR_TENSOR_STRIDES);
  std::optional<Number> type = findNumber(tensor.get(CUDNN_ATTR_TENSOR_DATA_TYPE));
  int64_t alignment = tensor.get(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  return Rules()
      .need(type && alignment > 0 && alignment % bytesOf(*type) == 0,
            "a tensor has another type, or is less aligned than that needs")
      .need(sizes.size() == strides.size() && std::ranges::min(sizes) > 0 &&
                std::ranges::min(strides) > 0,
            "a tensor needs a positive size and stride for each axis");
}

Rules checkWindow(const Descriptor &window) {
  Rules rules;
  for (Name name : {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
                    CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES})
    rules.need(std::ssize(window.values.at(name)) ==
                   window.get(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS),
               "a list of a convolution has the wrong length");
  return rules.need(window.get(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT &&
                        window.get(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION,
                    "only cross-correlations that sum in float32 work here");
}

Rules readOperation(Descriptor &operation, const Direction &direction) {
  const std::map<Name, Integers> &window = operation.part(direction.names[3]).values;
  operation.convolution = {{},
                           direction.result,
                           window.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES),
                           window.at(CUDNN_ATTR_CONVOLUTION_DILATIONS),
                           window.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS),
                           window.at(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS)};
  for (size_t i = 0; i < 3; ++i) {
    const Descriptor &tensor = operation.part(direction.names[i]);
    operation.convolution.tensors[i] = {
        tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS), tensor.values.at(CUDNN_ATTR_TENSOR_STRIDES),
        tensor.get(CUDNN_ATTR_TENSOR_DATA_TYPE), tensor.get(CUDNN_ATTR_TENSOR_UNIQUE_ID),
        tensor.get(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)};
  }
  return operation.convolution.check().need(operation.get(direction.names[4]) ==
                                                    std::bit_cast<int32_t>(1.F) &&
                                                operation.get(direction.names[5]) == 0,
                                            "only an alpha of 1 and a beta of 0 work here");
}

cudnnStatus_t finalize(Descriptor &own) {
  if (const Direction *direction = findDirection(own.kind))
    return judge(readOperation(own, *direction));
  if (own.kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR)
    return judge(checkTensor(own));
  if (own.kind == CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
    return judge(checkWindow(own));
  for (const auto &[name, part] : own.parts) {
    own.convolution = part->convolution;
    own.engine = part->engine;
  }
  if (own.kind != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
    return dnnOk;
  CUcontext owner = own.handle(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)->context;
  return callLibrary("cudnnBackendFinalize", owner, dnnRefused, [&](CUcontext context) {
    auto isMisaligned = [](const Convolution::Tensor &tensor) { return tensor.alignment < 16; };
    if (own.engine == Engine::Unbuildable ||
        (own.engine == Engine::TensorCores &&
         std::ranges::any_of(own.convolution.tensors, isMisaligned)))
      return CUDNN_STATUS_NOT_SUPPORTED;
    return judge(Rules().need(!isCapturing(context), "a plan is built during a capture"));
  });
}

std::vector<Engine> propose(const Descriptor &heuristic) {
  bool fallsBack = heuristic.get(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_FALLBACK;
  std::vector<Engine> engines;
  for (int i = 0; i < std::stoi(setting("ENGINES", "7")); ++i)
    if (auto engine = static_cast<Engine>(i); (engine == Engine::Fallback) == fallsBack)
      engines.push_back(engine);
  return engines;
}

/// Makes each of the descriptors at `targets`, which are of `kind`, one of `engines`.
Rules fill(const Descriptor &source, const std::vector<Engine> &engines, Kind kind, int64_t most,
           void *targets) {
  Rules rules;
  for (int64_t i = 0; i < std::min(most, std::ssize(engines)); ++i) {
    Descriptor &target = open(static_cast<cudnnBackendDescriptor_t *>(targets)[i]);
    rules.need(target.kind == kind, "a result needs a descriptor of its own type");
    target = {kind, true, {}, {}, source.convolution, engines[i]};
  }
  return rules;
}

} // namespace

cudnnStatus_t cudnnBackendCreateDescriptor(Kind kind, cudnnBackendDescriptor_t *descriptor) {
  *descriptor = new Descriptor{kind};
  return dnnOk;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete &open(descriptor);
  return dnnOk;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, Name name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *elements) {
  Descriptor &own = open(descriptor);
  Schema schema = schemaOf(own.kind);
  if (judge(Rules()
                .need(!own.isFinal, "a descriptor is changed after it was finalised")
                .need(schema.contains(name) && schema[name] == type && count > 0,
                      "a descriptor has no such attribute of that type")))
    return dnnRefused;
  bool isWide =
      type == whole || type == nested || type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_VOID_PTR;
  Integers &values = own.values[name] = Integers(count);
  if (isWide)
    std::memcpy(values.data(), elements, count * sizeof(int64_t));
  else
    std::copy_n(static_cast<const int32_t *>(elements), count, values.begin());
  if (type != nested)
    return dnnOk;
  own.parts[name] = std::make_shared<Descriptor>(open(reinterpret_cast<void *>(values[0])));
  return judge(Rules().need(count == 1 && own.part(name).isFinal, "a part is not finalised"));
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  Descriptor &own = open(descriptor);
  cudnnStatus_t status = judge(Rules().need(
      !own.values.empty() && own.values.size() == schemaOf(own.kind).size() && !own.isFinal,
      "a descriptor lacks an attribute, or is finalised twice"));
  status = status ? status : finalize(own);
  own.isFinal = status == dnnOk;
  return status;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, Name name,
                                       cudnnBackendAttributeType_t type, int64_t most,
                                       int64_t *count, void *elements) {
  const Descriptor &own = open(descriptor);
  auto asks = [&](Kind kind, Name wanted, cudnnBackendAttributeType_t as) {
    return own.isFinal && own.kind == kind && name == wanted && type == as;
  };
  *count = 1;
  if (asks(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS, nested)) {
    *count = std::ssize(propose(own));
    return judge(fill(own, propose(own), CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, most, elements));
  }
  if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE, nested))
    return judge(fill(own, {own.engine}, CUDNN_BACKEND_ENGINE_DESCRIPTOR, most, elements));
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
           CUDNN_TYPE_NUMERICAL_NOTE)) {
    std::vector<cudnnBackendNumericalNote_t> notes = notesOf(own.engine);
    *count = std::ssize(notes);
    std::copy_n(notes.begin(), std::min(most, *count),
                static_cast<cudnnBackendNumericalNote_t *>(elements));
    return dnnOk;
  }
  bool isKnown = most > 0 && asks(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                                  CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, whole);
  if (isKnown)
    *static_cast<int64_t *>(elements) = own.workspaceBytes();
  return judge(Rules().need(isKnown, "a descriptor is not finalised, or has no such attribute"));
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  return callLibrary(__func__, handle->context, dnnRefused, [&](CUcontext context) {
    const Descriptor &plan = open(executionPlan), &pack = open(variantPack);
    if (judge(Rules().need(plan.isFinal && plan.kind == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
                               pack.isFinal && pack.kind == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                           "a run needs a finalised plan and variant pack")))
      return dnnRefused;
    const Convolution &convolution = plan.convolution;
    const Integers &ids = pack.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
    auto *workspace = reinterpret_cast<void *>(pack.get(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
    Numbers room{workspace, Number::I8, plan.workspaceBytes()};
    std::array<Numbers, 3> memory{};
    Rules rules;
    for (size_t i = 0; i < memory.size(); ++i) {
      const Convolution::Tensor &tensor = convolution.tensors[i];
      int64_t address = pack.values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS)
                            .at(std::ranges::find(ids, tensor.id) - ids.begin());
      Number type = findNumber(tensor.type).value_or(Number::F32);
      bool rounds = type == Number::F32 && plan.engine == Engine::TensorCores;
      memory[i] = {reinterpret_cast<void *>(address), rounds ? Number::Tf32 : type,
                   tensor.extent()};
      rules
          .need(memory[i].liesOn(context, tensor.alignment),
                "a tensor is not in the device's memory, or is less aligned than was promised")
          .need(!memory[i].overlaps(room), "a tensor overlaps the workspace");
    }
    for (size_t i = 0; i < memory.size(); ++i)
      rules.need(i == convolution.result || !memory[i].overlaps(memory[convolution.result]),
                 "the result overlaps an operand");
    if (judge(
            rules.need(room.liesOn(context, 16), "the workspace is too small, or is misaligned")
                .need(plan.engine >= Engine::TensorCores, "this engine would change the numbers")))
      return dnnRefused;
    auto run = [=] {
      spoilWorkspace(workspace, room.count);
      convolution.compute(memory);
    };
    return enqueueOnMemory(context, handle->stream, run) == CUDA_SUCCESS ? dnnOk : dnnRefused;
  });
}
