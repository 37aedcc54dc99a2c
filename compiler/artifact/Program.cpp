#include "compiler/artifact/Program.h"

#include "compiler/codegen/body/LibraryCall.h"
#include "ops/dialect/Requirements.h"
#include "ops/plan/Plan.h"

namespace ingot {
namespace {

void addDevices(Program &program, ArrayRef<ModuleOp> plans, const WeightsFile &weights) {
  llvm::MapVector<DeviceAttr, ProgramArena> arenas;
  for (ModuleOp planned : plans) {
    auto main = planned.lookupSymbol<func::FuncOp>(mainName);
    auto steps = planned.lookupSymbol<func::FuncOp>(planName);
    for (unsigned i = 0; i < main.getNumArguments(); ++i)
      arenas.try_emplace(Port::ofArgument(main, i).device());
    for (auto buffer : steps.getOps<plan::BufferOp>())
      arenas.try_emplace(buffer.getDevice());
    for (auto needed : steps.getOps<plan::ArenaOp>()) {
      ProgramArena &arena = arenas[needed.getDevice()];
      arena.bytes = std::max(arena.bytes, needed.getBytesAttr().getInt());
      arena.peakLiveBytes = std::max(arena.peakLiveBytes, needed.getPeakLiveBytesAttr().getInt());
    }
  }
  auto sorted = arenas.takeVector();
  llvm::sort(sorted, [](auto &a, auto &b) { return a.first.precedes(b.first); });
  for (auto &[device, arena] : sorted) {
    arena.device = device;
    arena.offset = device.isGpu() ? 0 : program.checkOffset();
    program.arenas.push_back(arena);
    if (auto [offset, bytes] = weights.partOf(device); device.isGpu())
      program.gpus.push_back({device.getOrdinal(), arena.bytes, offset, bytes});
  }
}

class VariantBuilder {
public:
  VariantBuilder(Program &program, ModuleOp planned, const WeightsFile &weights)
      : program(program), variant(program.variants.emplace_back()), symbols(planned),
        main(symbols.lookup<func::FuncOp>(mainName)), weights(weights) {
    for (auto [number, gpu] : llvm::enumerate(program.gpus))
      gpuNumbers[DeviceAttr::get(planned.getContext(), DeviceKind::Cuda, gpu.ordinal)] = number;
    if (auto batchSize = attr::batchSize.get(main))
      variant.batchSize = batchSize.getInt();
    if (auto calls = attr::callsPerUpdate.get(main))
      program.callsPerUpdate = calls.getInt();
    variant.sizes = SizeTable(listDimensions(main),
                              plan::listMeasuredDimensions(symbols.lookup<func::FuncOp>(planName)));
  }

  void addTensors() {
    for (unsigned i = 0; i < main.getNumArguments(); ++i) {
      Port port = Port::ofArgument(main, i);
      Role role = port.role();
      arguments.push_back({abi::FirstTensor + std::ssize(variant.inputs), 0});
      if (role == Role::Weight)
        arguments.back() = {abi::Weights, weights.offsetOf(main, i)};
      else if (role == Role::Seed)
        arguments.back() = {abi::Seed, 0};
      else if (role != Role::State)
        variant.inputs.push_back(describe(port, getDeclaredSizes(port), i));
      program.isRandom |= role == Role::Seed;
    }
    for (auto [i, updated] : llvm::enumerate(getUpdatedArguments(main))) {
      Port port = Port::ofResult(main, i);
      if (auto failures = port.get(attr::failures)) {
        llvm::append_range(variant.failures, failures.getAsValueRange<mlir::StringAttr>());
        program.hasCheck = true;
        continue;
      }
      variant.outputs.push_back(describe(port, getDeclaredSizes(port), updated));
      variant.outputs.back().flags |= updated ? INGOT_TENSOR_STATE : 0;
      if (updated && port.has(attr::kept))
        describeKept(variant.outputs.back(), port, Port::ofArgument(main, *updated));
    }
  }

  void addSteps() {
    variant.firstStep = variant.firstBackwardStep = program.steps.size();
    bool isBackward = false;
    for (Operation &op : symbols.lookup<func::FuncOp>(planName).front()) {
      if (auto launch = dyn_cast<plan::LaunchOp>(op))
        addLaunch(launch);
      else if (auto copy = dyn_cast<plan::CopyOp>(op))
        addCopy(copy);
      else if (auto sum = dyn_cast<plan::AllReduceOp>(op))
        addAllReduce(sum);
      else if (auto wait = dyn_cast<plan::WaitOp>(op))
        addWait(wait.getDevice());
      else if (isa<plan::MeasureOp, plan::LoopOp, plan::AppendOp, plan::RepeatOp>(op))
        addControl(&op);
      isBackward |= isa<plan::BackwardOp>(op);
      if (!isBackward)
        variant.firstBackwardStep = program.steps.size();
    }
    variant.endStep = program.steps.size();
    program.hasBackward |= isBackward;
  }

