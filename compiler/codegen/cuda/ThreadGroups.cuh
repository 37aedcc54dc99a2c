// Reductions across the threads that share an item.

/// Combines the values of `Size` neighbouring threads, and gives each of them the result. A group
/// of more than a warp is the whole block. The order is fixed, so every run gives the same bits.
template <u32 Size, typename T, typename Combine>
__device__ T reduceInGroup(T value, Combine combine) {
  constexpr u32 warp = 32, inWarp = Size < warp ? Size : warp;
  u32 lane = threadIdx.x % warp, members = ~0U >> (warp - inWarp) << (lane / inWarp * inWarp);
  UNROLLED for (int distance = inWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, T(__shfl_xor_sync(members, value, distance)));
  }
  if constexpr (Size > warp) {
    // Each call has a `Combine` of its own, and so this array too. A loop needs another barrier.
    __shared__ T ofWarp[Size / warp];
    if (lane == 0)
      ofWarp[threadIdx.x / warp] = value;
    __syncthreads();
    value = ofWarp[0];
    UNROLLED for (u32 i = 1; i < Size / warp; ++i) { value = combine(value, ofWarp[i]); }
  }
  return value;
}

template <u32 Size, typename T, int Width, typename Combine>
__device__ T reduceInGroup(const Pack<T, Width> &values, Combine combine) {
  T own = values[0];
  FOR_LANES (Width - 1)
    own = combine(own, values[l + 1]);
  return reduceInGroup<Size>(own, combine);
}
