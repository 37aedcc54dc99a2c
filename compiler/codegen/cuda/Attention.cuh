// Attention with a running softmax, which never stores its scores.
//
// `query(head, row, k)`, `key(head, key, k)` and `value(head, column, key)` read as the operands of
// a product do. `score(head, row, key, product)` gives what the softmax takes, and
// `weigh(head, row, key, share)` what multiplies a value. `finish` is as for a product.
//
// A first pass over the keys finds each row's largest score and total. If `weigh` is linear it also
// sums the values, which then only need dividing. Otherwise, or if a row has no positive total, a
// second pass sums them with the very shares that a plain softmax gives.

template <u32 KeyWidth, u32 ValueWidth, bool IsLinear>
struct Head {
  static constexpr u32 keyWidth = KeyWidth, valueWidth = ValueWidth;
  static constexpr bool isLinear = IsLinear;
};

struct RunningSoftmax {
  /// While every score is minus infinity, none has any weight.
  __device__ float power(float score) const {
    return expf(score - (largest == -infinity() ? 0 : largest));
  }

  /// Gives the factor for all that has been summed so far.
  __device__ float meet(float score) {
    float old = largest;
    largest = fmaxf(largest, score);
    float factor = power(old);
    total *= factor;
    return factor;
  }

  /// What `weigh` takes. The first pass leaves out the division.
  __device__ float share(float score, bool isSecondPass) {
    float own = power(score);
    total += isSecondPass ? 0 : own;
    return isSecondPass ? own / total : own;
  }

  __device__ bool hasTotal() const { return total > 0; }

  float largest = -infinity(), total = 0;
};

/// A block takes a tile of one head's queries, and goes over the keys tile by tile.
template <typename Head, typename Tile, typename QueryRun, typename KeyRun, typename ValueRun,
          u32 Width, typename I, typename Query, typename Key, typename Value, typename Score,
          typename Weigh, typename Finish>
__device__ __forceinline__ void attendInTiles(I heads, I queries, I keys, Query query, Key key,
                                              Value value, Score score, Weigh weigh,
                                              Finish finish) {
  using Own = Sums<float, Tile>;
  constexpr u32 strips = (Head::valueWidth + Tile::columns - 1) / Tile::columns;
  u32 tiles = ceilDiv(queries, Tile::rows);
  I head = blockIdx.x / tiles, firstRow = I(blockIdx.x % tiles) * Tile::rows;
  if (head >= heads)
    return;

  __shared__ Panel<float, Tile::columns, Tile::rows> weights;
  __shared__ Panel<float, Tile::step, Tile::columns> values;
  RunningSoftmax softmax[Own::rows];
  Own mixed[strips];
  auto scaleRow = [&](u32 i, float factor) {
    FOR_LANES (strips *Own::columns)
      mixed[l / Own::columns].at[i][l % Own::columns] *= factor;
  };

  auto weighTile = [&](I firstKey, bool isSecondPass) {
    Own scores;
    scores.template addProducts<QueryRun, KeyRun>(query, key, head, firstRow, queries, firstKey,
                                                  keys, I(Head::keyWidth));
    UNROLLED for (u32 i = 0; i < Own::rows; ++i) {
      I row = firstRow + Tile::rowOf(i);
      auto keyOf = [&](u32 j) { return I(firstKey + Tile::columnOf(j)); };
      auto isReal = [&](u32 j) { return row < queries && keyOf(j) < keys; };
      float *own = scores.at[i], largest = -infinity();
      FOR_LANES (Own::columns) {
        own[l] = isReal(l) ? score(head, row, keyOf(l), own[l]) : -infinity();
        largest = fmaxf(largest, own[l]);
      }
      if (!isSecondPass)
        scaleRow(i, softmax[i].meet(reduceInGroup<Tile::threadsAcross>(
                        largest, [](float a, float b) { return fmaxf(a, b); })));
      FOR_LANES (Own::columns)
        weights[Tile::columnOf(l)][Tile::rowOf(i) / 4][i % 4] =
            isReal(l) ? weigh(head, row, keyOf(l), softmax[i].share(own[l], isSecondPass)) : 0;
    }
    __syncthreads();
  };

  auto addValues = [&](I firstKey) {
    PanelLoader<float, I, Tile, ValueRun, Tile::columns> loader;
    UNROLLED for (u32 strip = 0; strip < strips; ++strip) {
      ROLLED for (u32 k = 0; k < Tile::columns && firstKey + k < keys; k += Tile::step) {
        loader.fetch(value, head, strip * Tile::columns, Head::valueWidth, firstKey + k, keys);
        loader.deposit(values);
        __syncthreads();
        mixed[strip].addTerms(weights + k, values);
        __syncthreads();
      }
    }
  };

  ROLLED for (bool isSecondPass = false;; isSecondPass = true) {
    ROLLED for (I firstKey = 0; firstKey < keys; firstKey += Tile::columns) {
      weighTile(firstKey, isSecondPass);
      if (Head::isLinear || isSecondPass)
        addValues(firstKey);
    }
    if (isSecondPass)
      break;
    bool isDone = Head::isLinear;
    UNROLLED for (u32 i = 0; i < Own::rows; ++i) {
      softmax[i].total = reduceInGroup<Tile::threadsAcross>(softmax[i].total,
                                                            [](float a, float b) { return a + b; });
      isDone &= softmax[i].hasTotal() || firstRow + Tile::rowOf(i) >= queries;
      scaleRow(i, 1 / softmax[i].total);
    }
    if (reduceInGroup<Tile::threads>(u32(isDone), [](u32 a, u32 b) { return a & b; }))
      break;
    FOR_LANES (strips)
      mixed[l] = {};
  }
  FOR_LANES (strips)
    mixed[l].template store<Width>(finish, head, firstRow, queries, I(l * Tile::columns),
                                   I(Head::valueWidth));
}

