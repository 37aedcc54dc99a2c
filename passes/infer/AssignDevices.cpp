#include "ops/dialect/SignatureEditor.h"
#include "passes/infer/Passes.h"

namespace ingot {

#define GEN_PASS_DEF_ASSIGNDEVICESPASS
#include "passes/infer/Passes.h.inc"

namespace {

/// Needs: a graph as imported, one op for each source node.
/// Leaves: each node's device in its location, and each argument's and result's in an attribute.
///
/// A node with a group goes to that group's device. In graph order, any other follows its first
/// placed input; in reverse order, what is still unplaced follows its reader.
struct AssignDevicesPass final : impl::AssignDevicesPassBase<AssignDevicesPass> {
  using Base::Base;

  LogicalResult parseOptions() {
    fallback = DeviceAttr::fromString(&getContext(), "cpu");
    for (StringRef entry : devices) {
      auto [group, text] = entry.contains('=') ? entry.rsplit('=') : std::pair(StringRef(), entry);
      auto device = DeviceAttr::fromString(&getContext(), text);
      if (!device)
        return mlir::emitError(getOperation().getLoc())
               << "'" << text << "' is not a device; write cpu:0, cpu:1, cuda:0, ...";
      (entry.contains('=') ? groups[group] : fallback) = device;
    }
    return success();
  }

  LogicalResult placeByGroup(ValueRange values, mlir::StringAttr group, Location loc) {
    if (!group || groups.empty())
      return success();
    DeviceAttr device = group.empty() ? fallback : groups.lookup(group);
    if (!device)
      return mlir::emitError(loc) << "the group '" << group.getValue()
                                  << "' has no device; add --device " << group.getValue()
                                  << "=cpu:0";
    place(values, device);
    return success();
  }

  void place(ValueRange values, DeviceAttr device) {
    if (device)
      for (Value value : values)
        placed.try_emplace(value, device);
  }

  LogicalResult placeAll(func::FuncOp function) {
    for (BlockArgument argument : function.getArguments()) {
      auto group = Port::ofArgument(argument).get(attr::group);
      if (failed(placeByGroup(argument, group, argument.getLoc())))
        return failure();
    }
    for (Operation &op : function.front().without_terminator()) {
      auto group = attr::group.get(&op);
      if (failed(placeByGroup(op.getResults(), group, op.getLoc())))
        return failure();
      for (Value input : op.getOperands())
        place(op.getResults(), placed.lookup(input));
    }
    for (Operation &op : llvm::reverse(function.front().without_terminator())) {
      place(op.getOperands(), placed.lookup(op.getResult(0)));
    }
    return success();
  }

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (devices.empty())
      return;
    if (failed(parseOptions()) || failed(placeAll(function)))
      return signalPassFailure();

    SignatureEditor signature(function);
    auto deviceOf = [&](Value value) { return placed.lookup_or(value, fallback); };
    for (BlockArgument argument : function.getArguments()) {
      argument.setLoc(withDevice(argument.getLoc(), deviceOf(argument)));
      signature.set(argument, attr::device, deviceOf(argument));
    }
    for (Operation &op : function.front().without_terminator()) {
      op.setLoc(withDevice(op.getLoc(), deviceOf(op.getResult(0))));
      attr::group.remove(&op);
    }
    for (OpOperand &head : function.front().getTerminator()->getOpOperands())
      signature.setOnResult(head.getOperandNumber(), attr::device, deviceOf(head.get()));
    placed.clear();
  }

  llvm::StringMap<DeviceAttr> groups;
  DeviceAttr fallback;
  DenseMap<Value, DeviceAttr> placed;
};

} // namespace
} // namespace ingot
