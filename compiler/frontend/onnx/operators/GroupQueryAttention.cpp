// ONNX Runtime's attention for decoders. It is told how many tokens each row of its cache holds, so
// a cache that grows and one of a fixed capacity are the same operator.

#include "compiler/frontend/onnx/reader/Operators.h"
#include "ops/compose/Attention.h"
#include "ops/compose/Rotary.h"

namespace ingot::onnx {
namespace {

class GroupQueryAttention {
public:
  explicit GroupQueryAttention(Node &n)
      : n(n), heads(n.positive("num_heads")), groups(n.positive("kv_num_heads")),
        isState(n.isState(PastKeys) && n.isState(PastValues)) {}

  Results expand() {
    if (!readHeads() || !measureCache() || !locateTokens())
      return {};
    DType type = queries.dtype();
    if (n.flag("do_rotary") && !rotate())
      return {};
    Expr presentKeys = store(n[PastKeys], keys.cast(type));
    Expr presentValues = store(n[PastValues], values);
    Attention attention{.queries = queries,
                        .keys = presentKeys.sliceAxis(2, 0, visible),
                        .values = presentValues.sliceAxis(2, 0, visible),
                        .scale = readScale(n),
                        .softcap = n.real("softcap"),
                        .bias = n[Bias],
                        .allowed = buildMask(),
                        .sink = buildSink()};
    return {mergeHeads(attention.build().result.cast(type)), presentKeys, presentValues};
  }

private:
  enum Input : uint8_t {
    Queries,
    Keys,
    Values,
    PastKeys,
    PastValues,
    LastPositions,
    TotalLength,
    Cosines,
    Sines,
    Positions,
    Bias,
    Sinks
  };

  Expr number(const Size &size) { return n.b.constant(DType::I64, {}, size); }

  bool readHeads() {
    if (!n.require(heads % groups == 0, "kv_num_heads must divide num_heads") ||
        !n.require(!n[Keys] == !n[Values], "it needs both key and value, or neither") ||
        !n.require(!n[PastKeys] == !n[PastValues],
                   "it needs both past_key and past_value, or neither") ||
        !n.hasRank(Queries, 3) || (n[PastKeys] && !n.hasRank(PastKeys, 4)) ||
        (n[Bias] && !n.hasRank(Bias, 4)))
      return false;
    // The others take the past's batch, so that no view comes between the past and the present.
    batch = n[n[PastKeys] ? PastKeys : Queries].sizes()[0];
    fresh = n[Queries].sizes()[1];
    past = n[PastKeys] ? n[PastKeys].sizes()[2] : 0;
    n.hasShape(Queries, {batch, fresh, n[Queries].sizes()[2]});
    Expr all = splitHeads(n[Queries], n[Keys] ? heads : heads + 2 * groups);
    if (!n.ok())
      return false;
    Size width = all.sizes()[3];
    for (Input input : {Keys, Values})
      n.hasShape(input, {batch, fresh, groups * width});
    for (Input input : {PastKeys, PastValues})
      n.hasShape(input, {batch, groups, past, width});
    queries = all.sliceAxis(1, 0, heads);
    keys = n[Keys] ? splitHeads(n[Keys], groups) : all.sliceAxis(1, heads, groups);
    values = n[Values] ? splitHeads(n[Values], groups) : all.sliceAxis(1, heads + groups, groups);
    return n.ok();
  }

  /// For a total length that is data, which cannot decide the present's shape.
  bool seemsToGrow() {
    if (isState || !past.isFixed())
      return !past.isFixed();
    std::optional<Tensor> sample = n.given(total);
    return past.max() < (sample ? sample->integer(0) : fresh.max());
  }

  bool measureCache() {
    total = n.scalar(TotalLength).cast(DType::I64);
    std::optional<Sizes> known = n.knownSizes(total);
    if (known) {
      visible = known->front();
    } else if (!n[Bias] && !seemsToGrow()) {
      visible = past;
      total = n.expect(total, total <= number(past),
                       "total_sequence_length exceeds the cache's capacity of " + past.str());
    } else {
      visible = n[Bias] ? n[Bias].sizes()[3] : past + fresh;
      total = n.expect(total, equal(total, number(visible)),
                       "total_sequence_length must be " + visible.str());
    }

    if (isState && !past.isFixed()) {
      n.requireEqual(visible, past + fresh,
                     "the total length, " + visible.str() +
                         ", must be that of the past and the new tokens, " + (past + fresh).str());
      visible = past + fresh;
    } else if (isState) {
      n.requireAtMost(visible, past,
                      "the total length, " + visible.str() + ", exceeds the cache's capacity of " +
                          past.str());
    }
    capacity = isState && past.isFixed() ? past : maxOf(past, visible);
    return n.requireAtMost(fresh, visible, "the total length must include the new tokens");
  }

