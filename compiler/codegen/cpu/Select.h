#ifndef INGOT_COMPILER_CODEGEN_CPU_SELECT_H
#define INGOT_COMPILER_CODEGEN_CPU_SELECT_H

#include "mlir/Pass/Pass.h"

namespace ingot::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/codegen/cpu/Select.h.inc"

} // namespace ingot::cpu

#endif
