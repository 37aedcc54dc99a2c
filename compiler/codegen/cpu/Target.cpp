#include "compiler/codegen/cpu/Target.h"

#include "runtime/Abi.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace ingot::cpu {

Expected<Target> Target::lookUp(StringRef cpu) {
  Target target{cpu.str()};
  llvm::StringMap<bool> has;
  if (cpu == "native") {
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
  for (auto [bit, feature] : llvm::enumerate(abi::cpuFeatures))
    target.features |= static_cast<uint64_t>(has.lookup(feature.name)) << bit;

  target.hasFma = has.lookup("fma") || has.lookup("fma4");
  if (has.lookup("avx512f")) {
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.cacheBytes = 1 << 20;
  } else if (has.lookup("avx")) {
    target.vectorBytes = 32;
  }
  return target;
}

SmallVector<StringRef> Target::featureNames() const {
  SmallVector<StringRef> names;
  for (auto [bit, feature] : llvm::enumerate(abi::cpuFeatures))
    if (features >> bit & 1)
      names.push_back(feature.name);
  return names;
}

} // namespace ingot::cpu
