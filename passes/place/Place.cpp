#include "ops/dialect/Ops.h"
#include "passes/place/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_PLACEPASS
#include "passes/place/Passes.h.inc"

namespace {

/// Needs: gradients already built, so that they are placed like any other op.
/// Leaves: only `ingot.copy` and the steps of a loop read across devices, and each value goes to
/// each device at most once. A result ends on the device that its attribute names.
struct PlacePass final : impl::PlacePassBase<PlacePass> {
  /// A constant is built again where it is needed; anything else is copied.
  static Value bring(Value value, DeviceAttr device, Operation *reader) {
    OpBuilder b(reader);
    Operation *producer = value.getDefiningOp();
    // A result is copied at once, so that its source can die.
    if (producer && isa<func::ReturnOp>(reader))
      b.setInsertionPointAfter(producer);
    if (!producer || producer->getNumOperands() > 0)
      return CopyOp::create(b, value.getLoc(), value.getType(), value, device);
    Operation *constant = b.clone(*producer);
    setDevice(constant, device);
    return constant->getResult(0);
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.getName() == prepareName)
      return;
    DenseMap<std::pair<Value, DeviceAttr>, Value> copies;
    for (Operation &reader : function.front()) {
      if (isa<CopyOp>(reader))
        continue;
      if (!isa<func::ReturnOp>(reader))
        setDevice(&reader, getIntendedDevice(&reader));
      for (OpOperand &use : reader.getOpOperands()) {
        DeviceAttr wanted = isa<func::ReturnOp>(reader) || reader.hasTrait<IsControl>()
                                ? getIntendedDevice(use)
                                : getDevice(&reader);
        if (getDevice(use.get()) == wanted)
          continue;
        Value &copy = copies[{use.get(), wanted}];
        if (!copy)
          copy = bring(use.get(), wanted, &reader);
        use.set(copy);
      }
    }
  }
};

} // namespace
} // namespace ingot
