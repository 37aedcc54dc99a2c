#include "compiler/codegen/cuda/Nvrtc.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/DynamicLibrary.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/thread.h"

#include <cuda.h>
#include <nvrtc.h>

#include <set>

namespace ingot::cuda {
namespace {

using llvm::sys::DynamicLibrary;

#define NVRTC(name)                                                                                \
  reinterpret_cast<decltype(&nvrtc##name)>(DynamicLibrary::SearchForAddressOfSymbol("nvrt"         \
                                                                                    "c" #name))

/// NVRTC takes as long to load as all the rest of Ingot, so only a compile for a GPU loads it.
Error loadLibrary() {
  std::string name = "libnvrtc.so." + std::to_string(CUDA_VERSION / 1000), problem;
  if (DynamicLibrary::LoadLibraryPermanently(name.c_str(), &problem))
    return makeError("cannot load NVRTC: {0}. With pip, install the extra `cuda`, which is "
                     "nvidia-cuda-nvrtc-cu12",
                     problem);
  return Error::success();
}

struct Compilation {
  nvrtcResult status = NVRTC_SUCCESS;
  std::string log, cubin, ptx;
};

Compilation compileFor(const std::string &source, int architecture) {
  nvrtcProgram program = nullptr;
  if (nvrtcResult status =
          NVRTC(CreateProgram)(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr))
    return {status};
  auto destroy = llvm::make_scope_exit([&] { NVRTC(DestroyProgram)(&program); });
  auto fetch = [&](auto getSize, auto getBytes) {
    size_t size = 0;
    std::string bytes(getSize(program, &size) == NVRTC_SUCCESS ? size : 0, '\0');
    return bytes.empty() || getBytes(program, bytes.data()) == NVRTC_SUCCESS ? bytes : "";
  };
  std::string chip = "--gpu-architecture=sm_" + std::to_string(architecture);
  // Kernels use no textures or surfaces, whose declarations `--minimal` spares NVRTC from reading.
  // They also spell out each fused multiply-add. The defaults keep subnormals and exact division.
  std::array options{chip.c_str(), "--std=c++17", "--minimal", "--fmad=false",
                     "--ptxas-options=--verbose"};
  return {NVRTC(CompileProgram)(program, options.size(), options.data()),
          fetch(NVRTC(GetProgramLogSize), NVRTC(GetProgramLog)),
          fetch(NVRTC(GetCUBINSize), NVRTC(GetCUBIN)), fetch(NVRTC(GetPTXSize), NVRTC(GetPTX))};
}

void readUsage(StringRef log, llvm::StringMap<KernelUsage> &usage) {
  llvm::Regex entry("Compiling entry function '([^']+)'"), spills("([0-9]+) bytes spill stores"),
      registers("Used ([0-9]+) registers"), shared("([0-9]+) bytes smem");
  StringRef kernel;
  SmallVector<StringRef> match;
  for (StringRef line : llvm::split(log, '\n')) {
    auto raise = [&](int64_t &most) { most = std::max<int64_t>(most, std::stoll(match[1].str())); };
    if (entry.match(line, &match))
      kernel = match[1];
    if (spills.match(line, &match))
      raise(usage[kernel].spilledBytes);
    if (registers.match(line, &match))
      raise(usage[kernel].registers);
    if (shared.match(line, &match))
      raise(usage[kernel].sharedBytes);
  }
}

} // namespace

Expected<std::vector<int>> parseArchitectures(ArrayRef<std::string> names) {
  if (Error error = loadLibrary())
    return error;
  int count = 0;
  NVRTC(GetNumSupportedArchs)(&count);
  std::vector<int> supported(count);
  NVRTC(GetSupportedArchs)(supported.data());
  std::set<int> chosen;
  for (const std::string &name : names) {
    StringRef digits = name;
    int number = 0;
    if (!digits.consume_front("sm_") || digits.getAsInteger(10, number) ||
        !llvm::is_contained(supported, number))
      return makeError("there is no CUDA architecture '{0}'; choose from sm_{1:$[, sm_]}", name,
                       llvm::make_range(supported.begin(), supported.end()));
    chosen.insert(number);
  }
  if (chosen.empty())
    return makeError("no CUDA architecture is given");
  return std::vector(chosen.begin(), chosen.end());
}

Expected<Binaries> compileWithNvrtc(const std::string &source, ArrayRef<int> architectures) {
  if (Error error = loadLibrary())
    return error;
  std::vector<Compilation> results(architectures.size());
  std::vector<llvm::thread> threads;
  threads.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i)
    threads.emplace_back([&, i] { results[i] = compileFor(source, architectures[i]); });
  for (llvm::thread &thread : threads)
    thread.join();

  Binaries binaries;
  for (auto [architecture, result] : llvm::zip(architectures, results)) {
    if (result.status != NVRTC_SUCCESS)
      return makeError("NVRTC cannot compile the kernels for sm_{0}: {1}\n{2}", architecture,
                       NVRTC(GetErrorString)(result.status), result.log.c_str());
    binaries.images.push_back({architecture, false, std::move(result.cubin)});
    readUsage(result.log, binaries.usage);
  }
  // The oldest also covers the chips between those that have cubins.
  binaries.images.push_back({architectures[0], true, std::move(results[0].ptx)});
  return binaries;
}

} // namespace ingot::cuda
