#include "compiler/artifact/KernelWork.h"

#include "ops/dialect/Decisions.h"
#include "ops/dialect/Ops.h"

#include "llvm/ADT/TypeSwitch.h"

namespace ingot {

Size countMultiplyAdds(Operation *op) {
  auto convolution = [](auto conv) {
    ConvGeometry g = conv.getGeometry();
    return g.features.product() * product(ArrayRef(g.filter).drop_back());
  };
  return llvm::TypeSwitch<Operation *, Size>(op)
      .Case<ConvOp, ConvTransposeOp, ConvFilterOp>(convolution)
      .Case([](MatmulOp matmul) { return countOf(matmul) * matmul.getDepth(); })
      .Case([](GemmOp product) {
        return countOf(product) * sizesOf(product.getLhs()).takeBack(2)[!product.getTransposeLhs()];
      })
      .Case([](DnnConvOp conv) {
        auto [image, filter, features] = conv.getTensors();
        return countOf(features) * sizesOf(filter).dropFront().product();
      })
      .Case([](WordMatmulOp product) {
        return countOf(product) * sizesOf(product.getLhs()).back() * product.getFactorsPerWord();
      })
      .Case([](BlockMatmulOp product) {
        return countOf(product) * sizesOf(product.getCodes())[1] * product.getBlockLength();
      })
      .Case([](WinogradOp winograd) {
        return countOf(winograd) * product(winograd.getTaps()) *
               (sizesOf(winograd.getImage()).back() / shapeOf(winograd.getFilter())[1]);
      })
      .Default(Size(0));
}

static Size countDoneMultiplyAdds(Operation *op) {
  if (getSchedule(op) == Schedule::Strassen)
    return countMultiplyAdds(op) / 8 * 7;
  auto winograd = dyn_cast<WinogradOp>(op);
  if (!winograd)
    return countMultiplyAdds(op);
  Sizes result = sizesOf(winograd), filter = sizesOf(winograd.getFilter());
  auto [down, across] = winograd.getAxes();
  return result[0] * down.countTiles(result[1]) * across.countTiles(result[2]) * result[3] *
         filter[0] * filter[3];
}

static StringRef findKind(Block &body) {
  bool overlaps = llvm::any_of(body.getOps<WindowsOp>(),
                               [](WindowsOp op) { return product(op.getSizes()) > 1; });
  auto holds = [&](auto isWanted) { return llvm::any_of(body.without_terminator(), isWanted); };
  Schedule schedule = getKernelSchedule(body);
  if (schedule == Schedule::Matmul)
    return overlaps ? "convolution" : "product";
  if (schedule != Schedule::Elements)
    return isAttention(schedule) ? "attention" : stringifyEnum(schedule);
  if (holds([](Operation &op) { return op.hasTrait<IsContraction>(); }))
    return "untiled product";
  if (holds([](Operation &op) { return op.hasTrait<IsReduction>(); }))
    return overlaps ? "pool" : "reduction";
  bool computes = holds([](Operation &op) { return op.hasTrait<IsElementwise>(); });
  return computes ? "elementwise" : "rearrangement";
}

KernelWork KernelWork::of(Block &body) {
  KernelWork work{findKind(body)};
  for (Operation &op : body) {
    work.flops += countMultiplyAdds(&op) * 2;
    work.doneFlops += countDoneMultiplyAdds(&op) * 2;
  }
  return work;
}

} // namespace ingot
