#include "ops/dialect/Annotations.h"

namespace ingot {

template <typename... Attrs>
static LogicalResult verifyAmong(Operation *op, mlir::NamedAttribute given, Key<Attrs>... keys) {
  if (((given.getName() == keys.name && isa<Attrs>(given.getValue())) || ...))
    return success();
  return op->emitOpError("cannot have ") << given.getName().getValue() << " = " << given.getValue();
}

static LogicalResult verifyOnPort(Operation *function, mlir::NamedAttribute given) {
  return verifyAmong(function, given, attr::name, attr::role, attr::stored, attr::auxiliary,
                     attr::frozen, attr::rateFactor, attr::decayFactor, attr::optimizer, attr::hint,
                     attr::updates, attr::kept, attr::cacheAxis, attr::grows, attr::failures,
                     attr::batched, attr::declared, attr::group, attr::device);
}

LogicalResult IngotDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                                     mlir::NamedAttribute given) {
  return verifyOnPort(op, given);
}

LogicalResult IngotDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                                        mlir::NamedAttribute given) {
  return verifyOnPort(op, given);
}

LogicalResult IngotDialect::verifyOperationAttribute(Operation *op, mlir::NamedAttribute given) {
  if (isa<ModuleOp>(op))
    return verifyAmong(op, given, attr::cpu);
  if (isa<func::FuncOp>(op))
    return verifyAmong(op, given, attr::training, attr::callsPerUpdate, attr::weightType,
                       attr::allowsBf16, attr::writesOutLoops, attr::calibrated, attr::batchSize,
                       attr::probedBatch, attr::requirements, attr::graphDigest, attr::offsets,
                       attr::fingerprint, attr::compiledIn, attr::renamed);
  return verifyAmong(op, given, attr::group, attr::device, attr::tiling, attr::packing,
                     attr::decodes, attr::skipsHidden, attr::dividesLast, attr::hasSafePairs,
                     attr::balancesRows, attr::lossy, attr::recomputed);
}

} // namespace ingot
