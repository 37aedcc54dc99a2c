// Attention, one tile of queries at a time. Only that tile's scores exist, in scratch memory.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "compiler/codegen/cpu/TileLoop.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace ingot::cpu {
namespace {

/// A unit is a block of one head's queries. It packs that head's keys and values into panels.
class AttentionSchedule {
public:
  AttentionSchedule(const KernelFrame &frame, MatmulOp scores, RowSoftmaxOp softmax, MatmulOp mix)
      : frame(frame), b(frame.b), scores(scores), mix(mix), softmax(softmax),
        heads(sizesOf(mix).dropBack(2).product()), queries(sizesOf(mix).takeBack(2)[0]),
        keys(mix.getDepth()), keyWidth(scores.getDepth().constant()),
        valueWidth(sizesOf(mix).back().constant()), scoreTile(RegisterTile::of(scores)),
        mixTile(RegisterTile::of(mix)), pitch(choosePitch()) {}

  Workload build() {
    Size tiles = ceilDiv(queries, scoreTile.rows);
    int64_t perBlock = attr::tiling.get(scores).getBlock()[0] / scoreTile.rows;
    Sizes units{heads, ceilDiv(tiles, perBlock)};
    Value packedKeys = allocate(roundUp(keys.max(), scoreTile.columns) * keyWidth);
    Value packedValues = allocate(keys.max() * roundUp(valueWidth, mixTile.columns));
    queryRows = allocate(scoreTile.rows * keyWidth);
    weights = allocate(scoreTile.rows * pitch);
    perRow = allocate(scoreTile.rows);

    b.loop(frame.begin, frame.end, units.product(), [&](const Index &unit) {
      Indices at = b.materialize(delinearize(unit, units), units);
      head = at[0];
      if (keys.isFixed())
        pack(scores, packedKeys, scoreTile.columns);
      else
        packVaryingKeys(packedKeys);
      pack(mix, packedValues, mixTile.columns);
      Value end = b.combine(ReduceKind::Min, DType::I64, b.scalarOf((at[1] + 1) * perBlock),
                            b.number(tiles));
      b.loop(b.scalarOf(at[1] * perBlock), end, tiles, [&](const Index &tile) {
        forQueries(tile, [&](const Queries &these) {
          computeScores(these, packedKeys);
          computeWeights(these);
          mixValues(these, packedValues);
        });
      });
    });
    double cycles =
        scoreTile.cycles(queries, keys, f32, b.target) * static_cast<double>(keyWidth) +
        mixTile.cycles(queries, valueWidth, f32, b.target) * static_cast<double>(keys.typical());
    Workload workload =
        Workload::of(units.product(), cycles / static_cast<double>(units[1].typical()),
                     keys * minOf(queries, perBlock * scoreTile.rows));
    workload.scratchBytes = scratchElements * byteSizeOf(f32);
    return workload;
  }

private:
  /// A tile of them. Where their number varies, only the first `wanted` are real, and the sums of
  /// the others are of stale numbers.
  struct Queries {
    Index first;
    int64_t height;
    Value wanted;
  };

  /// Keys that vary fill whole tiles. A line more keeps the rows out of each other's cache sets.
  int64_t choosePitch() const {
    return keys.isFixed()
               ? roundUp(keys.constant(), b.target.getLanes(f32))
               : roundUp(keys.max(), scoreTile.columns) + cacheLineBytes / byteSizeOf(f32);
  }

  void forQueries(const Index &tile, function_ref<void(const Queries &)> body) {
    int64_t height = scoreTile.rows;
    if ((queries % height).isFixed())
      return b.forBlock(tile, queries, height,
                        [&](const Index &first, int64_t count) { body({first, count}); });
    Value left = b.scalarOf(queries - tile * height);
    body({tile * height, height, b.combine(ReduceKind::Min, i64, left, b.number(height))});
  }

  void forRows(const Queries &these, function_ref<void(const Index &row)> body) {
    if (these.wanted)
      b.loop(b.number(0), these.wanted, these.height, body);
    else
      b.loop(these.height, body);
  }

  Value allocate(int64_t elements) {
    int64_t start =
        std::exchange(scratchElements, roundUp(scratchElements + elements, b.target.getLanes(f32)));
    return b.addressOf(frame.scratch, f32, start);
  }