  /// What choosing a variant needs comes first.
  void addSizes() {
    if (!variant.hasSizeTable())
      return;
    for (const ProgramTensor &tensor : variant.tensors()) {
      for (const Size &size : Sizes::join({tensor.sizes, tensor.roomSizes()}))
        variant.sizes.add(size);
      variant.sizes.add(tensor.bytes());
      if (tensor.cache)
        variant.sizes.add(tensor.cache->before);
    }
    variant.requirements = getRequirements(main);
    for (RequirementAttr requirement : variant.requirements)
      variant.sizes.add(requirement.getSize());
    variant.firstSlotOfSteps = variant.sizes.slotCount();
  }

private:
  /// `argument` is the one whose stored value, if any, the tensor starts from.
  ProgramTensor describe(const Port &port, const Sizes &sizes, std::optional<unsigned> argument) {
    ProgramTensor tensor{port.name().str(), dtypeOf(port.type), sizes, port.role(), port.device()};
    tensor.flags = port.isBackward() ? INGOT_TENSOR_BACKWARD : 0;
    for (auto [axis, size] : llvm::enumerate(sizes))
      if (variant.sizes.isMeasured(size))
        tensor.measuredAxes.push_back(static_cast<int64_t>(axis));
    tensor.flags |= tensor.measuredAxes.empty() ? 0 : INGOT_TENSOR_MEASURED;
    tensor.isBatched = port.has(attr::batched);
    if (argument && Port::ofArgument(main, *argument).isStored()) {
      tensor.flags |= INGOT_TENSOR_STORED;
      tensor.storedOffset = weights.offsetOf(main, *argument);
    }
    if (argument && Port::ofArgument(main, *argument).has(attr::optimizer))
      tensor.flags |= INGOT_TENSOR_OPTIMIZER;
    return tensor;
  }

  static void describeKept(ProgramTensor &tensor, const Port &result, const Port &argument) {
    tensor.updates = argument.name();
    tensor.flags |= INGOT_TENSOR_KEPT;
    if (auto given = result.get(attr::cacheAxis)) {
      int64_t axis = given.getInt();
      tensor.flags |= INGOT_TENSOR_CACHE;
      tensor.cache = {axis, result.has(attr::grows), getDeclaredSizes(argument)[axis],
                      shapeOf(result.type)[axis]};
    }
  }

  abi::Operand locate(Value buffer) {
    plan::Extent extent = plan::getExtent(buffer);
    int64_t at = extent.root.getAtAttr().getInt();
    abi::Operand operand{abi::FirstTensor + std::ssize(variant.inputs) + at, 0};
    if (extent.root.getSpace() == Space::Output && at == std::ssize(variant.outputs))
      operand = {abi::Arena, program.checkOffset()};
    if (extent.root.getSpace() == Space::Input || extent.root.getSpace() == Space::Weights)
      operand = arguments[at];
    for (const ProgramArena &arena : program.arenas)
      if (extent.root.getSpace() == Space::Arena && arena.device == extent.root.getDevice())
        operand = {abi::Arena, arena.offset + at};
    if (auto gpu = gpuNumbers.lookup(extent.root.getDevice());
        gpu && operand.base <= abi::Weights) {
      operand.offset -= operand.base == abi::Weights ? program.gpus[*gpu].weightsOffset : 0;
      operand.base +=
          abi::firstBaseOfGpu(std::ssize(variant.inputs) + std::ssize(variant.outputs), *gpu);
    }
    operand.offset += extent.offset;
    return operand;
  }

  ProgramStep &addStep(StepKind kind, Operation *op, ValueRange buffers) {
    ProgramStep &step = program.steps.emplace_back(kind);
    step.gpu = gpuNumbers.lookup(plan::getQueue(op));
    step.op = op;
    step.nodes = getNodeNames(op->getLoc());
    step.device = plan::getExtent(buffers.back()).root.getDevice();
    for (Value buffer : buffers) {
      step.operands.push_back(locate(buffer));
      step.bytes += bytesOf(buffer.getType());
      if (plan::getExtent(buffer).root.getSpace() == Space::Weights)
        step.weightBytes += mostBytesOf(buffer.getType());
    }
    return step;
  }

  void setWorkload(ProgramStep &step, const cpu::Workload &workload) {
    auto place = [&](const Size &size) {
      return size.isFixed() ? abi::noSlot : variant.sizes.add(size);
    };
    step.workload = workload;
    step.unitsSlot = place(workload.units);
    step.grainSlot = place(workload.grain);
  }

