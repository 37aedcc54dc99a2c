#include "compiler/frontend/eager/EagerGraph.h"

#include "ops/dialect/Signature.h"

namespace ingot {

EagerGraph::EagerGraph(GraphBuilder &builder, const ImportOptions &options)
    : builder(builder), options(options), limits(options) {
  constants.probedBatch = options.probedBatch;
  if (options.onValueRead)
    constants.onArgumentRead = [&](Value argument) {
      options.onValueRead(getNodeNames(argument.getLoc()).front());
    };
}

Value EagerGraph::getSeed() {
  if (!seed)
    seed = builder.addArgument(seedName, DType::I64, 1, Role::Seed);
  return seed;
}

Expr EagerGraph::random(ExprBuilder &b, const Sizes &shape) {
  return b.createAs<UniformRandomOp>(DType::F32, shape, getSeed(), draws++);
}

Value EagerGraph::getWeight(StringRef name, DType dtype, bool isTrainable) {
  Value &argument = weights[name];
  if (argument)
    return argument;
  const Tensor &value = *findArray(options.weights, name.str());
  BlockArgument added = builder.addArgument(name, dtype, value.shape(), Role::Weight);
  if (!isTrainable)
    builder.markAsStatistic(added);
  constants.addArgument(added, value.converted(dtype), /*isWeight=*/true);
  return argument = added;
}

Value EagerGraph::fold(ExprBuilder &b, Value value) {
  if (!value || b.failed() || value.getDefiningOp<ConstantOp>())
    return value;
  if (constants.followsVaryingSizes(value, Constants::Source::Literals))
    return foldSizes(b, value);
  if (countOf(value) != 1)
    return value;
  std::optional<Tensor> known = constants.evaluate(value, Constants::Source::Literals);
  return known ? buildLiteral(b, *known) : value;
}

/// What is the same in every run becomes a literal, and integers that are not become sizes. Either
/// way, no kernel has to repeat the arithmetic.
Value EagerGraph::foldSizes(ExprBuilder &b, Value value) {
  if (std::optional<Tensor> known = constants.evaluate(value, Constants::Source::Literals))
    return buildLiteral(b, *known);
  bool isInteger = !isFloat(dtypeOf(value)) && dtypeOf(value) != DType::Bool;
  auto numbers = isInteger ? constants.listNumbers(value) : std::nullopt;
  if (!numbers)
    return value;
  Sizes sizes;
  for (const Number &number : *numbers) {
    std::optional<Size> size = number.asSize();
    if (!size)
      return value;
    sizes.push_back(*size);
  }
  return buildIntegers(b, sizes).cast(dtypeOf(value)).reshape(sizesOf(value));
}

void dropUnneeded(func::FuncOp main, const ImportOptions &options) {
  eraseDeadOps(main.front());
  eraseUnusedArguments(main, [&](BlockArgument argument) {
    Port port = Port::ofArgument(argument);
    return (port.role() != Role::Input || !options.outputs.empty()) && port.role() != Role::State &&
           !llvm::is_contained(options.differentiated, port.name());
  });
}

} // namespace ingot
