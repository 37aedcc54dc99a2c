#include "passes/select/cpu/Strassen.h"

#include "ops/dialect/Ops.h"
#include "ops/dialect/Questions.h"
#include "ops/dialect/Signature.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

/// Recurrent layers have the steps first, and the samples next.
static bool isBatchFirst(Operation *layer, const Sizes &sizes) {
  auto function = layer->getParentOfType<func::FuncOp>();
  if (auto samples = attr::batchSize.get(function))
    return samples.getInt() == 1 ||
           (sizes[0].isMultipleOf(samples.getInt()) && sizes[1] != samples.getInt());
  return llvm::all_of(function.getArguments(), [](BlockArgument argument) {
    return Port::ofArgument(argument).role() != Role::Input || rankOf(argument) < 2 ||
           sizesOf(argument)[0] == 1;
  });
}

/// How many neighbouring rows are the pixels or the tokens of one sample; 1 if that is not known.
/// The two rows of a pair share their NaNs, and round each other, which samples must not.
static Size countRowsOfSample(Operation *layer) {
  if (auto conv = dyn_cast<ConvOp>(layer))
    return conv.getGeometry().featureSize().product();
  auto matmul = dyn_cast<MatmulOp>(layer);
  if (!matmul || matmul.getTransposeLhs() || rankOf(matmul) != 2)
    return 1;
  Value rows = skipReshapes(matmul.getLhs());
  if (rankOf(rows) < 3 && matmul->hasOneUse() && isa<ReshapeOp>(*matmul->user_begin()))
    rows = matmul->user_begin()->getResult(0);
  Sizes sizes = sizesOf(rows);
  if (sizes.size() < 3 || !sizesOf(matmul)[0].isMultipleOf(sizes[0]) || !isBatchFirst(layer, sizes))
    return 1;
  return sizesOf(matmul)[0] / sizes[0];
}

static MatmulOp findTiledProduct(Value generated) {
  Operation *op = generated.getDefiningOp();
  while (isa<ReshapeOp, TransposeOp, ReduceOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return getSchedule(op) == Schedule::Matmul ? dyn_cast<MatmulOp>(op) : nullptr;
}

void considerStrassen(Operation *layer, Value generated) {
  constexpr int64_t shortestRun = 32, shortestSum = 96;
  MatmulOp op = findTiledProduct(generated);
  // The sums of windows are taken along their channels.
  if (auto conv = dyn_cast<ConvOp>(layer);
      conv && conv.getGeometry().channelsPerGroup() % getCpu(layer).getLanes(DType::F32) != 0)
    return;
  if (!op || usesVaryingSizes(op) || dtypeOf(op.getType()) != DType::F32)
    return;
  CpuAttr target = getCpu(op);
  Product whole = Product::of(op.getLhs(), sizesOf(op).back());
  RegisterTile plain = RegisterTile::of(op);
  int64_t run = countRowsOfSample(layer).constant(), lanes = target.getLanes(whole.type);
  int64_t rows = whole.rows.constant(), depth = whole.depth.constant(),
          columns = whole.columns.constant();
  if (run < shortestRun || depth < shortestSum || depth % (2 * lanes) != 0 ||
      columns % (2 * plain.columns) != 0)
    return;

  // Each block sums the weights again, and its sums of rows must stay in the shared cache.
  constexpr int64_t mostPairs = 264;
  int64_t pairs = rows / run * ceilDiv(run, 2), blocks = ceilDiv(pairs, mostPairs);
  // Threads that share a block each sum its rows, which few columns do not repay.
  if (constexpr int64_t fewestPairs = 48; columns < depth && pairs >= 2 * fewestPairs)
    blocks = roundUp(blocks, 2);
  Product quarter{whole.type, ceilDiv(pairs, blocks), depth / 2, columns / 2};
  RegisterTile tile =
      RegisterTile::choose(quarter, target, [&](int64_t width) { return width == plain.columns; });

  // In cycles for each register of AVX2 that is stored. The sums are bound by the caches, which are
  // no wider beside AVX-512, and on Intel's servers slower.
  double slowness = target.getVectorBytes() == 64 ? 2.5 : 1;
  // Neighbouring pixels are of like size, but tokens are not.
  bool balances = !isa<ConvOp>(layer);
  double ofRows = balances ? 5 : 2.5, ofPanels = 1.25, ofResults = 3.5;
  auto vectors = [&](int64_t count) {
    return 7 * slowness * static_cast<double>(ceilDiv(count, lanes));
  };
  double withSums = 7 * tile.cycles(quarter.rows, quarter.columns, whole.type, target) *
                        static_cast<double>(blocks * quarter.depth.constant()) +
                    ofRows * vectors(pairs * depth / 2) +
                    ofPanels * vectors(blocks * depth * columns / 4) +
                    ofResults * vectors(pairs * columns / 2);
  double without = plain.cycles(rows, columns, whole.type, target) * static_cast<double>(depth);
  constexpr double leastGain = 1.035;
  bool pays = withSums * leastGain < without;
  if (!decide(op.getLoc(), Topic::Tile, "algorithm of " + whole.str(), std::array{pays, !pays},
              [](bool uses) { return std::string(uses ? "strassen" : "direct"); }))
    return;

  int64_t panels = columns / (2 * tile.columns);
  int64_t fitting =
      target.getCacheBytes() / 2 / (2 * depth * tile.columns * byteSizeOf(whole.type));
  int64_t shared = panels / ceilDiv(fewestBlockUnits, blocks * whole.batches.constant());
  int64_t group = std::clamp<int64_t>(fitting, 1, std::max<int64_t>(shared, 1));
  group = decideCount(op.getLoc(), Topic::Block, "panels of " + whole.str() + " by strassen",
                      {group, group * 2, group * 4}, panels);
  if (balances)
    attr::balancesRows.set(op, mlir::UnitAttr::get(op.getContext()));
  setTiling(op, Schedule::Strassen, {tile.rows, tile.columns},
            {quarter.rows.constant(), group * tile.columns, run});
}

} // namespace ingot::cpu