/// Leaves one part's result in the workspace. The block that does so last gets true, and in
/// `softmax` and `mixed` what all the parts give. It adds them in order, whichever block it is.
template <u32 Threads, u32 Width>
__device__ bool joinParts(u32 part, u32 parts, u32 *counter, volatile float *all,
                          RunningSoftmax &softmax, float *mixed) {
  constexpr u32 pitch = Width + 2;
  volatile float *own = all + part * pitch;
  for (u32 column = threadIdx.x; column < Width; column += Threads)
    own[column] = mixed[column];
  if (threadIdx.x == 0) {
    own[Width] = softmax.largest;
    own[Width + 1] = softmax.total;
  }
  __threadfence();
  __syncthreads();
  __shared__ bool isLast;
  if (threadIdx.x == 0)
    isLast = atomicInc(counter, parts - 1) == parts - 1;
  __syncthreads();
  if (!isLast)
    return false;
  __threadfence();

  softmax = {};
  for (u32 i = 0; i < parts; ++i)
    softmax.largest = fmaxf(softmax.largest, all[i * pitch + Width]);
  auto addParts = [&](u32 column) {
    float sum = 0;
    for (u32 i = 0; i < parts; ++i)
      addProduct(sum, softmax.power(all[i * pitch + Width]), all[i * pitch + column]);
    return sum;
  };
  softmax.total = addParts(Width + 1);
  for (u32 column = threadIdx.x; column < Width; column += Threads)
    mixed[column] = addParts(column);
  return true;
}

/// `parts` blocks take one query, and each of their groups of eight threads takes one key at a
/// time.
template <typename Head, u32 Threads, u32 KeyRun, u32 ValueRun, u32 CounterBytes, typename I,
          typename Query, typename Key, typename Value, typename Score, typename Weigh,
          typename Finish>