  void setLaunch(ProgramStep &step, const cuda::Launch &launch) {
    step.launch = launch;
    step.unitsSlot = launch.blocks.isFixed() ? abi::noSlot : variant.sizes.add(launch.blocks);
    for (const Size &size : launch.sizes)
      step.sizeSlots.push_back(variant.sizes.add(size));
  }

  static void setDetails(ProgramStep &step, Operation *op, ArrayRef<Value> buffers) {
    auto product = dyn_cast<GemmOp>(op);
    step.details = {llvm::to_underlying(dtypeOf(op->getOperand(0))),
                    llvm::to_underlying(dtypeOf(op->getResult(0))), cuda::widestAccessBytes,
                    product && product.getBias(), product && product.getAddend()};
    for (Value buffer : buffers)
      step.details.alignment = std::gcd(step.details.alignment, plan::getExtent(buffer).offset);
    // An engine that lacks a layout makes a copy of each tensor in another.
    constexpr int64_t unit = 1 << 20;
    if (!isa<DnnActivationOp>(op))
      step.launch.workspaceBytes =
          abi::libraryWorkspaceBytes + (product ? 0 : roundUp(step.bytes.max(), unit));
  }

  /// In the order of `abi::LibraryCall`. A kernel lists a value once, even where it is two
  /// operands.
  static SmallVector<Value> listLibraryOperands(plan::LaunchOp launch, Operation *op) {
    auto buffers = llvm::map_to_vector(op->getOperands(), [&](Value operand) -> Value {
      return launch.getInputs()[cast<BlockArgument>(operand).getArgNumber()];
    });
    if (buffers.size() == 1)
      buffers.push_back(buffers[0]);
    buffers.insert(buffers.begin() + 2, launch.getOutputs()[0]);
    return buffers;
  }

  void addLaunch(plan::LaunchOp launch) {
    auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
    SmallVector<Value> buffers = launch.getOperands();
    Operation *libraryOp = findLibraryOp(kernel);
    if (libraryOp)
      buffers = listLibraryOperands(launch, libraryOp);
    ProgramStep &step = addStep(StepKind::Launch, launch, buffers);
    step.kernel = launch.getKernel();
    if (libraryOp)
      step.call = describeForLibrary(libraryOp, std::mem_fn(&Size::max));
    if (libraryOp && usesVaryingSizes(libraryOp))
      step.varyingCall =
          describeForLibrary(libraryOp, [&](const Size &size) { return variant.sizes.add(size); });
    if (step.gpu && libraryOp)
      setDetails(step, libraryOp, buffers);
    else if (step.gpu)
      setLaunch(step, program.kernels.cudaSource.launches.lookup(step.kernel));
    else
      setWorkload(step, program.kernels.workloads.lookup(step.kernel));
    step.work = KernelWork::of(kernel.front());
    if (libraryOp && libraryOp->getNumOperands() == 1)
      step.bytes -= bytesOf(libraryOp->getOperand(0).getType());
    if (auto update = dyn_cast<UpdateOp>(kernel.front().front()))
      step.bytes =
          bytesOf(update.getRows().getType()) * 2 + bytesOf(update.getPositions().getType());
  }

  void addCopy(plan::CopyOp copy) {
    ProgramStep &step = addStep(StepKind::Copy, copy, copy.getOperands());
    step.sourceDevice = plan::getExtent(copy.getSource()).root.getDevice();
    Size bytes = bytesOf(copy.getSource().getType());
    setWorkload(step, {bytes, abi::bytesWorthSharing});
  }

  void addAllReduce(plan::AllReduceOp sum) {
    ProgramStep &step = addStep(StepKind::AllReduce, sum, sum.getOperands());
    Size bytes = bytesOf(sum.getSource().getType());
    setWorkload(step, {bytes, abi::bytesWorthSharing});
    step.exchange = dtypeOf(sum.getSource()) == DType::F32 ? abi::Exchange::SumFloats
                                                           : abi::Exchange::SumDoubles;
  }

  void addControl(Operation *op) {
    size_t number = program.steps.size();
    if (auto measure = dyn_cast<plan::MeasureOp>(op)) {
      addStep(StepKind::Measure, op, op->getOperands());
      for (const Size &slack : readSizesAttr(measure.getSlacks()))
        variant.sizes.add(slack);
    } else if (auto append = dyn_cast<plan::AppendOp>(op)) {
      Size bytes = bytesOf(append.getRow().getType());
      ProgramStep &step = addStep(StepKind::Append, op, op->getOperands());
      step.bytes = 2 * bytes;
      setWorkload(step, {bytes, abi::bytesWorthSharing});
    } else if (auto loop = dyn_cast<plan::LoopOp>(op)) {
      addStep(StepKind::Loop, op, op->getOperands().drop_back(loop.getLists().size()));
      openLoops.push_back(number);
    } else {
      size_t begin = addStep(StepKind::Repeat, op, op->getOperands()).other =
          openLoops.pop_back_val();
      program.steps[begin].other = number;
    }
  }

