// Drives samples.mlir, the one table behind every op's forward and gradient tests.

#include "compiler/driver/Compiler.h"
#include "compiler/host/LoadedModel.h"
#include "compiler/host/RandomInputs.h"
#include "compiler/host/Reference.h"
#include "compiler/io/Files.h"
#include "ops/dialect/Interfaces.h"

#include "mlir/Pass/PassManager.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <regex>

using namespace ingot;

namespace {

void require(Error error) {
  if (error)
    FAIL(llvm::toString(std::move(error)));
}

template <typename T>
T require(Expected<T> value) {
  if (!value)
    FAIL(llvm::toString(value.takeError()));
  return std::move(*value);
}

/// The table, with `dtype` for its element type.
class Samples {
public:
  Samples(StringRef dtype, const std::string &backend, StringRef device = "cpu:0")
      : compiler("samples.mlir", {.backends = {backend}}) {
    std::string text = require(readFile("samples.mlir"))->getBuffer().str();
    text = std::regex_replace(text, std::regex("xf64"), "x" + dtype.str());
    TemporaryDirectory folder = require(TemporaryDirectory::create());
    std::string path = joinPath(folder.path(), "samples.mlir");
    require(writeFile(path, [&](auto &out) { out << text << "func.func @main() { return }"; }));
    table = std::move(require(compiler.readGraphs(path))[0]);
    table->lookupSymbol(mainName)->erase();
    auto place = DeviceAttr::fromString(table->getContext(), device);
    table->walk([&](Operation *op) { op->setLoc(withDevice(op->getLoc(), place)); });
  }

  auto functions() { return table->getOps<func::FuncOp>(); }

  /// A module with `sample` as @main, and the gradients of all its floats.
  static mlir::OwningOpRef<ModuleOp> differentiate(func::FuncOp sample) {
    mlir::OwningOpRef<ModuleOp> module = ModuleOp::create(sample.getLoc());
    func::FuncOp main = sample.clone();
    module->push_back(main);
    main.setName(mainName);
    OpBuilder b(main);
    DifferentiatePassOptions requests;
    for (BlockArgument argument : main.getArguments()) {
      std::string name = "x" + std::to_string(argument.getArgNumber());
      main.setArgAttr(argument.getArgNumber(), attr::name.name, b.getStringAttr(name));
      if (isFloat(dtypeOf(argument)))
        requests.written.push_back(name);
    }
    main.setResultAttr(0, attr::name.name, b.getStringAttr("y"));
    mlir::PassManager passes(sample.getContext());
    passes.addNestedPass<func::FuncOp>(createDifferentiatePass(requests));
    REQUIRE(succeeded(passes.run(*module)));
    return module;
  }

  static NamedTensors makeInputs(ModuleOp graph) {
    auto main = graph.lookupSymbol<func::FuncOp>(mainName);
    NamedTensors inputs;
    for (BlockArgument argument : main.getArguments())
      inputs[Port::ofArgument(argument).name().str()] = Tensor(argument.getType());
    fillRandomly(inputs, 1, guessIntegerRanges(main));
    for (auto &[name, tensor] : inputs)
      for (int64_t i = 0; main->hasAttr("positive") && i < tensor.size(); ++i)
        tensor.setReal(i, tensor.real(i) + 1.5);
    return inputs;
  }

  NamedTensors runCompiled(ModuleOp graph, const NamedTensors &inputs) {
    TemporaryDirectory directory = require(TemporaryDirectory::create());
    require(compiler.compile(graph, {}, directory.path()));
    std::unique_ptr<LoadedModel> model = require(LoadedModel::load(directory.path(), 2));
    require(model->bind(inputs, "the sample's inputs"));
    model->poison(0xFF);
    require(model->run());
    return model->results();
  }

private:
  Compiler compiler;
  mlir::OwningOpRef<ModuleOp> table;
};

NamedTensors interpret(ModuleOp graph, const NamedTensors &inputs) {
  FailureOr<NamedTensors> results = runReference(graph, inputs, {}, 0);
  REQUIRE(succeeded(results));
  return *results;
}

/// The gradient of `dot(y, head_grad.0)` by central differences.
Tensor estimateGradient(ModuleOp graph, NamedTensors &inputs, const std::string &name) {
  constexpr double step = 1e-6;
  Tensor x = inputs[name], gradient(x.dtype(), x.shape());
  std::vector<double> seed = inputs["head_grad.0"].reals();
  auto objectiveAt = [&](int64_t i, double value) {
    x.setReal(i, value);
    std::vector<double> y = interpret(graph, inputs)["y"].reals();
    return std::inner_product(y.begin(), y.end(), seed.begin(), 0.0);
  };
  for (int64_t i = 0; i < x.size(); ++i) {
    double centre = x.real(i), above = objectiveAt(i, centre + step);
    gradient.setReal(i, (above - objectiveAt(i, centre - step)) / (2 * step));
    x.setReal(i, centre);
  }
  return gradient;
}

void checkClose(StringRef name, const Tensor &actual, const Tensor &expected, double tolerance) {
  Difference difference = measureDifference(actual, expected);
  INFO(name.str() << ": " << difference.worst);
  CHECK(difference.error <= tolerance);
}

} // namespace

TEST_CASE("every op has a sample and a gradient") {
  Samples samples("f64", "generated");
  DenseSet<mlir::OperationName> sampled;
  for (func::FuncOp sample : samples.functions())
    for (Operation &op : sample.front())
      sampled.insert(op.getName());
  MLIRContext *context = sampled.begin()->getContext();
  for (mlir::RegisteredOperationName op : context->getRegisteredOperationsByDialect("ingot")) {
    // Passes make these after differentiation; the random graphs cover them.
    if (!op.hasInterface<TensorOp>() || op.hasTrait<IsInternal>())
      continue;
    // It needs a function to link, as in test_custom_operators.py.
    if (op.getStringRef() == "ingot.call")
      continue;
    INFO(op.getStringRef().str());
    CHECK(sampled.contains(op));
    CHECK(op.hasInterface<Differentiable>());
  }
}

TEST_CASE("compiled gradients match finite differences") {
  Samples samples("f64", "generated");
  for (func::FuncOp sample : samples.functions()) {
    INFO(sample.getName().str());
    mlir::OwningOpRef<ModuleOp> graph = Samples::differentiate(sample);
    NamedTensors inputs = Samples::makeInputs(*graph);
    for (const auto &[name, actual] : samples.runCompiled(*graph, inputs)) {
      if (StringRef variable = name; variable.consume_front("grad."))
        checkClose(name, actual, estimateGradient(*graph, inputs, variable.str()), 1e-7);
      else
        checkClose(name, actual, interpret(*graph, inputs)[name], 1e-13);
    }
  }
}

TEST_CASE("every back end matches the interpreter in float32") {
  std::string backend = GENERATE("generated", "onednn", "cuda");
  Samples samples =
      backend == "cuda" ? Samples("f32", "generated", "cuda:0") : Samples("f32", backend);
  for (func::FuncOp sample : samples.functions()) {
    INFO(backend << ", " << sample.getName().str());
    mlir::OwningOpRef<ModuleOp> graph = Samples::differentiate(sample);
    NamedTensors inputs = Samples::makeInputs(*graph), expected = interpret(*graph, inputs);
    for (const auto &[name, actual] : samples.runCompiled(*graph, inputs))
      checkClose(name, actual, expected[name], 2e-6);
  }
}
