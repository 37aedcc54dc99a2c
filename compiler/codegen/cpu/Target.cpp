#include "compiler/codegen/cpu/Target.h"

#include "runtime/include/Abi.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

namespace ingot::cpu {

/// That of a core's second level; none if the name stands for many CPUs.
static std::optional<int64_t> findCacheBytes(StringRef cpu) {
  // Beyond these it is shared between cores, or a virtual machine has made it up.
  constexpr int64_t least = 256 << 10, most = 2 << 20;
  int64_t bytes = llvm::StringSwitch<int64_t>(cpu)
                      .Case("native", sysconf(_SC_LEVEL2_CACHE_SIZE))
                      .Cases("znver1", "znver2", "znver3", "icelake-client", 512 << 10)
                      .Cases("icelake-server", "tigerlake", "alderlake", 1280 << 10)
                      .Cases("sapphirerapids", "emeraldrapids", "graniterapids", 2 << 20)
                      .StartsWith("neoverse", 1 << 20)
                      .Default(0);
  return least <= bytes && bytes <= most ? std::optional(bytes) : std::nullopt;
}

Expected<Target> Target::lookUp(StringRef cpu, NarrowProducts narrow) {
  Target target{cpu.str()};
  llvm::StringMap<bool> has;
  auto arm = cpu == "generic" ? std::nullopt : llvm::AArch64::parseCpu(cpu);
  target.isArm = arm || cpu == armBaseline;
  if (target.isArm) {
    target.vectorRegisters = 32;
    has["dotprod"] = arm && arm->getImpliedExtensions().test(llvm::AArch64::AEK_DOTPROD);
  } else if (cpu == "native") {
    target.name = llvm::sys::getHostCPUName();
    has = llvm::sys::getHostCPUFeatures();
  } else if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) == llvm::X86::CK_None) {
    return makeError("there is no CPU '{0}'; try native, x86-64, x86-64-v3 or x86-64-v4", cpu);
  } else {
    SmallVector<StringRef> names;
    llvm::X86::getFeaturesForCPU(cpu, names);
    for (StringRef name : names) {
      has[name] = true;
      llvm::X86::updateImpliedFeatures(name, /*Enabled=*/true, has);
    }
  }
  // A CPU with AVX-512 needs the dot instruction in that width, and no other.
  has["avxvnni"] &= !has.lookup("avx512f");
  for (StringRef name : {"avx512vnni", "avxvnni", "dotprod"})
    has[name] &= narrow.bytes;
  // Intel's CPUs have the instruction too, but are no faster with it than in float32.
  target.hasBf16Dot = has["avx512bf16"] &=
      narrow.bf16 && StringRef(target.name).starts_with("znver");
  for (auto [bit, feature] : llvm::enumerate(abi::cpuFeatures))
    target.features |= static_cast<uint64_t>(has.lookup(feature.name)) << bit;

  target.hasFma = target.isArm || has.lookup("fma") || has.lookup("fma4");
  if (has.lookup("avx512f")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.cacheBytes = 1 << 20;
  } else if (has.lookup("avx")) {
    target.vectorBytes = 32;
  }
  target.cacheBytes = findCacheBytes(cpu).value_or(target.cacheBytes);
  if (has.lookup("dotprod"))
    target.byteDot = ByteDot::Sdot;
  else if (has.lookup("avx512vnni") || has.lookup("avxvnni"))
    target.byteDot = ByteDot::Vnni;
  else if (has.lookup(target.vectorBytes == 64 ? "avx512bw"
                                               : (target.vectorBytes == 32 ? "avx2" : "ssse3")))
    target.byteDot = ByteDot::Pairs;
  return target;
}

Expected<std::vector<std::string>> Target::choose(StringRef system, ArrayRef<std::string> cpus,
                                                  NarrowProducts narrow) {
  llvm::Triple triple(llvm::Triple::normalize(system));
  bool isArm = triple.getArch() == llvm::Triple::aarch64;
  if (!(isArm || triple.getArch() == llvm::Triple::x86_64) || !triple.isOSLinux() ||
      triple.getEnvironment() != llvm::Triple::GNU)
    return makeError("there is no target '{0}'; try x86_64-linux-gnu or aarch64-linux-gnu", system);
  if (cpus.empty())
    return std::vector<std::string>{isArm ? armBaseline.str() : "native"};

  std::vector<std::string> chosen;
  DenseSet<uint64_t> seen;
  for (const std::string &cpu : cpus) {
    Expected<Target> target = lookUp(cpu, narrow);
    if (!target)
      return target.takeError();
    if (target->isArm != isArm)
      return makeError("the CPU '{0}' needs --target {1}", cpu, target->system());
    if (seen.insert(target->features).second)
      chosen.push_back(cpu);
  }
  return chosen;
}

SmallVector<StringRef> Target::featureNames() const {
  SmallVector<StringRef> names;
  for (auto [bit, feature] : llvm::enumerate(abi::cpuFeatures))
    if (features >> bit & 1)
      names.push_back(feature.name);
  return names;
}

} // namespace ingot::cpu
