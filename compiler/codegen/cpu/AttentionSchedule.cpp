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
        heads(product(shapeOf(mix).drop_back(2))), queries(shapeOf(mix).take_back(2)[0]),
        keys(mix.getDepth()), keyWidth(scores.getDepth()), valueWidth(shapeOf(mix).back()),
        pitch(roundUp(keys, b.target.getLanes(f32))), scoreTile(RegisterTile::of(scores)),
        mixTile(RegisterTile::of(mix)) {}

  Workload build() {
    int64_t tiles = ceilDiv(queries, scoreTile.rows);
    int64_t perBlock = attr::tiling.get(scores).getBlock()[0] / scoreTile.rows;
    Shape units{heads, ceilDiv(tiles, perBlock)};
    Value packedKeys = allocate(roundUp(keys, scoreTile.columns) * keyWidth);
    Value packedValues = allocate(keys * roundUp(valueWidth, mixTile.columns));
    queryRows = allocate(scoreTile.rows * keyWidth);
    weights = allocate(scoreTile.rows * pitch);
    perRow = allocate(scoreTile.rows);

    b.loop(frame.begin, frame.end, product(units), [&](const Index &unit) {
      Indices at = b.materialize(delinearize(unit, units), units);
      head = at[0];
      pack(scores, packedKeys, scoreTile.columns);
      pack(mix, packedValues, mixTile.columns);
      Value end = b.combine(ReduceKind::Min, DType::I64, b.scalarOf((at[1] + 1) * perBlock),
                            b.number(tiles));
      b.loop(b.scalarOf(at[1] * perBlock), end, tiles, [&](const Index &tile) {
        b.forBlock(tile, queries, scoreTile.rows, [&](const Index &first, int64_t height) {
          computeScores(first, height, packedKeys);
          computeWeights(first, height);
          mixValues(first, height, packedValues);
        });
      });
    });
    double cycles = scoreTile.cycles(queries, keys, f32, b.target) * static_cast<double>(keyWidth) +
                    mixTile.cycles(queries, valueWidth, f32, b.target) * static_cast<double>(keys);
    Workload workload = Workload::of(product(units), cycles / static_cast<double>(units[1]));
    workload.scratchBytes = scratchElements * byteSizeOf(f32);
    return workload;
  }

private:
  Value allocate(int64_t elements) {
    int64_t start =
        std::exchange(scratchElements, roundUp(scratchElements + elements, b.target.getLanes(f32)));
    return b.addressOf(frame.scratch, f32, start);
  }

  /// Of an element of this head's matrix in `tensor`.
  Indices indexOf(Value tensor, const Index &row, const Index &column,
                  bool transposed = false) const {
    Indices at = delinearize(head, shapeOf(tensor).drop_back(2));
    at.append({transposed ? column : row, transposed ? row : column});
    return at;
  }

  Value read(Value tensor, const Index &row, const Index &column, bool transposed = false) {
    return b.read(tensor, indexOf(tensor, row, column, transposed));
  }

  void forPanels(int64_t columns, int64_t width,
                 function_ref<void(const Index &first, int64_t count)> body) {
    b.loop(ceilDiv(columns, width),
           [&](const Index &panel) { b.forBlock(panel, columns, width, body); });
  }

  /// The right operand of `op`, as [panels, depth, width]. Keys mostly lie along the depth, so
  /// whole squares of them are read that way and transposed, which beats gathering.
  void pack(MatmulOp op, Value packed, int64_t width) {
    int64_t depth = op.getDepth(), lanes = b.target.getLanes(f32);
    forPanels(shapeOf(op).back(), width, [&](const Index &first, int64_t count) {
      auto element = [&](const Index &k, const Index &column) {
        return read(op.getRhs(), k, first + column, op.getTransposeRhs());
      };
      auto store = [&](const Index &k, const Index &column, Value value) {
        b.store(packed, f32, first * depth + k * width + column, value);
      };
      int64_t squares = op == scores && depth % lanes == 0 ? count / lanes : 0;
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

  /// `rows` are `stride` apart. `finish` takes the product's own columns.
  void multiply(MatmulOp op, Value rows, int64_t stride, Value packed, RegisterTile tile,
                function_ref<void(int64_t row, const Index &column, Value sum)> finish) {
    int64_t depth = op.getDepth();
    forPanels(shapeOf(op).back(), tile.columns, [&](const Index &first, int64_t count) {
      auto left = [&](int64_t row, const Index &k) { return b.load(rows, f32, k + row * stride); };
      auto right = [&](const Index &k, const Index &column) {
        return b.load(packed, f32, first * depth + k * tile.columns + column);
      };
      auto place = [&](int64_t row, const Index &column, Value sum) {
        finish(row, first + column, sum);
      };
      buildTile(b, f32, {tile.rows, count}, depth, {left, right, [](const TileStep &) {}, place});
    });
  }

  void computeScores(const Index &first, int64_t height, Value packedKeys) {
    b.loop(height, [&](const Index &row) {
      b.forVectors(f32, keyWidth, [&](const Index &k) {
        b.store(queryRows, f32, row * keyWidth + k,
                read(scores.getLhs(), first + row, k, scores.getTransposeLhs()));
      });
    });
    multiply(scores, queryRows, keyWidth, packedKeys, {height, scoreTile.columns},
             [&](int64_t row, const Index &key, Value sum) {
               b.provide(scores, indexOf(scores, first + row, key), sum);
               b.store(weights, f32, key + row * pitch, read(softmax.getInput(), first + row, key));
             });
  }

  /// Each step goes over all the rows, whose chains of instructions then overlap.
  void computeWeights(const Index &first, int64_t height) {
    auto score = [&](const Index &row, const Index &key) {
      return b.load(weights, f32, row * pitch + key);
    };
    b.loop(height, [&](const Index &row) {
      b.store(perRow, f32, row, b.reduce(ReduceKind::Max, f32, keys, [&](ArrayRef<Index> key) {
        return score(row, key[0]);
      }));
    });
    b.loop(height, [&](const Index &row) {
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
    b.loop(height, [&](const Index &row) {
      Value scale = b.load(perRow, f32, row);
      b.forVectors(f32, keys, [&](const Index &key) {
        b.provide(softmax, indexOf(softmax, first + row, key),
                  arith::MulFOp::create(b, score(row, key), b.inEachLane(scale)));
        b.store(weights, f32, row * pitch + key, read(mix.getLhs(), first + row, key));
      });
    });
  }

  void mixValues(const Index &first, int64_t height, Value packedValues) {
    multiply(mix, weights, pitch, packedValues, {height, mixTile.columns},
             [&](int64_t row, const Index &column, Value sum) {
               Indices at = indexOf(mix, first + row, column);
               b.provide(mix, at, sum);
               frame.storeResults(at, shapeOf(mix));
             });
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  MatmulOp scores, mix;
  RowSoftmaxOp softmax;
  int64_t heads, queries, keys, keyWidth, valueWidth;
  /// From one row of `weights` to the next.
  int64_t pitch;
  RegisterTile scoreTile, mixTile;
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