__device__ __forceinline__ void
attendEachQuery(I heads, I queries, I keys, Query query, Key key, Value value, Score score,
                Weigh weigh, Finish finish, I parts = 1, u8 *workspace = nullptr) {
  constexpr u32 warp = 32, members = 8, width = Head::valueWidth;
  constexpr u32 keyRuns = Head::keyWidth / KeyRun, ownKeyRuns = (keyRuns + members - 1) / members;
  constexpr u32 valueRuns = width / ValueRun, ownValueRuns = (valueRuns + members - 1) / members;
  u32 item = blockIdx.x / u32(parts), part = blockIdx.x % u32(parts),
      member = threadIdx.x % members;
  I head = item / queries, row = item % queries;
  if (head >= heads)
    return;

  Pack<float, KeyRun> own[ownKeyRuns] = {};
  FOR_LANES (ownKeyRuns)
    if (u32 run = l * members + member; run < keyRuns)
      own[l] = asPack(query(head, row, run));
  auto scoreOf = [&](I at) {
    float product = 0;
    UNROLLED for (u32 i = 0; i < ownKeyRuns; ++i) {
      if (u32 run = i * members + member; run < keyRuns) {
        Pack<float, KeyRun> other = asPack(key(head, at, run));
        FOR_LANES (KeyRun)
          addProduct(product, own[i][l], other[l]);
      }
    }
    return score(head, row, at,
                 reduceInGroup<members>(product, [](float a, float b) { return a + b; }));
  };

  // Each thread reads only the columns of `mixed[0]` that it has written.
  __shared__ float mixed[Threads / warp][width];
  RunningSoftmax softmax;
  I share = ceilDiv(keys, u32(parts)), first = part * share;
  I end = first + share < keys ? first + share : keys;
  ROLLED for (bool isSecondPass = false;; isSecondPass = true, first = 0, end = keys) {
    float sums[ownValueRuns][ValueRun] = {};
    auto scale = [&](float factor) {
      FOR_LANES (ownValueRuns *ValueRun)
        sums[l / ValueRun][l % ValueRun] *= factor;
    };
    ROLLED for (I at = first + threadIdx.x / members; at < end; at += Threads / members) {
      // These loads need not wait for the score.
      Pack<float, ValueRun> values[ownValueRuns] = {};
      FOR_LANES (ownValueRuns)
        if (u32 run = l * members + member; run < valueRuns && (Head::isLinear || isSecondPass))
          values[l] = asPack(value(head, run, at));
      float next = scoreOf(at);
      if (!isSecondPass)
        scale(softmax.meet(next));
      float weight = weigh(head, row, at, softmax.share(next, isSecondPass));
      FOR_LANES (ownValueRuns *ValueRun)
        addProduct(sums[l / ValueRun][l % ValueRun], weight, values[l / ValueRun][l % ValueRun]);
    }
    if (!isSecondPass) {
      scale(softmax.meet(
          reduceInGroup<Threads>(softmax.largest, [](float a, float b) { return fmaxf(a, b); })));
      softmax.total = reduceInGroup<Threads>(member == 0 ? softmax.total : 0,
                                             [](float a, float b) { return a + b; });
    }

    __syncthreads();
    FOR_LANES (ownValueRuns *ValueRun) {
      float sum = sums[l / ValueRun][l % ValueRun];
      UNROLLED for (int distance = members; distance < warp; distance *= 2) {
        sum += __shfl_xor_sync(~0U, sum, distance);
      }
      if (u32 run = l / ValueRun * members + member;
          run < valueRuns && threadIdx.x % warp < members)
        mixed[threadIdx.x / warp][run * ValueRun + l % ValueRun] = sum;
    }
    __syncthreads();
    for (u32 column = threadIdx.x; column < width; column += Threads)
      FOR_LANES (Threads / warp - 1)
        mixed[0][column] += mixed[l + 1][column];

    if (!isSecondPass && parts > 1 &&
        !joinParts<Threads, width>(part, parts, reinterpret_cast<u32 *>(workspace) + item,
                                   reinterpret_cast<float *>(workspace + CounterBytes) +
                                       item * parts * (width + 2),
                                   softmax, mixed[0]))
      return;
    if (isSecondPass || (Head::isLinear && softmax.hasTotal())) {
      for (u32 column = threadIdx.x; column < width; column += Threads)
        finish(head, row, column, mixed[0][column] / (isSecondPass ? 1 : softmax.total));
      return;
    }
  }
}