  /// Of an element of this head's matrix in `tensor`.
  Indices indexOf(Value tensor, const Index &row, const Index &column,
                  bool transposed = false) const {
    Indices at = delinearize(head, sizesOf(tensor).dropBack(2));
    at.append({transposed ? column : row, transposed ? row : column});
    return at;
  }

  Value read(Value tensor, const Index &row, const Index &column, bool transposed = false) {
    return b.read(tensor, indexOf(tensor, row, column, transposed));
  }

  void forPanels(const Size &columns, int64_t width,
                 function_ref<void(const Index &first, int64_t count)> body) {
    b.loop(ceilDiv(columns, width),
           [&](const Index &panel) { b.forBlock(panel, columns, width, body); });
  }

  /// The right operand of `op`, as [panels, depth, width]. Keys mostly lie along the depth, so
  /// whole squares of them are read that way and transposed, which beats gathering.
  void pack(MatmulOp op, Value packed, int64_t width) {
    Size depth = op.getDepth();
    int64_t lanes = b.target.getLanes(f32);
    forPanels(sizesOf(op).back(), width, [&](const Index &first, int64_t count) {
      auto element = [&](const Index &k, const Index &column) {
        return read(op.getRhs(), k, first + column, op.getTransposeRhs());
      };
      auto store = [&](const Index &k, const Index &column, Value value) {
        b.store(packed, f32, first * depth + k * width + column, value);
      };
      int64_t squares = op == scores && depth.isMultipleOf(lanes) ? count / lanes : 0;
      b.loop(squares * depth / lanes, [&](const Index &square) {
        Index column = square / (depth / lanes) * lanes, k = square % (depth / lanes) * lanes;
        b.onLanes(lanes, [&](const Index &lane) {
          auto rows = llvm::map_to_vector(sequence(0, lanes),
                                          [&](int64_t i) { return element(k + lane, column + i); });
          for (auto [i, row] : llvm::enumerate(transposeLanes(b, rows)))
            store(k + static_cast<int64_t>(i), column + lane, row);
        });
      });
      b.loop(depth, [&](const Index &k) {
        b.forVectors(f32, count - squares * lanes, [&](const Index &rest) {
          store(k, rest + squares * lanes, element(k, rest + squares * lanes));
        });
      });
    });
  }

  /// As `pack`. The last square repeats the last key.
  void packVaryingKeys(Value packed) {
    int64_t width = scoreTile.columns, lanes = b.target.getLanes(f32);
    auto element = [&](const Index &k, const Index &key) {
      return read(scores.getRhs(), k, key, scores.getTransposeRhs());
    };
    auto store = [&](const Index &k, const Index &key, Value value) {
      b.store(packed, f32, (key / width * keyWidth + k) * width + key % width, value);
    };
    if (keyWidth % lanes != 0)
      return b.loop(keyWidth, [&](const Index &k) {
        b.forVectors(f32, keys, [&](const Index &key) { store(k, key, element(k, key)); });
      });
    b.loop(ceilDiv(keys, lanes), [&](const Index &square) {
      auto sources = llvm::map_to_vector(
          sequence(0, lanes), [&](int64_t i) { return b.clampBelow(square * lanes + i, keys); });
      b.forVectors(f32, keyWidth, [&](const Index &k) {
        auto rows = llvm::map_to_vector(sources, [&](const Index &key) { return element(k, key); });
        Index firstK = k / lanes * lanes, lane = k - firstK;
        for (auto [i, row] : llvm::enumerate(transposeLanes(b, rows)))
          store(firstK + i, square * lanes + lane, row);
      });
    });
  }

  /// `rows` are `stride` apart. `finish` takes the product's own columns.
  void multiply(MatmulOp op, Value rows, int64_t stride, Value packed, RegisterTile tile,
                Value wantedRows,
                function_ref<void(int64_t row, const Index &column, Value sum)> finish) {
    Size depth = op.getDepth(), columns = sizesOf(op).back();
    forPanels(columns.isFixed() ? columns : roundUp(columns, tile.columns), tile.columns,
              [&](const Index &first, int64_t count) {
                auto left = [&](int64_t row, const Index &k) {
                  return b.load(rows, f32, k + row * stride);
                };
                auto right = [&](const Index &k, const Index &column) {
                  return b.load(packed, f32, first * depth + k * tile.columns + column);
                };
                auto place = [&](int64_t row, const Index &column, Value sum) {
                  finish(row, first + column, sum);
                };
                buildTile(b, f32, {tile.rows, count}, depth,
                          {left, right, [](const TileStep &) {}, place, wantedRows});
              });
  }

