#include "compiler/train/BatchRunner.h"

#include "ops/dialect/Signature.h"

namespace ingot {

static Tensor makeZeros(const ingot_tensor_info &info) {
  return {static_cast<DType>(info.dtype), ArrayRef(info.shape, info.rank)};
}

BatchRunner::~BatchRunner() {
  if (state)
    api.ingot_state_destroy(state);
}

Error BatchRunner::load(StringRef folder, int threads, ingot_ranks *ranks) {
  if (Error error = api.open(folder, threads, ranks))
    return error;
  for (const ingot_tensor_info *input : api.inputs) {
    inputs.push_back(makeZeros(*input));
    if (!(input->flags & INGOT_TENSOR_STORED) && !train::isSetting(input->name))
      if (Error error = data.convert(input->name, inputs.back().dtype()))
        return error;
  }
  outputs.resize(api.outputs.size());
  return api.check(api.ingot_state_create(api.model, &state));
}

void BatchRunner::setInput(StringRef name, const Tensor &value) {
  for (auto [info, input] : llvm::zip(api.inputs, inputs))
    if (info->name == name)
      input = value.converted(input.dtype());
}

void BatchRunner::setScalar(StringRef name, double value) {
  Tensor scalar(DType::F64, {});
  scalar.setReal(0, value);
  setInput(name, scalar);
}

Error BatchRunner::allocateFor(int64_t batch) {
  std::map<std::string, Sizes> given = data.shapesFor(batch);
  shapes.assign(inputs.size() + outputs.size(), {.rank = -1});
  for (auto [info, shape] : llvm::zip(api.inputs, shapes))
    if (auto found = given.find(info->name); found != given.end())
      shape.rank = llvm::copy(found->second.shape(), shape.sizes) - shape.sizes;
  if (Error error = api.check(
          api.ingot_resolve_shapes(api.program, shapes.data(), shapes.data() + inputs.size())))
    return error;
  for (auto [info, shape, input] : llvm::zip(api.inputs, shapes, inputs))
    if (data.contains(info->name))
      input = LoadedLibrary::makeZeros(*info, shape);
  for (auto [info, shape, output] :
       llvm::zip(api.outputs, llvm::drop_begin(shapes, inputs.size()), outputs))
    if (!(info->flags & INGOT_TENSOR_STATE))
      output = LoadedLibrary::makeZeros(*info, shape);
  batchSize = batch;
  return Error::success();
}

Error BatchRunner::run(ArrayRef<int64_t> samples, uint64_t seed) {
  if (Error error =
          batchSize == std::ssize(samples) ? Error::success() : allocateFor(std::ssize(samples)))
    return error;
  for (auto [info, input] : llvm::zip(api.inputs, inputs))
    if (data.contains(info->name))
      data.gather(info->name, samples, input.data());
  auto pointersTo = [](ArrayRef<Tensor> tensors) {
    return llvm::map_to_vector(tensors,
                               [](const Tensor &tensor) -> void * { return tensor.data(); });
  };
  ingot_run_options options{.size = sizeof(options), .seed = seed, .shapes = shapes.data()};
  return api.check(api.ingot_run_with_state(api.context, state, pointersTo(inputs).data(),
                                            pointersTo(outputs).data(), &options));
}

std::optional<double> BatchRunner::readScalar(StringRef name) const {
  // They come last, after any of the graph's own with the same name.
  for (auto [info, output] : llvm::reverse(llvm::zip(api.outputs, outputs)))
    if (info->name == name)
      return output.real(0);
  return std::nullopt;
}

Error BatchRunner::forEachState(function_ref<Error(size_t, const std::string &)> visit) const {
  for (auto [output, info] : llvm::enumerate(api.outputs))
    if (info->flags & INGOT_TENSOR_STATE)
      if (Error error = visit(output, StringRef(info->name).split('.').second.str()))
        return error;
  return Error::success();
}

Expected<NamedTensors> BatchRunner::readState() const {
  NamedTensors values;
  if (Error error = forEachState([&](size_t output, const std::string &name) {
        values[name] = makeZeros(*api.outputs[output]);
        return api.check(api.ingot_state_read(state, output, values[name].data()));
      }))
    return error;
  return values;
}

Error BatchRunner::writeState(const NamedTensors &values) {
  return forEachState([&](size_t output, const std::string &name) {
    const ingot_tensor_info &info = *api.outputs[output];
    const Tensor *value = findArray(&values, name);
    if (!value || value->dtype() != static_cast<DType>(info.dtype) ||
        value->shape() != ArrayRef(info.shape, info.rank))
      return makeError("it has no '{0}' of the type and shape that the step needs", name);
    return api.check(api.ingot_state_write(state, output, value->data()));
  });
}

} // namespace ingot
