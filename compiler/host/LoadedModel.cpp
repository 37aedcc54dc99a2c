#include "compiler/host/LoadedModel.h"

#include "compiler/artifact/Manifest.h"

namespace ingot {

Expected<std::unique_ptr<LoadedModel>> LoadedModel::load(StringRef directory, int threads) {
  std::unique_ptr<LoadedModel> loaded(new LoadedModel);
  if (Error error = loaded->api.open(directory, threads))
    return error;
  for (const ingot_tensor_info *info : loaded->api.inputs)
    loaded->slots.push_back({info, true});
  for (const ingot_tensor_info *info : loaded->api.outputs)
    loaded->slots.push_back({info, false});
  loaded->inputCount = loaded->api.inputs.size();
  return loaded;
}

bool LoadedModel::hasRanges() const {
  return ingot::hasRanges(manifest()) ||
         llvm::any_of(manifest()["other_variants"], ingot::hasRanges);
}

bool LoadedModel::reads(StringRef name) const {
  return llvm::any_of(slots, [&](const Slot &slot) {
    return slot.isRead() && (name == slot.info->name ||
                             (!slot.isInput && ("state." + name).str() == slot.info->name));
  });
}

NamedTensors LoadedModel::makeRequired(ArrayRef<ingot_shape> all) const {
  NamedTensors required;
  for (auto [slot, shape] : llvm::zip(slots, all))
    if (slot.isRead() && !(slot.info->flags & (INGOT_TENSOR_STORED | INGOT_TENSOR_OPTIMIZER)))
      required[slot.info->name] = LoadedLibrary::makeZeros(*slot.info, shape);
  return required;
}

Expected<NamedTensors> LoadedModel::requiredInputs(size_t variant) const {
  std::vector<ingot_shape> all(slots.size());
  if (Error error = api.check(
          api.ingot_variant_shapes(api.program, variant, all.data(), all.data() + inputCount)))
    return error;
  return makeRequired(all);
}

Expected<NamedTensors>
LoadedModel::requiredInputs(const std::map<std::string, Shape> &given) const {
  Expected<std::vector<ingot_shape>> all = resolve(given);
  if (!all)
    return all.takeError();
  return makeRequired(*all);
}

Expected<std::vector<ingot_shape>>
LoadedModel::resolve(const std::map<std::string, Shape> &given) const {
  std::vector<ingot_shape> all(slots.size(), {.rank = -1});
  for (size_t i = 0; i < inputCount; ++i)
    if (auto found = given.find(slots[i].info->name); found != given.end())
      all[i].rank = llvm::copy(found->second, all[i].sizes) - all[i].sizes;
  if (Error error =
          api.check(api.ingot_resolve_shapes(api.program, all.data(), all.data() + inputCount)))
    return error;
  return all;
}

Error LoadedModel::allocateFor(const NamedTensors &given) {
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
    if (!slot.isRead() || (slot.tensor.size() == 0 && !given.contains(slot.info->name)))
      continue;
    StringRef name = slot.info->name;
    if (!slot.isInput && !given.contains(name.str()))
      name.consume_front("state.");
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
      Tensor converted = value.converted(slot.tensor.dtype());
      if (!isFloat(converted.dtype()) && converted.dtype() != value.dtype() &&
          converted.reals() != value.reals())
        return makeError("{0}: '{1}' has values that {2} cannot hold", source, name,
                         nameOf(converted.dtype()));
      value = converted;
      data = value.data();
    }
    if (!data && slot.info->flags & INGOT_TENSOR_OPTIMIZER)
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
  std::memset(api.arena.data(), byte, hasRanges() ? std::min(bytes, mostForRanges) : bytes);
  for (const Slot &slot : slots)
    if (!slot.isRead())
      std::memset(slot.tensor.data(), byte, slot.tensor.byteSize());
}

Error LoadedModel::run(ingot_run_options options) {
  options.size = sizeof(options);
  options.shapes = shapes.data();
  return api.check(
      api.ingot_run(api.context, pointers.data(), pointers.data() + inputCount, &options));
}

NamedTensors LoadedModel::results() const {
  NamedTensors results;
  for (bool statistics : {false, true})
    for (const Slot &slot : llvm::drop_begin(slots, inputCount))
      if ((slot.isRead() && !(slot.info->flags & INGOT_TENSOR_BACKWARD)) == statistics)
        results[slot.info->name] = slot.tensor;
  return results;
}

} // namespace ingot