  void addWait(DeviceAttr device) {
    program.steps.push_back({.kind = StepKind::Wait,
                             .gpu = gpuNumbers.lookup(device),
                             .exchange = device.isGpu() ? abi::Exchange::None : abi::Exchange::Wait,
                             .device = device});
  }

  Program &program;
  ProgramVariant &variant;
  mlir::SymbolTable symbols;
  func::FuncOp main;
  const WeightsFile &weights;
  /// Where each argument of @main lies.
  std::vector<abi::Operand> arguments;
  DenseMap<DeviceAttr, std::optional<int64_t>> gpuNumbers;
  SmallVector<size_t> openLoops;
};

} // namespace

Sizes ProgramTensor::roomSizes() const {
  Sizes room = sizes;
  for (int64_t axis : measuredAxes)
    room[axis] = room[axis].max();
  return room;
}

Shape ProgramTensor::leastShape() const {
  return llvm::map_to_vector<4>(sizes,
                                [](const Size &size) { return std::max<int64_t>(size.min(), 0); });
}

Shape ProgramTensor::mostShape() const {
  Shape shape = sizes.max();
  if (cache)
    shape[cache->axis] = cache->room;
  return shape;
}

Program Program::build(ArrayRef<ModuleOp> plans, StringRef name, Kernels kernels,
                       const WeightsFile &weights) {
  Program program{.name = name.str(),
                  .kernels = std::move(kernels),
                  .weightsBytes = weights.bytes(),
                  .fingerprint = weights.fingerprint()};
  addDevices(program, plans, weights);
  for (ModuleOp planned : plans) {
    VariantBuilder builder(program, planned, weights);
    builder.addTensors();
    builder.addSizes();
    builder.addSteps();
  }
  return program;
}

int64_t Program::hostArenaBytes() const {
  int64_t slots = 0;
  for (const ProgramVariant &variant : variants)
    slots = std::max(slots, variant.sizes.slotCount());
  return sizesOffset() + abi::padded(slots * byteSizeOf(DType::I64));
}

int64_t Program::sizesOffset() const {
  return checkOffset() + (hasCheck ? INGOT_ARENA_ALIGNMENT : 0);
}

int64_t Program::checkOffset() const {
  int64_t bytes = 0;
  for (const ProgramArena &arena : arenas)
    bytes += arena.device.isGpu() ? 0 : arena.bytes;
  return bytes;
}

int64_t Program::scratchBytes() const {
  int64_t most = 0;
  for (const ProgramStep &step : steps)
    most = std::max(most, step.workload.scratchBytes);
  return roundUp(most, INGOT_ARENA_ALIGNMENT);
}

int64_t Program::paddingBytes() const {
  auto holdsSameSamples = [](const ProgramTensor &a, const ProgramTensor &b) {
    return a.isBatched == b.isBatched &&
           a.sizes.dropFront(a.isBatched) == b.sizes.dropFront(b.isBatched);
  };
  int64_t most = 0;
  for (const ProgramVariant &variant : variants) {
    auto isSmaller = [&](const ProgramVariant &other) {
      return other.batchSize < variant.batchSize && other.requirements == variant.requirements &&
             std::ranges::equal(variant.inputs, other.inputs, holdsSameSamples);
    };
    if (variant.batchSize <= 1 || llvm::any_of(variants, isSmaller))
      continue;
    int64_t bytes = 0;
    for (const ProgramTensor &tensor : variant.tensors())
      bytes += tensor.isBatched ? abi::padded(tensor.mostBytes()) : 0;
    most = std::max(most, bytes);
  }
  return gpus.empty() ? most : 0;
}

int64_t Program::workspaceBytes(DeviceAttr device) const {
  int64_t most = 0;
  for (const ProgramStep &step : steps)
    most = std::max(most, step.device == device ? step.launch.workspaceBytes : 0);
  return most;
}

bool Program::usesOneDnn() const {
  return llvm::any_of(steps, [](const ProgramStep &step) { return step.call && !step.gpu; });
}

bool Program::hasOutputWith(int64_t flag) const {
  return llvm::any_of(variants[0].outputs,
                      [&](const ProgramTensor &output) { return output.flags & flag; });
}

bool Program::hasControlFlow() const {
  return llvm::any_of(steps,
                      [](const ProgramStep &step) { return step.kind >= StepKind::Measure; });
}

bool Program::hasRanges() const {
  return llvm::any_of(variants, std::mem_fn(&ProgramVariant::hasRanges));
}

} // namespace ingot
