#include "passes/select/cpu/LayerCost.h"

#include "ops/dialect/Ops.h"
#include "passes/select/cpu/Winograd.h"

namespace ingot::cpu {

/// How long a step on four bytes takes, where one on a float takes 1. Intel's AVX-512 has fewer
/// ports for the three instructions of `pairs`.
static double costOfWord(CpuAttr target) {
  if (target.getByteDot() == ByteDot::Pairs)
    return target.getVectorBytes() == 64 ? 3 : 2.2;
  return target.getByteDot() == ByteDot::None ? 8 : 1;
}

LayerCost LayerCost::of(Operation *op, CpuAttr target, bool allowsWinograd) {
  constexpr double weightBytesPerCycle = 10, cyclesToRound = 3, cyclesToScale = 1,
                   cyclesOfKernel = 100;
  auto usual = [](const Size &size) { return std::max<int64_t>(size.typical(), 1); };
  auto conv = dyn_cast<ConvOp>(op);
  Sizes result = sizesOf(op->getResult(0));
  int64_t groups = conv ? conv.getGeometry().groups : 1,
          taps = conv ? product(conv.getGeometry().taps()) : 1;
  int64_t channels =
      usual(conv ? conv.getGeometry().channelsPerGroup() : cast<MatmulOp>(op).getDepth());
  int64_t rows = usual(result.dropBack().product()), columns = usual(result.back() / groups);

  auto cyclesOf = [&](int64_t steps, double costOfStep) {
    double arithmetic = RegisterTile::choose({DType::F32, rows, steps, columns}, target)
                            .cycles(rows, columns, DType::F32, target) *
                        costOfStep;
    return static_cast<double>(groups * steps) *
           std::max(arithmetic, static_cast<double>(4 * columns) / weightBytesPerCycle);
  };
  auto vectorsOf = [&](Value value) {
    return static_cast<double>(ceilDiv(usual(countOf(value)), target.getLanes(DType::F32)));
  };
  LayerCost cost{cyclesOf(taps * channels, 1),
                 cyclesOf(taps * ceilDiv(channels, 4), costOfWord(target)) + cyclesOfKernel +
                     cyclesToRound * vectorsOf(op->getOperand(0)) +
                     cyclesToScale * vectorsOf(op->getResult(0))};
  // Rows are also searched for their scales.
  if (constexpr double cyclesAcrossLanes = 30; !conv)
    cost.inBytes += vectorsOf(op->getOperand(0)) + cyclesAcrossLanes * static_cast<double>(rows);
  if (!conv)
    return cost;
  ConvGeometry g = conv.getGeometry();
  if (g.isDepthwise())
    cost.inFloats = cost.inBytes = static_cast<double>(taps) * vectorsOf(conv);
  else if (ConvAlgorithm best = ConvAlgorithm::rank(g, /*hasFixedFilter=*/true, target)[0];
           !best.isDirect() && allowsWinograd)
    cost.inFloats = best.cycles;
  return cost;
}

} // namespace ingot::cpu
