// The `ingot` dialect with its attributes and types. The ops are in Ops.h.

#ifndef INGOT_OPS_DIALECT_DIALECT_H
#define INGOT_OPS_DIALECT_DIALECT_H

#include "ops/base/DType.h"
#include "ops/base/Size.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

namespace ingot {
class Frontend;
struct Question;
} // namespace ingot

#include "ops/dialect/Dialect.h.inc"
#include "ops/dialect/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "ops/dialect/Attributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "ops/dialect/Types.h.inc"

namespace ingot {

/// The names of the source nodes behind `loc`, each once.
SmallVector<StringRef> getNodeNames(Location loc);
/// `message`, after the name of the node at `loc` if there is one.
std::string describeAt(Location loc, StringRef message);

/// `loc`, asking for `device`. Rewrites keep locations, so the request reaches every op that is
/// derived from a node, its gradient included.
Location withDevice(Location loc, DeviceAttr device);
/// The device that `loc` asks for; `cpu:0` if none.
DeviceAttr getRequestedDevice(Location loc);

} // namespace ingot

#endif
