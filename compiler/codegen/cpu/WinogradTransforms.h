#ifndef INGOT_COMPILER_CODEGEN_CPU_WINOGRADTRANSFORMS_H
#define INGOT_COMPILER_CODEGEN_CPU_WINOGRADTRANSFORMS_H

#include "compiler/codegen/cpu/LoopBuilder.h"
#include "ops/base/WinogradAxis.h"

namespace ingot::cpu {

/// Winograd's transforms along one axis: of `side` inputs, and of their products into `tile`
/// outputs.
Values transformInputs(LoopBuilder &b, const WinogradAxis &axis, ArrayRef<Value> x);
Values transformOutputs(LoopBuilder &b, const WinogradAxis &axis, ArrayRef<Value> products);

} // namespace ingot::cpu

#endif
