// Which contractions oneDNN can take, and how they are described to it.

#ifndef INGOT_COMPILER_CODEGEN_CPU_ONEDNN_H
#define INGOT_COMPILER_CODEGEN_CPU_ONEDNN_H

#include "ops/Support.h"
#include "runtime/Abi.h"

namespace ingot::cpu {

/// The value of `attr::library`.
constexpr llvm::StringLiteral oneDnnName = "onednn";

/// None if oneDNN cannot compute `op`.
std::optional<abi::LibraryCall> describeForOneDnn(Operation *op);

} // namespace ingot::cpu

#endif
