// Hands the functions of Attention.cuh their operands, and all that lies around the softmax.

#include "compiler/codegen/cuda/Accessors.h"
#include "compiler/codegen/cuda/Schedule.h"
#include "runtime/include/Abi.h"

namespace ingot::cuda {
namespace {

class AttentionSchedule {
public:
  AttentionSchedule(ThreadBuilder &b, const KernelResults &results, MatmulOp scores,
                    RowSoftmaxOp softmax, MatmulOp mix)
      : b(b), results(results), scores(scores), mix(mix), softmax(softmax),
        query{scores.getLhs(), scores.getTransposeLhs()},
        key{scores.getRhs(), !scores.getTransposeRhs()},
        value{mix.getRhs(), !mix.getTransposeRhs()}, heads(value.extents()[0]),
        queries(query.extents()[acrossAxis]), keys(mix.getDepth()),
        keyWidth(scores.getDepth().constant()), valueWidth(sizesOf(mix).back().constant()),
        tile(MatmulTile::of(mix)) {}

  /// Where the number of queries varies, each run takes the way that suits it.
  Launch build() {
    buildRules();
    Size inTiles = heads * ceilDiv(queries, tile.rows), singly;
    auto attendSingly = [&] { singly = callForEachQuery(heads * minOf(queries, fewRows)); };
    if (queries.min() > fewRows) {
      callForTiles();
      return {inTiles, tile.threads()};
    }
    if (queries.max() <= fewRows) {
      attendSingly();
      return {singly, tile.threads()};
    }
    b.branch(b.isBelow(queries, fewRows + 1), attendSingly, [&] { callForTiles(); });
    return {maxOf(singly, inTiles), tile.threads()};
  }

private:
  static constexpr DType f32 = DType::F32;

  void buildRules() {
    auto follow = [&](StringRef name, Value from, Value to) {
      return buildUser(b, name, {heads, queries, keys}, {}, f32, [&](ArrayRef<Index> at, Value x) {
        b.provide(from, locateInBatch(from, at), b.round(x, dtypeOf(from)));
        return b.read(to, locateInBatch(to, at));
      });
    };
    score = follow("score", scores, softmax.getInput());
    weigh = follow("weigh", softmax, mix.getLhs());
  }

  Value buildFinish(int64_t width) {
    return buildUser(b, "finish", {heads, queries, valueWidth}, {innerAxis, width}, f32,
                     [&](ArrayRef<Index> at, Value sum) {
                       results.finish(b, mix, locateInBatch(mix, at),
                                      b.round(sum, dtypeOf(mix.getType())));
                       return Value();
                     });
  }

  void call(const Twine &function, const Twine &layout, Run queryRun, Run keyRun, Run valueRun,
            Value finish, ValueRange more = {}) {
    Values arguments{b.number(heads),
                     b.number(queries),
                     b.number(keys),
                     query.buildReader(b, "query", queryRun),
                     key.buildReader(b, "key", keyRun),
                     value.buildReader(b, "value", valueRun),
                     score,
                     weigh,
                     finish};
    llvm::append_range(arguments, more);
    b.call(llvm::formatv("{0}<Head<{1}, {2}, {3}>, {4}>", function, keyWidth, valueWidth,
                         attr::dividesLast.get(scores) != nullptr, layout),
           {}, arguments);
  }

  void callForTiles() {
    Run queryRun = query.findRun(b), keyRun = key.findRun(b), valueRun = value.findRun(b);
    int64_t width = std::gcd(valueWidth, 4);
    call("attendInTiles",
         llvm::formatv("{0}, {1}, {2}, {3}, {4}", spell(tile), queryRun.str(), keyRun.str(),
                       valueRun.str(), width),
         queryRun, keyRun, valueRun, buildFinish(width));
  }

  /// Gives the number of blocks. Several share a query's keys, as long as the chip has room.
  Size callForEachQuery(const Size &items) {
    constexpr int64_t wantedBlocks = 256, fewestKeys = 128, mostParts = 32, statistics = 2;
    static_assert(wantedBlocks * sizeof(uint32_t) <= abi::counterBytes);
    Size parts = clamp(minOf(keys / fewestKeys, wantedBlocks / maxOf(items, 1)), 1, mostParts);
    Values split;
    if (!attr::dividesLast.get(scores) || parts.max() == 1)
      parts = 1;
    else
      split = {b.number(parts),
               b.takeWorkspace(wantedBlocks * (valueWidth + statistics) * byteSizeOf(f32))};
    Run along{innerAxis, std::gcd(keyWidth, 4)}, across{acrossAxis, std::gcd(valueWidth, 4)};
    call("attendEachQuery",
         llvm::formatv("{0}, {1}, {2}, {3}", tile.threads(), along.width, across.width,
                       abi::counterBytes),
         along, along, across, buildFinish(1), split);
    return items * parts;
  }

  ThreadBuilder &b;
  const KernelResults &results;
  MatmulOp scores, mix;
  RowSoftmaxOp softmax;
  ProductOperand query, key, value;
  Size heads, queries, keys;
  int64_t keyWidth, valueWidth;
  MatmulTile tile;
  /// From a product to what the softmax takes, and from what it gives to the weight of a value.
  Value score, weigh;
};

} // namespace

Launch scheduleAttention(ThreadBuilder &b, const KernelResults &results, MatmulOp scores,
                         RowSoftmaxOp softmax, MatmulOp mix) {
  return AttentionSchedule(b, results, scores, softmax, mix).build();
}

} // namespace ingot::cuda
