#include "compiler/host/LoadedLibrary.h"

#include "compiler/artifact/Artifact.h"
#include "compiler/artifact/Manifest.h"
#include "compiler/io/Files.h"

#include <dlfcn.h>

namespace ingot {

Error LoadedLibrary::check(ingot_status status) const {
  return status == INGOT_OK ? Error::success() : makeError("{0}", ingot_last_error());
}

Error LoadedLibrary::open(StringRef directory, int threads, ingot_ranks *ranks) {
  if (Error error = readManifest(directory).moveInto(manifest))
    return error;
  if (const Json &target = member(manifest, "target");
      target.is_string() && target != cpu::Target().system())
    return makeError("this machine cannot run code for {0}", target.get<std::string>());
  std::string name = manifest["name"], path = joinPath(directory, sharedLibraryName(name));
  handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return makeError("cannot load {0}", dlerror());
#define INGOT_RESOLVE(function)                                                                    \
  (function) = reinterpret_cast<decltype(function)>(dlsym(handle, #function));
#define INGOT_REQUIRE(function)                                                                    \
  INGOT_RESOLVE(function)                                                                          \
  if (!(function))                                                                                 \
    return makeError("{0} has no {1}", path, #function);
  INGOT_RUNTIME_FUNCTIONS(INGOT_REQUIRE)
  INGOT_NEWER_FUNCTIONS(INGOT_RESOLVE)
#undef INGOT_REQUIRE
#undef INGOT_RESOLVE
  void *entry = dlsym(handle, (name + "_program").c_str());
  if (!entry)
    return makeError("{0} has no {1}_program", path, name);
  program = reinterpret_cast<const ingot_program *(*)()>(entry)();
  if (const char *chosen = ingot_chosen_cpu ? ingot_chosen_cpu(program) : nullptr)
    for (const Json &cpu : listCpus(manifest))
      if (cpu["cpu"] == chosen)
        manifest = cpu;
  while (const ingot_tensor_info *info = ingot_input(program, inputs.size()))
    inputs.push_back(info);
  while (const ingot_tensor_info *info = ingot_output(program, outputs.size()))
    outputs.push_back(info);

  ingot_load_options loadOptions{.size = sizeof(loadOptions), .threads = threads};
  if (Error error = check(ingot_load(program, &loadOptions, &model)))
    return error;
  arena = Tensor(DType::U8, static_cast<int64_t>(ingot_arena_bytes(program)));
  ingot_context_options contextOptions{.size = sizeof(contextOptions),
                                       .arena = arena.data(),
                                       .arena_bytes = ingot_arena_bytes(program),
                                       .ranks = ranks};
  return check(ingot_context_create(model, &contextOptions, &context));
}

void *LoadedLibrary::findSymbol(StringRef name) const { return dlsym(handle, name.str().c_str()); }

LoadedLibrary::~LoadedLibrary() {
  if (model) {
    ingot_context_destroy(context);
    ingot_unload(model);
  }
  if (handle)
    dlclose(handle);
}

} // namespace ingot
