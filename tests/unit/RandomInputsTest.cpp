#include "compiler/host/RandomInputs.h"
#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"

#include "mlir/Parser/Parser.h"

#include <catch2/catch_test_macros.hpp>

using namespace ingot;

TEST_CASE("random integers fill the range that their use allows") {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<IngotDialect, func::FuncDialect>();
  auto module = mlir::parseSourceString<ModuleOp>(R"(
    !ids = tensor<4000xi64>
    func.func @main(%table: tensor<1x50x2xf32>, %ids: !ids {ingot.name = "ids"},
        %mask: !ids {ingot.name = "mask"}, %number: !ids {ingot.name = "number"},
        %pixel: tensor<4000xui8> {ingot.name = "pixel"}) {
      %0 = ingot.abs %ids : !ids
      %1 = ingot.gather %table, %0 : (tensor<1x50x2xf32>, !ids) -> tensor<1x4000x2xf32>
      %2 = ingot.cast %mask : (!ids) -> tensor<4000xf32>
      %3 = ingot.mul %number, %number : !ids
      %4 = ingot.cast %pixel : (tensor<4000xui8>) -> tensor<4000xf32>
      return
    })",
                                                  &context);
  REQUIRE(module);
  NamedTensors inputs;
  for (BlockArgument argument : mainOf(*module).getArguments().drop_front())
    inputs[Port::ofArgument(argument).name().str()] = Tensor(argument.getType());
  IntegerRanges ranges = guessIntegerRanges(mainOf(*module));
  auto spanOf = [&](const char *name) {
    fillRandomly(inputs, 0, ranges);
    auto [least, most] = std::ranges::minmax(inputs[name].reals());
    return std::pair(least, most);
  };

  CHECK(spanOf("ids") == std::pair(0.0, 49.0));
  CHECK(spanOf("mask") == std::pair(0.0, 1.0));
  CHECK(spanOf("pixel") == std::pair(0.0, 255.0));
  CHECK(spanOf("number").first < -30000);
  CHECK(spanOf("number").second > 30000);

  while (narrowRanges(ranges))
    ;
  CHECK(spanOf("number") == std::pair(0.0, 1.0));
}
