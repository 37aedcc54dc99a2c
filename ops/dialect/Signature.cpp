#include "ops/dialect/Signature.h"

#include "ops/dialect/Ops.h"

namespace ingot {

static DeviceAttr orDefault(DeviceAttr device, MLIRContext *context) {
  return device ? device : DeviceAttr::get(context, DeviceKind::Cpu, 0);
}

Port::Port(mlir::DictionaryAttr attributes, Type type, Role usual)
    : attributes(attributes ? attributes : mlir::DictionaryAttr::get(type.getContext())),
      type(type), usualRole(usual) {}

Port Port::ofArgument(BlockArgument argument) {
  return ofArgument(cast<func::FuncOp>(argument.getOwner()->getParentOp()),
                    argument.getArgNumber());
}

Port Port::ofArgument(func::FuncOp function, unsigned index) {
  // Inference changes the types of block arguments before that of the function.
  Type type = function.isDeclaration() ? function.getArgumentTypes()[index]
                                       : function.getArgument(index).getType();
  return {function.getArgAttrDict(index), type, Role::Input};
}

Port Port::ofResult(func::FuncOp function, unsigned index) {
  return {function.getResultAttrDict(index), function.getResultTypes()[index], Role::Output};
}

StringRef Port::text(Key<mlir::StringAttr> key) const {
  auto value = get(key);
  return value ? value.getValue() : "";
}

Role Port::role() const {
  RoleAttr given = get(attr::role);
  return given ? given.getValue() : usualRole;
}

bool Port::isTrainable() const {
  return role() == Role::Weight && isFloat(dtypeOf(type)) && !has(attr::auxiliary) &&
         !has(attr::frozen);
}

double Port::factor(Key<mlir::FloatAttr> key) const {
  auto value = get(key);
  return value ? value.getValueAsDouble() : 1;
}

DeviceAttr Port::device() const { return orDefault(get(attr::device), type.getContext()); }

mlir::NamedAttrList makePortAttributes(MLIRContext *context, const Twine &name, Role role) {
  mlir::NamedAttrList attributes;
  attr::name.set(attributes, mlir::StringAttr::get(context, name));
  if (role != Role::Input && role != Role::Output)
    attr::role.set(attributes, RoleAttr::get(context, role));
  return attributes;
}

mlir::NamedAttrList makePortAttributes(const Port &neighbour, const Twine &name, Role role) {
  mlir::NamedAttrList attributes = makePortAttributes(neighbour.type.getContext(), name, role);
  if (DeviceAttr device = neighbour.get(attr::device))
    attr::device.set(attributes, device);
  return attributes;
}

void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (mlir::isOpTriviallyDead(&op))
      op.erase();
}

void eraseUnusedArguments(func::FuncOp function, function_ref<bool(BlockArgument)> mayGo) {
  llvm::BitVector unused(function.getNumArguments());
  for (BlockArgument argument : function.getArguments())
    unused[argument.getArgNumber()] = argument.use_empty() && mayGo(argument);
  (void)function.eraseArguments(unused);
}

void updateFunctionType(func::FuncOp function) {
  Block &body = function.front();
  function.setFunctionType(mlir::FunctionType::get(function.getContext(), body.getArgumentTypes(),
                                                   body.getTerminator()->getOperandTypes()));
}

SmallVector<std::optional<unsigned>> getUpdatedArguments(func::FuncOp function) {
  llvm::StringMap<std::optional<unsigned>> state;
  for (unsigned i = 0; i < function.getNumArguments(); ++i)
    if (Port port = Port::ofArgument(function, i); port.role() == Role::State)
      state[port.name()] = i;
  SmallVector<std::optional<unsigned>> updated;
  for (unsigned i = 0; i < function.getNumResults(); ++i) {
    Port result = Port::ofResult(function, i);
    updated.push_back(result.has(attr::updates) ? state.lookup(result.updates()) : std::nullopt);
  }
  return updated;
}

DenseSet<Operation *> findForwardOps(func::FuncOp function) {
  DenseSet<Operation *> forward;
  auto need = [&](Value value) {
    if (Operation *producer = value.getDefiningOp())
      forward.insert(producer);
  };
  for (OpOperand &result : function.front().getTerminator()->getOpOperands())
    if (!Port::ofResult(function, result.getOperandNumber()).isBackward())
      need(result.get());
  for (Operation &op : llvm::reverse(function.front()))
    if (forward.contains(&op) || (isa<MeasureOp, RepeatOp>(op) && forward.insert(&op).second))
      llvm::for_each(op.getOperands(), need);
  return forward;
}

bool hasBackward(func::FuncOp function) {
  return llvm::any_of(llvm::seq(function.getNumResults()),
                      [&](unsigned i) { return Port::ofResult(function, i).isBackward(); });
}

DeviceAttr getDevice(Operation *op) {
  if (auto copy = dyn_cast<CopyOp>(op))
    return copy.getDestination();
  return orDefault(attr::device.get(op), op->getContext());
}

DeviceAttr getDevice(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return Port::ofArgument(argument).device();
  return getDevice(value.getDefiningOp());
}

/// Where the values lie that a loop carries and collects. `end` begins or ends it.
static DeviceAttr getDeviceOfValues(Operation *end) {
  auto repeat = dyn_cast<RepeatOp>(end);
  return getRequestedDevice((repeat ? repeat.getLoop() : end)->getLoc());
}

DeviceAttr getIntendedDevice(Operation *op) {
  if (auto carried = dyn_cast<CarriedOp>(op))
    return getDeviceOfValues(carried.getAt().getDefiningOp());
  if (auto repeat = dyn_cast<RepeatOp>(op))
    return getIntendedDevice(repeat.getLoop());
  DeviceAttr device = attr::device.get(op) ? getDevice(op) : getRequestedDevice(op->getLoc());
  // Only the host can decide how a run goes on.
  return device.isGpu() && isa<LoopOp, MeasureOp>(op) ? orDefault({}, op->getContext()) : device;
}

DeviceAttr getIntendedDevice(OpOperand &use) {
  Operation *reader = use.getOwner();
  unsigned number = use.getOperandNumber();
  if (auto end = dyn_cast<func::ReturnOp>(reader))
    return Port::ofResult(end.getParentOp(), number).device();
  // These only name their loop.
  if (isa<CarriedOp>(reader) || (isa<InsideOp>(reader) && number == 1))
    return getIntendedDevice(use.get().getDefiningOp());
  constexpr unsigned steeringOperands = 2;
  if (isa<LoopOp, RepeatOp>(reader) && number >= steeringOperands)
    return getDeviceOfValues(reader);
  return getIntendedDevice(reader);
}

void setDevice(Operation *op, DeviceAttr device) {
  attr::device.remove(op);
  if (getDevice(op) != device)
    attr::device.set(op, device);
}

} // namespace ingot
