#include "runtime/core/Model.h"

#include "runtime/base/Cpu.h"
#include "runtime/base/Pool.h"
#include "runtime/base/Support.h"
#include "runtime/core/Program.h"

#include <cerrno>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace ingot;
using namespace ingot::runtime;

/// The folder of the shared library or executable that holds `program`.
static const char *findHome(const ingot_program *program, char (&path)[PATH_MAX]) {
  Dl_info info;
  link_map *object = nullptr;
  if (!dladdr1(program, &info, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP))
    object = nullptr;
  // The loader's origin is absolute, so it survives a change of working directory.
  if (object && object->l_name[0] != '\0')
    return dlinfo(object, RTLD_DI_ORIGIN, path) == 0 ? path : ".";
  if (!realpath("/proc/self/exe", path))
    return ".";
  *std::strrchr(path, '/') = '\0';
  return path;
}

static ingot_status checkWeights(const ingot_program &program, int file, const char *path) {
  abi::WeightsHeader header{};
  int64_t bytes = lseek(file, 0, SEEK_END);
  if (pread(file, &header, sizeof(header), 0) != sizeof(header) ||
      header.magic != abi::weightsMagic)
    return fail(INGOT_ERROR_WEIGHTS, "%s is truncated, or is not an Ingot weights file", path);
  if (header.version != abi::weightsVersion || header.fingerprint != program.fingerprint)
    return fail(INGOT_ERROR_WEIGHTS, "%s is from another compile than the library of %s", path,
                program.name);
  if (bytes != program.weightsBytes)
    return fail(INGOT_ERROR_WEIGHTS, "%s is %s: it has %" PRId64 " bytes, not %" PRId64, path,
                bytes < program.weightsBytes ? "truncated" : "too long", bytes,
                program.weightsBytes);
  return INGOT_OK;
}

static ingot_status checkVersion(const ingot_program &program) {
  if (program.abiVersion > abi::version)
    return fail(INGOT_ERROR_VERSION,
                "%s is from a newer Ingot than another model in this program; link it first",
                program.name);
  const abi::Extension *extension = extensionOf(program);
  for (int64_t i = 0; extension && i < extension->needs.count; ++i) {
    const char *need = extension->needs[i];
    if (std::ranges::none_of(abi::features,
                             [&](const char *known) { return std::strcmp(known, need) == 0; }))
      return fail(INGOT_ERROR_VERSION,
                  "%s uses %s, which the runtime of another model in this program lacks; link it "
                  "first",
                  program.name, need);
  }
  return INGOT_OK;
}

ingot_status ingot_model::mapWeights(const char *directory) {
  if (program->abiVersion >= 4 && program->embeddedWeights) {
    weights = const_cast<char *>(program->embeddedWeights);
    return INGOT_OK;
  }
  char path[2 * PATH_MAX];
  std::snprintf(path, sizeof(path), "%s/%s", directory, program->weightsFile);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0)
    return fail(INGOT_ERROR_WEIGHTS, "cannot open %s: %s", path, std::strerror(errno));
  ingot_status status = checkWeights(*program, file, path);
  if (status == INGOT_OK) {
    // Weights that are packed for other CPUs should stay on the disk.
    int flags = MAP_PRIVATE | (ingot_chosen_cpu(program) ? 0 : MAP_POPULATE);
    void *mapped = mmap(nullptr, program->weightsBytes, PROT_READ, flags, file, 0);
    isMapped = mapped != MAP_FAILED;
    if (isMapped)
      weights = static_cast<char *>(mapped);
    else
      status = fail(INGOT_ERROR_RESOURCE, "cannot map %s: %s", path, std::strerror(errno));
  }
  close(file);
  return status;
}

ingot_status ingot_model::initialize(const ingot_program *compiled,
                                     const ingot_load_options *given) {
  if (!compiled)
    return fail(INGOT_ERROR_ARGUMENT, "the program is null");
  if (ingot_status status = checkVersion(*compiled))
    return status;
  program = compiled;
  ingot_load_options options;
  if (ingot_status status = readOptions(given, options))
    return status;
  threads = options.threads;
  if (ingot_status status = resolveThreads(threads))
    return status;
  if (ingot_status status = checkCpuFeatures(*program))
    return status;

  char home[PATH_MAX];
  const char *directory = options.directory ? options.directory : findHome(program, home);
  if (ingot_status status = mapWeights(directory))
    return status;

  auto isParallel = [](const abi::Step &step) { return step.call || step.units > step.grain; };
  if (!options.pool && threads > 1 && std::ranges::any_of(stepsOf(*program), isParallel))
    if (ingot_status status = ingot_pool_create(threads, &ownPool))
      return status;
  pool = options.pool ? options.pool : ownPool;
  if (ingot_status status = program->gpu ? program->gpu->bridge->load(*this, &gpus) : INGOT_OK)
    return status;
  return program->bridge ? program->bridge->load(*this, directory, &library) : INGOT_OK;
}

ingot_model::~ingot_model() {
  if (library)
    program->bridge->unload(library);
  if (gpus)
    program->gpu->bridge->unload(gpus);
  ingot_pool_destroy(ownPool);
  if (isMapped)
    munmap(weights, program->weightsBytes);
}

ingot_status ingot_load(const ingot_program *program, const ingot_load_options *options,
                        ingot_model **model) {
  return create<ingot_model>(model, program, options);
}
INGOT_SHARE_PLAIN_NAME(ingot_load);

INGOT_SHARED void ingot_unload(ingot_model *model) { destroy(model); }

INGOT_SHARED const void *ingot_stored_value(const ingot_model *model,
                                            const ingot_tensor_info *tensor) {
  if (!model || !tensor || !(tensor->flags & INGOT_TENSOR_STORED))
    return nullptr;
  return model->weights + reinterpret_cast<const abi::Tensor *>(tensor)->storedOffset;
}