  /// What the softmax takes for the product `sum` of a query and a key.
  Value finishScore(const Index &query, const Index &key, Value sum) {
    b.provide(scores, indexOf(scores, query, key), sum);
    return read(softmax.getInput(), query, key);
  }

  /// If the keys vary, the scores are left unfinished, since some lanes are then past the last key.
  void computeScores(const Queries &these, Value packedKeys) {
    forRows(these, [&](const Index &row) {
      b.forVectors(f32, keyWidth, [&](const Index &k) {
        b.store(queryRows, f32, row * keyWidth + k,
                read(scores.getLhs(), these.first + row, k, scores.getTransposeLhs()));
      });
    });
    multiply(scores, queryRows, keyWidth, packedKeys, {these.height, scoreTile.columns},
             keys.isFixed() ? these.wanted : Value(),
             [&](int64_t row, const Index &key, Value sum) {
               b.store(weights, f32, key + row * pitch,
                       keys.isFixed() ? finishScore(these.first + row, key, sum) : sum);
             });
  }

  /// Each step goes over all the rows, whose chains of instructions then overlap.
  void computeWeights(const Queries &these) {
    const Index &first = these.first;
    auto score = [&](const Index &row, const Index &key) {
      return b.load(weights, f32, row * pitch + key);
    };
    forRows(these, [&](const Index &row) {
      b.store(perRow, f32, row, b.reduce(ReduceKind::Max, f32, keys, [&](ArrayRef<Index> key) {
        Value value = score(row, key[0]);
        if (!keys.isFixed()) {
          value = finishScore(first + row, key[0], value);
          b.store(weights, f32, row * pitch + key[0], value);
        }
        return value;
      }));
    });
    forRows(these, [&](const Index &row) {
      Value largest = b.load(perRow, f32, row);
      Value total = b.reduce(ReduceKind::Sum, f32, keys, [&](ArrayRef<Index> key) {
        Value shifted = arith::SubFOp::create(b, score(row, key[0]), b.inEachLane(largest));
        Value power = math::Exp2Op::create(
            b, arith::MulFOp::create(b, shifted, b.real(f32, std::numbers::log2e)));
        b.store(weights, f32, row * pitch + key[0], power);
        return power;
      });
      b.store(perRow, f32, row, arith::DivFOp::create(b, b.real(f32, 1), total));
    });
    forRows(these, [&](const Index &row) {
      Value scale = b.load(perRow, f32, row);
      b.forVectors(f32, keys, [&](const Index &key) {
        b.provide(softmax, indexOf(softmax, first + row, key),
                  arith::MulFOp::create(b, score(row, key), b.inEachLane(scale)));
        b.store(weights, f32, row * pitch + key, read(mix.getLhs(), first + row, key));
      });
    });
  }

  void mixValues(const Queries &these, Value packedValues) {
    multiply(mix, weights, pitch, packedValues, {these.height, mixTile.columns}, these.wanted,
             [&](int64_t row, const Index &column, Value sum) {
               Indices at = indexOf(mix, these.first + row, column);
               b.provide(mix, at, sum);
               frame.storeResults(at, sizesOf(mix));
             });
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  MatmulOp scores, mix;
  RowSoftmaxOp softmax;
  Size heads, queries, keys;
  int64_t keyWidth, valueWidth;
  RegisterTile scoreTile, mixTile;
  /// From one row of `weights` to the next.
  int64_t pitch;
  int64_t scratchElements = 0;
  Value queryRows, weights, perRow;
  Index head;
};

} // namespace

Workload scheduleAttention(const KernelFrame &frame, MatmulOp scores, RowSoftmaxOp softmax,
                           MatmulOp mix) {
  return AttentionSchedule(frame, scores, softmax, mix).build();
}

} // namespace ingot::cpu
