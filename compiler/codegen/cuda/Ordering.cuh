// Sorting, non-maximum suppression, and the positions of true flags.

/// No two entries of a row are equal, so any way to sort them is stable.
template <typename Rank, typename I>
struct SortEntry {
  __device__ bool precedes(SortEntry other) const {
    return rank == other.rank ? position < other.position : asSigned(rank) < asSigned(other.rank);
  }

  Rank rank;
  I position;
};

/// A bitonic network whose comparisons all point one way. It then needs no padding: an entry past
/// the end would never move.
template <u32 Threads, typename Entry, typename I>
__device__ __forceinline__ void sortEntries(Entry *entries, I length) {
  for (I half = 1; half < length; half *= 2) {
    for (I distance = half; distance > 0; distance /= 2) {
      for (I pair = threadIdx.x, low; (low = 2 * pair - (pair & (distance - 1))) < length;
           pair += Threads) {
        I high = low ^ (distance == half ? 2 * half - 1 : distance);
        if (high < length && entries[high].precedes(entries[low])) {
          Entry earlier = entries[high];
          entries[high] = entries[low];
          entries[low] = earlier;
        }
      }
      __syncthreads();
    }
  }
}

/// A block sorts one row at a time: in shared memory if it has at most `Room` keys.
template <u32 Threads, u32 Room, u32 CounterBytes, typename I, typename ReadRank>
__device__ __forceinline__ void sortRows(I blocks, I rows, I length, I count, ReadRank readRank,
                                         u64 *positions, u8 *workspace = nullptr) {
  using Entry = SortEntry<decltype(readRank(0, 0)), I>;
  __shared__ Entry shared[Room];
  Entry *entries = shared;
  if (workspace && length > Room)
    entries = reinterpret_cast<Entry *>(workspace + CounterBytes) + blockIdx.x * length;
  for (I row = blockIdx.x; row < rows; row += blocks) {
    for (I i = threadIdx.x; i < length; i += Threads)
      entries[i] = {readRank(row, i), i};
    __syncthreads();
    sortEntries<Threads>(entries, length);
    for (I i = threadIdx.x; i < count; i += Threads)
      positions[row * count + i] = entries[i].position;
  }
}

/// A block takes one list. Each survivor in turn is compared with all the later boxes at once.
template <u32 Threads, typename I, typename IsCandidate, typename Removes>
__device__ __forceinline__ void suppressBoxes(I count, u64 most, IsCandidate isCandidate,
                                              Removes removes, u8 *results) {
  I list = blockIdx.x, i = 0;
  volatile u8 *kept = results + list * count;
  for (I j = threadIdx.x; j < count; j += Threads)
    kept[j] = isCandidate(list, j);
  __syncthreads();
  for (i64 wanted = asSigned(most); i < count && wanted > 0; ++i) {
    if (!kept[i])
      continue;
    --wanted;
    for (I j = i + 1 + threadIdx.x; j < count; j += Threads)
      if (kept[j] && removes(list, i, j))
        kept[j] = 0;
    __syncthreads();
  }
  for (I j = i + threadIdx.x; j < count; j += Threads)
    kept[j] = 0;
}

/// How many of the block's threads before this one have their flag set. Adds those of all to
/// `total`.
template <u32 Threads, typename I>
__device__ u32 countEarlier(bool flag, I &total) {
  constexpr u32 warp = 32;
  u32 earlier = 0, inWarp = flag;
  UNROLLED for (int distance = 1; distance < warp; distance *= 2) {
    u32 others = __shfl_xor_sync(~0U, inWarp, distance);
    earlier += threadIdx.x & distance ? others : 0;
    inWarp += others;
  }
  __shared__ u32 ofWarp[Threads / warp];
  if (threadIdx.x % warp == 0)
    ofWarp[threadIdx.x / warp] = inWarp;
  __syncthreads();
  FOR_LANES (Threads / warp) {
    earlier += l < threadIdx.x / warp ? ofWarp[l] : 0;
    total += ofWarp[l];
  }
  __syncthreads();
  return earlier;
}

/// A block takes a stretch of the flags, once it has counted those before it. The last one fills
/// what is left of `positions` with zeros.
template <u32 Threads, typename I, typename IsSet>
__device__ __forceinline__ void findFlags(I blocks, I length, I count, IsSet isSet,
                                          u64 *positions) {
  I share = ceilDiv(length, u32(blocks)), first = blockIdx.x * share, found = 0;
  I end = first + share < length ? first + share : length;
  for (I i = threadIdx.x; i < first; i += Threads)
    found += isSet(i);
  found = reduceInGroup<Threads>(found, [](I a, I b) { return a + b; });
  for (I start = first; start < end; start += Threads) {
    I i = start + threadIdx.x, place = found;
    bool flag = i < end && isSet(i);
    place += countEarlier<Threads>(flag, found);
    if (flag && place < count)
      positions[place] = i;
  }
  for (I place = found + threadIdx.x; blockIdx.x == blocks - 1 && place < count; place += Threads)
    positions[place] = 0;
}
