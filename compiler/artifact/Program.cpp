#include "compiler/artifact/Program.h"

#include "compiler/codegen/cpu/OneDnn.h"
#include "ops/plan/Plan.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {
namespace {

double countFlops(func::FuncOp kernel) {
  auto convolution = [](auto op) {
    ConvGeometry g = op.getGeometry();
    return static_cast<double>(product(g.features)) *
           static_cast<double>(product(ArrayRef(g.filter).drop_back()));
  };
  double products = 0;
  for (Operation &op : kernel.front())
    products += llvm::TypeSwitch<Operation *, double>(&op)
                    .Case<ConvOp, ConvTransposeOp, ConvFilterOp>(convolution)
                    .Case([](MatmulOp matmul) {
                      return static_cast<double>(matmul.getType().getNumElements()) *
                             static_cast<double>(matmul.getDepth());
                    })
                    // Counted as the direct algorithm would do them.
                    .Case([](WinogradOp winograd) {
                      uint64_t taps = winograd.getSide() - winograd.getTile() + 1;
                      return static_cast<double>(winograd.getType().getNumElements()) *
                             static_cast<double>(taps * taps * shapeOf(winograd.getImage()).back());
                    })
                    .Default(0.0);
  return 2 * products;
}

class ProgramBuilder {
public:
  ProgramBuilder(Program &program, ModuleOp planned, const WeightsFile &weights)
      : program(program), symbols(planned), main(symbols.lookup<func::FuncOp>(mainName)),
        weights(weights) {}

  void addTensors() {
    for (unsigned i = 0; i < main.getNumArguments(); ++i) {
      Role role = Port::ofArgument(main, i).role();
      arguments.push_back({abi::FirstTensor + std::ssize(program.inputs), 0});
      if (role == Role::Weight)
        arguments.back() = {abi::Weights, weights.offsetOf(i)};
      else if (role == Role::Seed)
        arguments.back() = {abi::Seed, 0};
      else if (role != Role::State)
        program.inputs.push_back(describe(Port::ofArgument(main, i), i));
      program.isRandom |= role == Role::Seed;
    }
    for (auto [i, updated] : llvm::enumerate(getUpdatedArguments(main))) {
      program.outputs.push_back(describe(Port::ofResult(main, i), updated));
      program.outputs.back().flags |= updated ? INGOT_TENSOR_STATE : 0;
    }
  }

  void addSteps(const llvm::StringMap<cpu::Workload> &workloads) {
    for (Operation &op : symbols.lookup<func::FuncOp>(planName).front()) {
      if (auto arena = dyn_cast<plan::ArenaOp>(op))
        program.arenas.push_back({arena.getDevice(), program.arenaBytes(),
                                  arena.getBytesAttr().getInt(),
                                  arena.getPeakLiveBytesAttr().getInt()});
      else if (auto launch = dyn_cast<plan::LaunchOp>(op))
        addLaunch(launch, workloads.lookup(launch.getKernel()));
      else if (auto copy = dyn_cast<plan::CopyOp>(op))
        addCopy(copy);
      program.hasBackward |= isa<plan::BackwardOp>(op);
      if (!program.hasBackward)
        program.forwardStepCount = program.steps.size();
    }
  }

private:
  /// `argument` is the one whose stored value, if any, the tensor starts from.
  ProgramTensor describe(const Port &port, std::optional<unsigned> argument) {
    ProgramTensor tensor{port.name().str(), dtypeOf(port.type),
                         Shape(cast<ShapedType>(port.type).getShape()), port.role(), port.device()};
    tensor.flags = port.isBackward() ? INGOT_TENSOR_BACKWARD : 0;
    if (argument && Port::ofArgument(main, *argument).isStored()) {
      tensor.flags |= INGOT_TENSOR_STORED;
      tensor.storedOffset = weights.offsetOf(*argument);
    }
    return tensor;
  }

  abi::Operand locate(Value buffer) {
    plan::Extent extent = plan::getExtent(buffer);
    int64_t at = extent.root.getAtAttr().getInt();
    abi::Operand operand{abi::FirstTensor + std::ssize(program.inputs) + at, 0};
    if (extent.root.getSpace() == Space::Input || extent.root.getSpace() == Space::Weights)
      operand = arguments[at];
    for (const ProgramArena &arena : program.arenas)
      if (extent.root.getSpace() == Space::Arena && arena.device == extent.root.getDevice())
        operand = {abi::Arena, arena.offset + at};
    operand.offset += extent.offset;
    return operand;
  }

  ProgramStep &addStep(Operation *op, ValueRange buffers) {
    ProgramStep &step = program.steps.emplace_back();
    step.nodes = getNodeNames(op->getLoc());
    step.device = plan::getExtent(buffers.back()).root.getDevice();
    for (Value buffer : buffers) {
      step.operands.push_back(locate(buffer));
      step.bytes += byteSizeOf(buffer.getType());
    }
    return step;
  }

  void addLaunch(plan::LaunchOp launch, cpu::Workload workload) {
    auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
    SmallVector<Value> buffers = launch.getOperands();
    Operation *libraryOp = findLibraryOp(kernel);
    if (libraryOp) {
      // A kernel lists a value once, even where it is both operands.
      auto input = [&](unsigned i) {
        return launch.getInputs()[cast<BlockArgument>(libraryOp->getOperand(i)).getArgNumber()];
      };
      buffers = {input(0), input(1), launch.getOutputs()[0]};
    }
    ProgramStep &step = addStep(launch, buffers);
    step.kernel = launch.getKernel();
    step.call = libraryOp ? cpu::describeForOneDnn(libraryOp) : std::nullopt;
    step.workload = workload;
    step.flops = countFlops(kernel);
  }

  void addCopy(plan::CopyOp copy) {
    ProgramStep &step = addStep(copy, copy.getOperands());
    step.sourceDevice = plan::getExtent(copy.getSource()).root.getDevice();
    step.workload.units = step.workload.grain = byteSizeOf(copy.getSource().getType());
  }

  Program &program;
  mlir::SymbolTable symbols;
  func::FuncOp main;
  const WeightsFile &weights;
  /// Where each argument of @main lies.
  std::vector<abi::Operand> arguments;
};

} // namespace

Operation *findLibraryOp(func::FuncOp kernel) {
  Operation &first = kernel.front().front();
  return first.hasAttr(attr::library) ? &first : nullptr;
}

Program Program::build(ModuleOp planned, StringRef name, const cpu::Target &target,
                       const WeightsFile &weights,
                       const llvm::StringMap<cpu::Workload> &workloads) {
  Program program{.name = name.str(),
                  .target = target,
                  .weightsBytes = weights.bytes(),
                  .fingerprint = weights.fingerprint()};
  ProgramBuilder builder(program, planned, weights);
  builder.addTensors();
  builder.addSteps(workloads);
  return program;
}

int64_t Program::scratchBytes() const {
  int64_t most = 0;
  for (const ProgramStep &step : steps)
    most = std::max(most, step.workload.scratchBytes);
  return roundUp(most, INGOT_ARENA_ALIGNMENT);
}

bool Program::usesLibrary() const {
  return llvm::any_of(steps, [](const ProgramStep &step) { return step.call.has_value(); });
}

} // namespace ingot
