// Kernels. An image is only checked; what runs is the source beside the library that holds it.

#include "tests/stand-in/StandIn.h"

#include "tests/stand-in/Builtins.h"

#include <cstring>
#include <dlfcn.h>
#include <elf.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <regex>
#include <sys/wait.h>
#include <unistd.h>

using namespace standin;
namespace fs = std::filesystem;

struct CUfunc_st {
  CUcontext context;
  unsigned mostThreads;
  StandInKernel entry{};
};

struct CUmod_st {
  CUcontext context;
  std::map<std::string, CUfunc_st> functions;
  void *library = nullptr;
};

namespace {

fs::path libraryOf(const void *address) {
  Dl_info info{};
  return dladdr(address, &info) ? info.dli_fname : "";
}

CUresult checkImage(const char *image) {
  int chip = std::stoi(setting("CHIP", "90"));
  if (std::memcmp(image, ELFMAG, SELFMAG) == 0) {
    Elf64_Ehdr header;
    std::memcpy(&header, image, sizeof(header));
    // Where the architecture is among the flags depends on the ABI's version.
    auto compiled =
        static_cast<int>(header.e_flags >> (header.e_ident[EI_ABIVERSION] > 7 ? 8 : 0) & 0xFF);
    bool fits = compiled / 10 == chip / 10 && compiled <= chip && setting("EXACT").empty();
    return fits || compiled == chip ? CUDA_SUCCESS : CUDA_ERROR_NO_BINARY_FOR_GPU;
  }
  std::cmatch target;
  if (!std::regex_search(image, target, std::regex(R"(\.target sm_(\d+))")) ||
      std::stoi(target[1]) > chip)
    return CUDA_ERROR_INVALID_PTX;
  return std::stoi(setting("VERSION", "12080")) < CUDA_VERSION ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION
                                                               : CUDA_SUCCESS;
}

bool succeeds(const std::vector<std::string> &command) {
  std::vector<char *> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string &word : command)
    arguments.push_back(const_cast<char *>(word.c_str()));
  arguments.push_back(nullptr);
  pid_t child = fork();
  if (child == 0)
    _exit(execv(arguments[0], arguments.data()));
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/// Null on failure. What would fault or go wrong on a GPU traps here.
void *compileForHost(const std::string &source) {
  std::string folder = fs::temp_directory_path() / "standin-cuda-XXXXXX";
  if (!mkdtemp(folder.data()))
    return nullptr;
  std::string input = folder + "/kernels.cpp", object = folder + "/kernels.o",
              output = folder + "/kernels.so";
  std::ofstream(input) << source;
  // Starting a program takes longer than its work here, and Clang would start two more to link.
  // The kernels find libm through this library, which needs it.
  bool isBuilt =
      succeeds({STANDIN_COMPILER, setting("FLAGS", "-O0"), "-std=c++17", "-w", "-c", "-fPIC",
                "-march=native", "-ffp-contract=off",
                "-fsanitize=alignment,array-bounds,shift,signed-integer-overflow",
                "-fsanitize-trap=all", "-include", STANDIN_BUILTINS, input, "-o", object}) &&
      succeeds({STANDIN_LINKER, "-shared", object, libraryOf(reinterpret_cast<void *>(&cuInit)),
                "-o", output});
  void *library = isBuilt ? dlopen(output.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  fs::remove_all(folder);
  return library;
}

CUresult load(CUmod_st &module, const fs::path &path) {
  std::regex kernel(R"(extern "C" __global__ void __launch_bounds__\((\d+), 1\) (\w+)\()");
  std::string source, exports;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line); source += line + "\n") {
    if (std::smatch match; line.starts_with("extern") && std::regex_match(line, match, kernel)) {
      module.functions[match[2]] = {module.context, static_cast<unsigned>(std::stoul(match[1]))};
      exports += "STANDIN_EXPORT(" + match[2].str() + ")\n";
    }
  }
  module.library = exports.empty() ? nullptr : compileForHost(source + exports);
  if (!module.library)
    return refuse(CUDA_ERROR_INVALID_SOURCE, "cannot compile " + path.string());
  for (auto &[name, function] : module.functions)
    function.entry =
        *static_cast<StandInKernel *>(dlsym(module.library, (name + "_entry").c_str()));
  return CUDA_SUCCESS;
}

/// The CUDA file beside the library or program that holds `image`.
fs::path findSource(const void *image) {
  for (const fs::path &file : fs::directory_iterator(fs::canonical(libraryOf(image)).parent_path()))
    if (file.extension() == ".cu")
      return file;
  return {};
}

} // namespace

CUresult cuModuleLoadData(CUmodule *loaded, const void *image) {
  return callInContext(__func__, [&](CUcontext context) {
    auto module = std::make_unique<CUmod_st>(context);
    CUresult result = checkImage(static_cast<const char *>(image));
    if (result == CUDA_SUCCESS)
      result = load(*module, findSource(image));
    if (result == CUDA_SUCCESS) {
      ++context->resources;
      *loaded = module.release();
    }
    return result;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return callInContext(__func__, [&](CUcontext) {
    --module->context->resources;
    dlclose(module->library);
    delete module;
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return callInContext(__func__, [&](CUcontext) {
    if (!module->functions.contains(name))
      return CUDA_ERROR_NOT_FOUND;
    *function = &module->functions[name];
    return CUDA_SUCCESS;
  });
}

CUresult standin::prepareLaunch(CUcontext context, const CUDA_KERNEL_NODE_PARAMS &launch,
                                Work &work) {
  CUfunction function = launch.func;
  unsigned blocks = launch.gridDimX, threads = launch.blockDimX;
  if (function->context != context)
    return refuse(CUDA_ERROR_INVALID_HANDLE, "the kernel is not of the current context");
  if (launch.gridDimY != 1 || launch.gridDimZ != 1 || launch.blockDimY != 1 ||
      launch.blockDimZ != 1 || launch.sharedMemBytes != 0 || launch.extra)
    return refuse(CUDA_ERROR_NOT_SUPPORTED, "only one axis and static shared memory work here");
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 ||
      threads > std::min(function->mostThreads, 1024U) ||
      function->entry.parameters * sizeof(void *) > 4096)
    return refuse(CUDA_ERROR_INVALID_VALUE, "a launch is beyond CUDA's limits");
  std::vector<unsigned long long> words(function->entry.parameters);
  for (size_t i = 0; i < words.size(); ++i) {
    std::memcpy(&words[i], launch.kernelParams[i], sizeof(words[i]));
    if (i < function->entry.pointers && words[i] != 0 &&
        !isOnDevice(context, reinterpret_cast<void *>(words[i]), 0))
      return refuse(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel is given another device's memory");
  }
  Work run = [=] { return runGrid(blocks, threads, [&] { function->entry.call(words.data()); }); };
  work = [=] { return withDeviceMemory(context, run); };
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned gridY, unsigned gridZ,
                        unsigned threads, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                        CUstream stream, void **parameters, void **extra) {
  return callInContext(__func__, [&](CUcontext context) {
    Work work;
    CUresult result = prepareLaunch(context,
                                    {function, blocks, gridY, gridZ, threads, blockY, blockZ,
                                     sharedBytes, parameters, extra, nullptr, nullptr},
                                    work);
    return result ? result : enqueue(context, stream, work);
  });
}
