#ifndef INGOT_PASSES_ANALYSIS_WEIGHTANALYSIS_H
#define INGOT_PASSES_ANALYSIS_WEIGHTANALYSIS_H

#include "ops/dialect/Dialect.h"

namespace ingot {

/// The values that are the same in every run: weights, constants and all that follows from them,
/// up to an `ingot.in_memory`, an op that is marked as recomputed, or one whose sizes vary.
DenseSet<Value> findWeightOnlyValues(func::FuncOp function);

/// For each weight-only value, how it follows from the weights. Values of different functions have
/// the same formula only if they are equal whatever the weights are.
DenseMap<Value, Attribute> findWeightFormulas(func::FuncOp function);

/// The functions with bodies in `module`, and in the modules of the variants that it holds.
SmallVector<func::FuncOp> listVariantFunctions(ModuleOp module);

/// The weight-only values that are better stored than computed.
///
/// Broadcasts and constants hold less than their size suggests, and so does whatever follows from
/// them alone. Storing those would only make the weights larger and the kernels slower.
DenseSet<Value> findStorableValues(func::FuncOp function);

/// The ops that have elements to read and to compute in every run, on devices of `kind` or on any.
SmallVector<Operation *> findRunTimeWork(func::FuncOp function,
                                         std::optional<DeviceKind> kind = std::nullopt);

} // namespace ingot

#endif
