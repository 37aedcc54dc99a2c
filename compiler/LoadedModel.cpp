#include "compiler/LoadedModel.h"

#include "compiler/Files.h"
#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Manifest.h"

#include <cstring>
#include <dlfcn.h>

namespace ingot {

static Tensor makeZeros(const ingot_tensor_info &info, const ingot_shape &shape) {
  return {static_cast<DType>(info.dtype), ArrayRef(shape.sizes, shape.rank)};
}

Expected<std::unique_ptr<LoadedModel>> LoadedModel::load(StringRef directory, int threads) {
  std::unique_ptr<LoadedModel> loaded(new LoadedModel);
  if (Error error = loaded->open(directory, threads))
    return error;
  return loaded;
}

Error LoadedModel::check(ingot_status status) const {
  return status == INGOT_OK ? Error::success() : makeError("{0}", api.ingot_last_error());
}

Error LoadedModel::open(StringRef directory, int threads) {
  Expected<Json> manifest = readManifest(directory);
  if (!manifest)
    return manifest.takeError();
  std::string name = (*manifest)["name"], path = joinPath(directory, sharedLibraryName(name));
  library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return makeError("cannot load {0}", dlerror());
#define INGOT_RESOLVE(function)                                                                    \
  api.function = reinterpret_cast<decltype(api.function)>(dlsym(library, #function));              \
  if (!api.function)                                                                               \
    return makeError("{0} has no {1}", path, #function);
  INGOT_RUNTIME_FUNCTIONS(INGOT_RESOLVE)
#undef INGOT_RESOLVE
  void *entry = dlsym(library, (name + "_program").c_str());
  if (!entry)
    return makeError("{0} has no {1}_program", path, name);
  program = reinterpret_cast<const ingot_program *(*)()>(entry)();

  ingot_load_options loadOptions{.size = sizeof(loadOptions), .threads = threads};
  if (Error error = check(api.ingot_load(program, &loadOptions, &model)))
    return error;
  arena = Tensor(DType::U8, static_cast<int64_t>(api.ingot_arena_bytes(program)));
  ingot_context_options contextOptions{sizeof(contextOptions), arena.data(),
                                       api.ingot_arena_bytes(program)};
  if (Error error = check(api.ingot_context_create(model, &contextOptions, &context)))
    return error;

  for (; const ingot_tensor_info *info = api.ingot_input(program, inputCount); ++inputCount)
    slots.push_back({info, true});
  for (size_t i = 0; const ingot_tensor_info *info = api.ingot_output(program, i); ++i)
    slots.push_back({info, false});
  shapes.resize(slots.size());
  return Error::success();
}

LoadedModel::~LoadedModel() {
  if (model) {
    api.ingot_context_destroy(context);
    api.ingot_unload(model);
  }
  if (library)
    dlclose(library);
}

Expected<NamedTensors> LoadedModel::requiredInputs(size_t variant) const {
  std::vector<ingot_shape> all(slots.size());
  if (Error error =
          check(api.ingot_variant_shapes(program, variant, all.data(), all.data() + inputCount)))
    return error;
  NamedTensors required;
  for (auto [slot, shape] : llvm::zip(slots, all))
    if (slot.isRead() && !(slot.info->flags & INGOT_TENSOR_STORED))
      required[slot.info->name] = makeZeros(*slot.info, shape);
  return required;
}

Error LoadedModel::allocateFor(const NamedTensors &given) {
  for (size_t i = 0; i < inputCount; ++i) {
    shapes[i].rank = -1;
    if (const auto *found = given.find(slots[i].info->name); found != given.end())
      shapes[i].rank = llvm::copy(found->second.shape(), shapes[i].sizes) - shapes[i].sizes;
  }
  if (Error error =
          check(api.ingot_resolve_shapes(program, shapes.data(), shapes.data() + inputCount)))
    return error;
  pointers.clear();
  for (auto [slot, shape] : llvm::zip(slots, shapes)) {
    slot.tensor = makeZeros(*slot.info, shape);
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
    const void *data = api.ingot_stored_value(model, slot.info);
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
    if (!data)
      return makeError("{0}: there is no array '{1}'; the model needs it as {2}", source, name,
                       expected);
    std::memcpy(slot.tensor.data(), data, slot.tensor.byteSize());
  }
  return Error::success();
}

void LoadedModel::poison(uint8_t byte) {
  std::memset(arena.data(), byte, arena.byteSize());
  for (const Slot &slot : slots)
    if (!slot.isRead())
      std::memset(slot.tensor.data(), byte, slot.tensor.byteSize());
}

Error LoadedModel::run(ingot_run_options options) {
  options.size = sizeof(options);
  options.shapes = shapes.data();
  return check(api.ingot_run(context, pointers.data(), pointers.data() + inputCount, &options));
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