  bool locateTokens() {
    if (!n.requireEqual(n[LastPositions].count(), batch, "seqlens_k needs a number for each row"))
      return false;
    lengths = n.indices(LastPositions).reshape({batch, 1}) + 1;
    // Only the rows of a first prompt may end in padding.
    isFirstPrompt = equal(total, number(fresh));
    starts = select(isFirstPrompt, 0, lengths - number(fresh));
    Expr hasTokens = lengths > 0, isAfterStart = starts >= 0, isInTotal = lengths <= total;
    Expr fits = hasTokens & isAfterStart & isInTotal;
    fits = fits & (starts <= number(minOf(past, capacity - fresh)));
    // A run that fails here writes at the end, and so spares the past of a cache that grows.
    starts = n.expect(select(fits, starts, number(capacity - fresh)), fits,
                      "seqlens_k does not suit the past, the new tokens and the total length");
    places = starts + positions(n.b, fresh, 1, 2);
    return n.ok();
  }

  bool rotate() {
    if (!n.require(n[Cosines] && n[Sines], "do_rotary needs cos_cache and sin_cache") ||
        !n.hasShape(Positions, {batch, fresh}))
      return false;
    Expr at = places;
    if (n[Positions]) {
      Expr given = n.indices(Positions);
      Expr first = take(given.reshape(given.count()), number(0), 0);
      at = select(isFirstPrompt, first + places, given);
    }
    Rotation rotation = lookUpRotation(n, Cosines, Sines, at);
    rotation.isInterleaved = n.flag("rotary_interleaved");
    queries = rotation.turn(queries);
    keys = rotation.turn(keys);
    return n.ok();
  }

  /// The present before `rows` are written. State is read once, so that it can be updated in place.
  Expr makeRoom(Expr cache, Expr rows) {
    if (isState)
      return past.isFixed() ? cache : n.b.concat({cache, rows}, 2);
    if (past == 0)
      return n.b.constant(rows.dtype(), {batch, groups, capacity, rows.sizes()[3]}, 0);
    Expr isInUse = positions(n.b, past, 2, 4) < starts.alongAxis(0, 4);
    return select(isInUse, cache, 0).pad(Sizes(4, 0), {0, 0, capacity - past, 0});
  }

  Expr store(Expr cache, Expr rows) {
    if (!n.ok())
      return rows;
    Size width = rows.sizes()[3];
    Expr table = makeRoom(cache, rows).reshape({batch * groups * capacity, width});
    Expr at = n.b.iota({batch, groups, 1}) * number(capacity);
    return scatterRows(table, at + insertAxis(places, 1), rows, std::nullopt)
        .reshape({batch, groups, capacity, width});
  }

  Expr buildMask() {
    Expr key = positions(n.b, visible, 3, 4), own = places.reshape({batch, 1, fresh, 1});
    bool hasWindow = n.integer("local_window_size", -1) >= 0;
    if (!n.flag("causal", true)) {
      n.require(!hasWindow, "local_window_size needs causal");
      return key < lengths.alongAxis(0, 4);
    }
    Expr isNotLater = key <= own;
    return hasWindow ? isNotLater & (key > own - number(n.positive("local_window_size")))
                     : isNotLater;
  }

  Expr buildSink() {
    if (n[Sinks] && n.hasShape(Sinks, heads))
      return n[Sinks].alongAxis(1, 4);
    return n.integer("smooth_softmax") == 1 ? n.b.constant(DType::F32, {}, 0) : Expr();
  }

  Node &n;
  int64_t heads, groups;
  bool isState;
  /// `fresh` counts the new tokens, and `past` and `capacity` are the lengths of the past and the
  /// present. Attention reads the first `visible` positions of the present.
  Size batch, fresh, past, capacity, visible;
  /// [batch, heads or groups, fresh, width]
  Expr queries, keys, values;
  Expr total, isFirstPrompt;
  /// [batch, 1]: how many tokens each row holds before and after.
  Expr starts, lengths;
  /// [batch, fresh]: the position of each new token.
  Expr places;
};

} // namespace

void addGroupQueryAttentionOperators(OperatorTable &table) {
  table.add("com.microsoft.GroupQueryAttention",
            [](Node &n) { return GroupQueryAttention(n).expand(); });
}

} // namespace ingot::onnx
