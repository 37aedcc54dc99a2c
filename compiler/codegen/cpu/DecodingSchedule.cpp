// Attention for a few queries, which is as fast as the cache can be read.

#include "compiler/codegen/cpu/AttentionBody.h"
#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/TileLoop.h"

namespace ingot::cpu {
namespace {

class Decoder {
public:
  explicit Decoder(AttentionBody &body) : body(body), b(body.b), lanes(b.target.getLanes(f32)) {}

  void build(const Index &head) {
    int64_t sharing = countSharingHeads();
    b.branch(b.isBelow(head % sharing, 1), [&] {
      Index first = b.bind(b.scalarOf(head / sharing), body.heads / sharing) * sharing;
      b.loop(body.queries, [&](const Index &query) {
        QueryRows rows{first, query, sharing, {}, /*areHeads=*/true};
        body.attend(rows, [&](const KeyWindow &window) {
          computeScores(rows, window);
          body.computeWeights(rows, window, /*areFinished=*/false);
          mixValues(rows, window);
        });
      });
    });
  }

private:
  /// However the graph repeats its heads, their addresses show it.
  int64_t countSharingHeads() {
    for (int64_t count = RegisterTile::mostRows; count > 1; --count) {
      if (!body.heads.isMultipleOf(count))
        continue;
      BodyProfile trial =
          b.profile({count, body.heads / count, body.keys, body.keyWidth, body.valueWidth},
                    [&](ArrayRef<Index> at) {
                      body.readKey(at[1] * count + at[0], at[3], at[2]);
                      body.readValue(at[1] * count + at[0], at[2], at[4]);
                    });
      if (llvm::none_of(trial.accesses, [&](const Access &access) {
            return access.index.dependsOn(trial.firstVariable);
          }))
        return count;
    }
    return 1;
  }

  /// The products of a query and a key, summed down to one vector.
  Value multiplyKey(const QueryRows &rows, const Index &row, const Index &key) {
    Value zeros = splat(b, b.real(f32, 0), lanes), sum = zeros;
    // A short last vector goes first, so that its idle lanes are zeros.
    for (int64_t end = body.keyWidth, first = 0; end > 0; end = first) {
      first = (end - 1) / lanes * lanes;
      b.onLanes(end - first, [&](const Index &lane) {
        Value query = b.load(body.queryRows, f32, row * body.keyWidth + first + lane);
        Value own = body.readKey(rows.head, first + lane, key);
        sum = end - first == lanes
                  ? b.multiplyAdd(query, own, sum)
                  : replaceLeadingLanes(b, zeros, arith::MulFOp::create(b, query, own));
      });
    }
    return sum;
  }

  /// A vector of keys at a time, which ends by repeating the last.
  void computeScores(const QueryRows &rows, const KeyWindow &window) {
    b.loop(ceilDiv(window.count, lanes), [&](const Index &vector) {
      auto keys = llvm::map_to_vector(sequence(0, lanes), [&](int64_t i) {
        return b.clampBelow(window.first + vector * lanes + i, body.keys);
      });
      body.forRows(rows, [&](const Index &row) {
        Value sums = sumEachRow(b, llvm::map_to_vector(keys, [&](const Index &key) {
                                  return multiplyKey(rows, row, key);
                                }));
        b.onLanes(lanes, [&](const Index &lane) {
          b.store(body.weights, f32, row * body.pitch + vector * lanes + lane, sums);
        });
      });
    });
  }

  void mixValues(const QueryRows &rows, const KeyWindow &window) {
    constexpr int64_t spareRegisters = 4;
    int64_t width = lanes * llvm::bit_floor<uint64_t>(
                                (b.target.getVectorRegisters() - spareRegisters) / rows.height);
    b.loop(ceilDiv(body.valueWidth, width), [&](const Index &strip) {
      b.forBlock(strip, body.valueWidth, width, [&](const Index &first, int64_t count) {
        auto left = [&](int64_t row, const Index &key) {
          return b.load(body.weights, f32, key + row * body.pitch);
        };
        auto right = [&](const Index &key, const Index &column) {
          return body.readValue(rows.head, window.first + key, first + column);
        };
        auto finish = [&](int64_t row, const Index &column, Value sum) {
          body.storeResult(rows, row, first + column, sum);
        };
        buildTile(b, f32, {rows.height, count}, window.count,
                  {left, right, [](const TileStep &) {}, finish});
      });
    });
  }

  AttentionBody &body;
  LoopBuilder &b;
  int64_t lanes;
};

} // namespace

void decodeQueries(AttentionBody &body, const Index &head) { Decoder(body).build(head); }

} // namespace ingot::cpu
