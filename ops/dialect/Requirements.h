// What a graph needs of the sizes that a run chooses.

#ifndef INGOT_OPS_DIALECT_REQUIREMENTS_H
#define INGOT_OPS_DIALECT_REQUIREMENTS_H

#include "ops/dialect/Signature.h"

namespace ingot {

/// In the order in which a run checks them.
SmallVector<RequirementAttr> getRequirements(func::FuncOp function);
/// Unless the function asks for the same already.
void addRequirement(func::FuncOp function, RequirementAttr requirement);

/// The sizes that the caller was told an argument may have. Its type may say more, where the
/// requirements do. Those of a cache say how much it holds, where its type has the room for it.
Sizes getDeclaredSizes(const Port &argument);
/// Those that a run chooses, with the ranges that the caller was told, in the order of the
/// arguments. Each is some declared size by itself, which is how a run learns its value.
SmallVector<Dimension> listDimensions(func::FuncOp function);

/// Fails with the message of the first requirement that `values` do not meet.
Error checkRequirements(func::FuncOp function, const DimensionValues &values);
/// Replaces every size in `function` by the number that it is with `values`, which meet the
/// requirements. The interpreter can then run it.
void specialize(func::FuncOp function, const DimensionValues &values);
/// The same for any op. Dimensions that have no value stay.
void substituteDimensions(Operation *op, const DimensionValues &values);

} // namespace ingot

#endif
