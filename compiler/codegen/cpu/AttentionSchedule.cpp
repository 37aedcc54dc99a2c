// Attention, one tile of queries at a time. Only that tile's scores exist, in scratch memory.

#include "compiler/codegen/cpu/AttentionBody.h"
#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/TileLoop.h"

namespace ingot::cpu {
namespace {

/// A unit is a block of one head's queries. It packs that head's keys and values into panels.
class AttentionSchedule : AttentionBody {
public:
  using AttentionBody::AttentionBody;

  Workload build() {
    // Packing pays for no fewer queries than this, and they are all in the first block.
    int64_t fewestPacked = attr::decodes.get(scores) ? 6 : 0;
    Sizes units{heads, ceilDiv(tiles, perBlock)};
    if (queries.max() >= fewestPacked) {
      packedKeys = allocate(roundUp(keys.max(), scoreTile.columns) * keyWidth);
      packedValues = allocate(keys.max() * roundUp(valueWidth, mixTile.columns));
    }
    b.loop(frame.begin, frame.end, units.product(), [&](const Index &unit) {
      Indices at = b.materialize(delinearize(unit, units), units);
      head = at[0];
      auto decode = [&] { decodeQueries(*this, head); };
      if (queries.max() < fewestPacked)
        decode();
      else if (fewestPacked == 0 || queries.min() >= fewestPacked)
        attendBlock(at[1]);
      else
        b.branch(b.isBelow(queries, fewestPacked), decode, [&] { attendBlock(at[1]); });
    });
    double cycles =
        scoreTile.cycles(queries, keys, f32, b.target) * static_cast<double>(keyWidth) +
        mixTile.cycles(queries, valueWidth, f32, b.target) * static_cast<double>(keys.typical());
    // Reading a cache takes as long as several queries' arithmetic.
    Size effort = keys * (minOf(queries, perBlock * scoreTile.rows) + fewestPacked);
    Workload workload =
        Workload::of(units.product(), cycles / static_cast<double>(units[1].typical()), effort);
    workload.scratchBytes = scratchBytes();
    return workload;
  }

private:
  void attendBlock(const Index &block) {
    if (keys.isFixed())
      pack(scores, packedKeys, scoreTile.columns);
    else
      packVaryingKeys(packedKeys);
    pack(mix, packedValues, mixTile.columns);
    Value end =
        b.combine(ReduceKind::Min, i64, b.scalarOf((block + 1) * perBlock), b.number(tiles));
    b.loop(b.scalarOf(block * perBlock), end, tiles, [&](const Index &tile) {
      forQueries(tile, [&](const QueryRows &rows) {
        attend(rows, [&](const KeyWindow &window) {
          computeScores(rows, window);
          computeWeights(rows, window, window.count.isFixed());
          mixValues(rows, window);
        });
      });
    });
  }

  void forQueries(const Index &tile, function_ref<void(const QueryRows &)> body) {
    int64_t height = scoreTile.rows;
    if ((queries % height).isFixed())
      return b.forBlock(tile, queries, height,
                        [&](const Index &first, int64_t count) { body({head, first, count}); });
    Value left = b.scalarOf(queries - tile * height);
    body({head, tile * height, height, b.combine(ReduceKind::Min, i64, left, b.number(height))});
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
        return op == scores ? readKey(head, k, first + column) : readValue(head, k, first + column);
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
    auto element = [&](const Index &k, const Index &key) { return readKey(head, k, key); };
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

  /// If the keys vary, the scores are left unfinished, since some lanes are then past the last key.
  void computeScores(const QueryRows &rows, const KeyWindow &window) {
    bool isFixed = window.count.isFixed();
    int64_t width = scoreTile.columns;
    forPanels(isFixed ? window.count : roundUp(window.count, width), width,
              [&](const Index &first, int64_t count) {
                auto left = [&](int64_t row, const Index &k) {
                  return b.load(queryRows, f32, k + row * keyWidth);
                };
                auto right = [&](const Index &k, const Index &key) {
                  return b.load(packedKeys, f32,
                                (window.first + first) * keyWidth + k * width + key);
                };
                auto finish = [&](int64_t row, const Index &key, Value sum) {
                  b.store(weights, f32, first + key + row * pitch,
                          isFixed ? finishScore(rows, row, first + key, sum) : sum);
                };
                buildTile(b, f32, {rows.height, count}, keyWidth,
                          {left, right, [](const TileStep &) {}, finish,
                           isFixed ? rows.wanted : Value()});
              });
  }

  void mixValues(const QueryRows &rows, const KeyWindow &window) {
    forPanels(valueWidth, mixTile.columns, [&](const Index &first, int64_t count) {
      auto left = [&](int64_t row, const Index &key) {
        return b.load(weights, f32, key + row * pitch);
      };
      auto right = [&](const Index &key, const Index &column) {
        return b.load(packedValues, f32,
                      first * keys + (window.first + key) * mixTile.columns + column);
      };
      auto finish = [&](int64_t row, const Index &column, Value sum) {
        storeResult(rows, row, first + column, sum);
      };
      buildTile(b, f32, {rows.height, count}, window.count,
                {left, right, [](const TileStep &) {}, finish, rows.wanted});
    });
  }

  RegisterTile mixTile = RegisterTile::of(mix);
  Size tiles = ceilDiv(queries, scoreTile.rows);
  int64_t perBlock = attr::tiling.get(scores).getBlock()[0] / scoreTile.rows;
  Value packedKeys, packedValues;
  Index head;
};

} // namespace

Workload scheduleAttention(const KernelFrame &frame, MatmulOp scores, RowSoftmaxOp softmax,
                           MatmulOp mix) {
  return AttentionSchedule(frame, scores, softmax, mix).build();
}

} // namespace ingot::cpu
