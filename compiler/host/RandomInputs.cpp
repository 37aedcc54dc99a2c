#include "compiler/host/RandomInputs.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Signature.h"

#include <random>

namespace ingot {

static IntegerRange guessRange(BlockArgument input, const DimensionValues &dimensions) {
  DType type = dtypeOf(input);
  int64_t bits = std::min<int64_t>(8 * byteSizeOf(type), 16), rows = INT64_MAX;
  bool mayBeMask = false;
  llvm::SetVector<Value> reached;
  reached.insert(input);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      Operation *user = use.getOwner();
      if (user->getNumResults() == 0)
        continue;
      Value result = user->getResult(0);
      if (isa<GatherOp, ScatterOp>(user) && use.getOperandNumber() == 1)
        rows = std::min(
            rows,
            sizesOf(isa<GatherOp>(user) ? user->getOperand(0) : result)[1].evaluate(dimensions));
      else if (isFloat(dtypeOf(result)) || dtypeOf(result) == DType::Bool)
        mayBeMask |= isa<CastOp>(user);
      else
        reached.insert(result);
    }
  }
  IntegerRange all = isUnsigned(type) ? IntegerRange{0, static_cast<int64_t>(llvm::maxUIntN(bits))}
                                      : IntegerRange{llvm::minIntN(bits), llvm::maxIntN(bits)};
  if (rows != INT64_MAX)
    return {0, std::clamp<int64_t>(rows - 1, 1, byteSizeOf(type) > 2 ? INT32_MAX : all.most)};
  // A narrow type that becomes floats holds pixels or sound.
  return mayBeMask && byteSizeOf(type) > 2 ? IntegerRange() : all;
}

IntegerRanges guessIntegerRanges(func::FuncOp main, const DimensionValues &dimensions) {
  IntegerRanges ranges;
  for (BlockArgument argument : main.getArguments())
    if (DType type = dtypeOf(argument);
        !isFloat(type) && type != DType::Bool && Port::ofArgument(argument).role() == Role::Input)
      ranges[Port::ofArgument(argument).name().str()] = guessRange(argument, dimensions);
  return ranges;
}

bool narrowRanges(IntegerRanges &ranges) {
  bool hasChanged = false;
  for (auto &[name, range] : ranges) {
    hasChanged |= range.least < 0 || range.most > 1;
    range = {0, std::max<int64_t>(range.most / 8, 1)};
  }
  return hasChanged;
}

void fillRandomly(NamedTensors &tensors, uint64_t seed, const IntegerRanges &ranges) {
  std::mt19937_64 generator(seed);
  std::uniform_real_distribution<double> real(-1, 1);
  for (auto &[name, tensor] : tensors) {
    IntegerRange range = ranges.contains(name) ? ranges.at(name) : IntegerRange();
    std::uniform_int_distribution<int64_t> integer(range.least, range.most);
    for (int64_t i = 0, count = tensor.size(); i < count; ++i) {
      if (isFloat(tensor.dtype()))
        tensor.setReal(i, real(generator));
      else
        tensor.setInteger(i, integer(generator));
    }
  }
}

} // namespace ingot
