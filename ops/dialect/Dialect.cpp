#include "ops/dialect/Dialect.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ops/dialect/Dialect.cpp.inc"
#include "ops/dialect/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "ops/dialect/Attributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "ops/dialect/Types.cpp.inc"

namespace ingot {

void IngotDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ops/dialect/Attributes.cpp.inc"
      >();
  addTypes<UnknownType>();
  registerOps();
}

DeviceAttr DeviceAttr::fromString(MLIRContext *context, StringRef text) {
  auto [name, number] = text.split(':');
  std::optional<DeviceKind> kind = symbolizeDeviceKind(name);
  unsigned ordinal = 0;
  if (!kind || kind == DeviceKind::Network ||
      (text.contains(':') && number.getAsInteger(10, ordinal)))
    return {};
  return get(context, *kind, ordinal);
}

std::string DeviceAttr::str() const {
  return (stringifyDeviceKind(getKind()) + ":" + Twine(getOrdinal())).str();
}

SmallVector<StringRef> getNodeNames(Location loc) {
  llvm::SmallSetVector<StringRef, 4> names;
  loc->walk([&](Location part) {
    if (auto named = dyn_cast<mlir::NameLoc>(part))
      names.insert(named.getName().getValue());
    return mlir::WalkResult::advance();
  });
  return {names.begin(), names.end()};
}

std::string describeAt(Location loc, StringRef message) {
  SmallVector<StringRef> nodes = getNodeNames(loc);
  return (nodes.empty() ? "" : "node '" + nodes[0].str() + "': ") + message.str();
}

Location withDevice(Location loc, DeviceAttr device) {
  return mlir::FusedLoc::get(loc.getContext(), {loc}, device);
}

DeviceAttr getRequestedDevice(Location loc) {
  if (auto request = loc->findInstanceOf<mlir::FusedLocWith<DeviceAttr>>())
    return request.getMetadata();
  return DeviceAttr::get(loc.getContext(), DeviceKind::Cpu, 0);
}

} // namespace ingot
