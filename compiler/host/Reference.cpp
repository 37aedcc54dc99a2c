#include "compiler/host/Reference.h"

#include "compiler/artifact/Weights.h"
#include "ops/dialect/Signature.h"
#include "ops/interpreter/Interpreter.h"

#include <cmath>

namespace ingot {

static FailureOr<Tensor> findArgument(func::FuncOp main, unsigned number,
                                      const NamedTensors &inputs, const NamedTensors &weights,
                                      uint64_t seed) {
  Port port = Port::ofArgument(main, number);
  Tensor value(port.type);
  if (port.role() == Role::Seed) {
    value.setInteger(0, static_cast<int64_t>(seed));
    return value;
  }
  for (const std::string &name : {"state." + port.name().str(), port.name().str()})
    if (const auto *found = inputs.find(name); found != inputs.end() &&
                                               found->second.shape() == value.shape() &&
                                               port.role() != Role::Weight)
      return found->second.converted(value.dtype());
  // The compiled model has taken all the inputs that matter; a loss ignores its head gradient.
  return port.isStored() ? getStoredValue(main, number, weights) : value;
}

FailureOr<NamedTensors> runReference(ModuleOp graph, const NamedTensors &inputs,
                                     const NamedTensors &weights, uint64_t seed) {
  auto main = graph.lookupSymbol<func::FuncOp>(mainName);
  SmallVector<Tensor> arguments;
  for (unsigned i = 0; i < main.getNumArguments(); ++i) {
    FailureOr<Tensor> argument = findArgument(main, i, inputs, weights, seed);
    if (failed(argument))
      return failure();
    arguments.push_back(*argument);
  }
  FailureOr<SmallVector<Tensor>> results = interpret(main.front(), arguments);
  if (failed(results))
    return failure();
  NamedTensors named;
  for (auto [i, result] : llvm::enumerate(*results))
    named[Port::ofResult(main, i).name().str()] = result;
  return named;
}

double largestMagnitude(const Tensor &tensor) {
  double largest = 0;
  for (int64_t i = 0, count = tensor.size(); i < count; ++i)
    if (std::isfinite(tensor.real(i)))
      largest = std::max(largest, std::abs(tensor.real(i)));
  return largest;
}

Difference measureDifference(const Tensor &actual, const Tensor &expected, double leastScale) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape())
    return {HUGE_VAL, "the type or shape differs"};
  double scale = std::max(leastScale, largestMagnitude(expected)), largest = 0;
  int64_t worst = 0;
  for (int64_t i = 0, count = expected.size(); i < count; ++i) {
    double got = actual.real(i), want = expected.real(i), error = std::abs(got - want);
    if (!isFloat(expected.dtype()))
      error = actual.integer(i) == expected.integer(i) ? 0 : HUGE_VAL;
    else if (std::isnan(error))
      error = got == want || (std::isnan(got) && std::isnan(want)) ? 0 : HUGE_VAL;
    if (error > largest) {
      largest = error;
      worst = i;
    }
  }
  if (largest == 0)
    return {};
  Integers index = rowMajorStrides(expected.shape());
  for (auto [position, size] : llvm::zip(index, expected.shape()))
    position = worst / position % size;
  return {largest / scale,
          llvm::formatv("element {0} is {1:e8}, but should be {2:e8}", formatShape(index),
                        actual.real(worst), expected.real(worst))};
}

} // namespace ingot
