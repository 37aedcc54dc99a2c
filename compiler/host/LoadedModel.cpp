#include "compiler/host/LoadedModel.h"

#include "compiler/artifact/Manifest.h"

namespace ingot {

static Expected<Tensor> convertInput(StringRef name, const Tensor &value, DType dtype) {
  Tensor converted = value.converted(dtype);
  if (!isFloat(dtype) && dtype != value.dtype() && converted.reals() != value.reals())
    return makeError("'{0}' has values that {1} cannot hold", name, nameOf(dtype));
  return converted;
}

Expected<std::unique_ptr<LoadedModel>> LoadedModel::load(StringRef directory, int threads) {
  std::unique_ptr<LoadedModel> loaded(new LoadedModel);
  if (Error error = loaded->api.open(directory, threads))
    return error;
  for (const ingot_tensor_info *info : loaded->api.inputs)
    loaded->slots.push_back({info, true});
  for (auto [info, described] : llvm::zip(loaded->api.outputs, loaded->api.manifest["outputs"])) {
    const Json &updated = member(described, "updates");
    StringRef name = info->name;
    name.consume_front("state.");
    loaded->slots.push_back(
        {info, false, updated.is_string() ? updated.get<std::string>() : name.str()});
  }
  if (loaded->slots.size() != loaded->api.inputs.size() + loaded->api.outputs.size())
    return makeError("the manifest in {0} is damaged", directory);
  loaded->inputCount = loaded->api.inputs.size();
  auto isCache = [](const Slot &slot) { return slot.info->flags & INGOT_TENSOR_CACHE; };
  if (llvm::any_of(loaded->slots, isCache))
    if (Error error = loaded->state.emplace(loaded->api).create())
      return error;
  return loaded;
}

bool LoadedModel::hasRanges() const {
  return ingot::hasRanges(manifest()) ||
         llvm::any_of(manifest()["other_variants"], ingot::hasRanges);
}

bool LoadedModel::reads(StringRef name) const {
  return llvm::any_of(slots, [&](const Slot &slot) {
    return slot.isRead() && (name == slot.info->name || (!slot.isInput && name == slot.input));
  });
}

NamedTensors LoadedModel::makeRequired(ArrayRef<ingot_shape> all) const {
  NamedTensors required;
  for (auto [slot, shape] : llvm::zip(slots, all))
    if (slot.isRead() && !(slot.info->flags & (INGOT_TENSOR_STORED | INGOT_TENSOR_OPTIMIZER)))
      required[slot.isKept() ? slot.input : slot.info->name] =
          LoadedLibrary::makeZeros(*slot.info, shape);
  return required;
}

Expected<NamedTensors> LoadedModel::requiredInputs(size_t variant) const {
  std::vector<ingot_shape> all(slots.size());
  if (Error error = api.check(
          api.ingot_variant_shapes(api.program, variant, all.data(), all.data() + inputCount)))
    return error;
  return makeRequired(all);
}

Expected<NamedTensors> LoadedModel::requiredInputs(const std::map<std::string, Shape> &given) {
  NamedTensors kept;
  for (const Slot &slot : slots)
    if (slot.isKept() && given.contains(slot.input))
      kept[slot.input] = Tensor(static_cast<DType>(slot.info->dtype), given.at(slot.input));
  if (Error error = startState(kept))
    return error;
  Expected<std::vector<ingot_shape>> all = resolve(given);
  if (!all)
    return all.takeError();
  NamedTensors required = makeRequired(*all);
  for (const auto &[name, tensor] : kept)
    required[name] = tensor;
  return required;
}

Error LoadedModel::startState(const NamedTensors &given) {
  std::map<size_t, Tensor> values;
  for (auto [output, slot] : llvm::enumerate(llvm::drop_begin(slots, inputCount)))
    if (const Tensor *value = slot.isKept() ? findArray(&given, slot.input) : nullptr)
      if (Error error = convertInput(slot.input, *value, static_cast<DType>(slot.info->dtype))
                            .moveInto(values[output]))
        return error;
  return state ? state->startFrom(std::move(values)) : Error::success();
}

Expected<std::vector<ingot_shape>>
LoadedModel::resolve(const std::map<std::string, Shape> &given) const {
  std::vector<ingot_shape> all(slots.size(), {.rank = -1});
  for (size_t i = 0; i < inputCount; ++i)
    if (auto found = given.find(slots[i].info->name); found != given.end())
      all[i].rank = llvm::copy(found->second, all[i].sizes) - all[i].sizes;
  ingot_shape *inputs = all.data(), *outputs = inputs + inputCount;
  if (Error error =
          api.check(state ? api.ingot_resolve_shapes_with_state(state->handle, inputs, outputs)
                          : api.ingot_resolve_shapes(api.program, inputs, outputs)))
    return error;
  return all;
}

Error LoadedModel::allocateFor(const NamedTensors &given) {
  if (Error error = startState(given))
    return error;
  std::map<std::string, Shape> givenShapes;
  for (const auto &[name, tensor] : given)
    givenShapes[name] = Shape(tensor.shape());
  if (Error error = resolve(givenShapes).moveInto(shapes))
    return error;
  pointers.clear();
  for (auto [slot, shape] : llvm::zip(slots, shapes)) {
    slot.tensor = LoadedLibrary::makeZeros(*slot.info, shape);
    pointers.push_back(slot.tensor.data());
  }
  return Error::success();
}

Error LoadedModel::bind(const NamedTensors &given, StringRef source) {
  if (Error error = allocateFor(given))
    return makeError("{0}: {1}", source, llvm::toString(std::move(error)));
  for (Slot &slot : slots) {
    if (!slot.isRead() || (state && slot.isKept()) ||
        (slot.tensor.size() == 0 && !given.contains(slot.info->name)))
      continue;
    StringRef name = slot.info->name;
    if (slot.isKept() || (!slot.isInput && !given.contains(name.str())))
      name = slot.input;
    const void *data = api.ingot_stored_value(api.model, slot.info);
    Tensor value;
    std::string expected =
        (nameOf(slot.tensor.dtype()) + " " + formatShape(slot.tensor.shape())).str();
    if (const auto *found = given.find(name.str()); found != given.end()) {
      value = found->second;
      if (value.shape() != slot.tensor.shape() ||
          (isFloat(value.dtype()) && !isFloat(slot.tensor.dtype())))
        return makeError("{0}: '{1}' is {2} {3}, but the model needs {4}", source, name,
                         nameOf(value.dtype()), formatShape(value.shape()), expected);
      if (Error error = convertInput(name, value, slot.tensor.dtype()).moveInto(value))
        return makeError("{0}: {1}", source, llvm::toString(std::move(error)));
      data = value.data();
    }
    if (!data && (slot.info->flags & INGOT_TENSOR_OPTIMIZER || slot.isKept()))
      continue;
    if (!data)
      return makeError("{0}: there is no array '{1}'; the model needs it as {2}", source, name,
                       expected);
    std::memcpy(slot.tensor.data(), data, slot.tensor.byteSize());
  }
  return Error::success();
}

void LoadedModel::poison(uint8_t byte) {
  // An arena for the bounds of ranges may be far larger than any run that is checked.
  constexpr size_t mostForRanges = size_t{256} << 20;
  size_t bytes = api.arena.byteSize();
  std::memset(api.arena.data(), byte,
              hasRanges() || !member(manifest(), "measured_dimensions").empty()
                  ? std::min(bytes, mostForRanges)
                  : bytes);
  for (const Slot &slot : slots)
    if (!slot.isRead())
      std::memset(slot.tensor.data(), byte,
                  slot.info->flags & INGOT_TENSOR_MEASURED
                      ? std::min<size_t>(slot.tensor.byteSize(), mostForRanges)
                      : slot.tensor.byteSize());
  if (state)
    state->poison(byte);
}

Error LoadedModel::run(ingot_run_options options) {
  options.size = sizeof(options);
  options.shapes = shapes.data();
  void **inputs = pointers.data(), **outputs = inputs + inputCount;
  if (!state)
    return api.check(api.ingot_run(api.context, inputs, outputs, &options));
  if (Error error = options.pass == INGOT_PASS_BACKWARD ? Error::success() : state->rewind())
    return error;
  return api.check(api.ingot_run_with_state(api.context, state->handle, inputs, outputs, &options));
}

NamedTensors LoadedModel::results() const {
  for (auto [output, slot] : llvm::enumerate(llvm::drop_begin(slots, inputCount)))
    if (state && slot.isKept())
      llvm::cantFail(api.check(api.ingot_state_read(state->handle, output, slot.tensor.data())));
  NamedTensors results;
  for (bool statistics : {false, true})
    for (auto [output, slot] : llvm::enumerate(llvm::drop_begin(slots, inputCount)))
      if ((slot.isRead() && !(slot.info->flags & INGOT_TENSOR_BACKWARD)) == statistics)
        results[slot.info->name] =
            slot.info->flags & INGOT_TENSOR_MEASURED ? takeWrittenPart(output) : slot.tensor;
  return results;
}

Tensor LoadedModel::takeWrittenPart(size_t output) const {
  const Slot &slot = slots[inputCount + output];
  ingot_shape shape;
  llvm::cantFail(api.check(api.ingot_output_shape(api.context, output, &shape)));
  Tensor part = LoadedLibrary::makeZeros(*slot.info, shape);
  std::memcpy(part.data(), slot.tensor.data(), part.byteSize());
  return part;
}

} // namespace ingot
