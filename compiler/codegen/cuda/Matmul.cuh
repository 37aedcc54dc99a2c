// Matrix products in tiles: a block's in shared memory, and a thread's in registers.

/// A block computes `Rows` by `Columns` sums, `Step` terms at a time.
template <u32 Rows, u32 Columns, u32 Step, u32 ThreadRows, u32 ThreadColumns>
struct Tile {
  static constexpr u32 rows = Rows, columns = Columns, step = Step;
  /// A thread's sums come in squares of four by four, spread evenly over the tile, so that
  /// neighbouring threads read neighbouring packs.
  static constexpr u32 squaresDown = ThreadRows / 4, squaresAcross = ThreadColumns / 4;
  static constexpr u32 threadsDown = Rows / ThreadRows, threadsAcross = Columns / ThreadColumns;
  static constexpr u32 threads = threadsDown * threadsAcross;

  /// Where the thread's row `i` and column `j` lie in the tile.
  __device__ static u32 rowOf(u32 i) {
    return (i / 4 * threadsDown + threadIdx.x / threadsAcross) * 4 + i % 4;
  }
  __device__ static u32 columnOf(u32 j) {
    return (j / 4 * threadsAcross + threadIdx.x % threadsAcross) * 4 + j % 4;
  }
};

/// The direction in which an operand is contiguous, and how many elements one read gives.
template <bool IsAlongDepth, u32 Width>
struct Run {
  static constexpr bool isAlongDepth = IsAlongDepth;
  static constexpr u32 width = Width;
};
template <u32 Width>
using AlongDepth = Run<true, Width>;
template <u32 Width>
using Across = Run<false, Width>;

__device__ inline void addProduct(float &sum, float a, float b) { sum = fmaf(a, b, sum); }
__device__ inline void addProduct(double &sum, double a, double b) { sum = fma(a, b, sum); }
/// A word holds four signed bytes.
__device__ inline void addProduct(u32 &sum, u32 a, u32 b) {
#if __CUDA_ARCH__ >= 610
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
#else
  FOR_LANES (4)
    sum += asSigned(u8(a >> 8 * l)) * asSigned(u8(b >> 8 * l));
#endif
}

template <typename T>
__device__ Pack<T, 1> asPack(T element) {
  return {{element}};
}
template <typename T, int Width>
__device__ Pack<T, Width> asPack(Pack<T, Width> pack) {
  return pack;
}

/// Some terms of `Size` rows or columns, in shared memory. The spare pack keeps the terms of one
/// row in different banks.
template <typename T, u32 Terms, u32 Size>
using Panel = Pack<T, 4>[Terms][Size / 4 + 1];

/// Moves `Size` of an operand's rows or columns to shared memory, by way of registers.
template <typename T, typename I, typename Tile, typename Run, u32 Size>
struct PanelLoader {
  static constexpr u32 width = Run::width, threads = Tile::threads;
  static constexpr u32 runs = Size * Tile::step / width, rounds = (runs + threads - 1) / threads;

  /// Calls `visit(round, x, k)` for each run that is this thread's to move.
  template <typename Visit>
  __device__ static void forOwnRuns(Visit visit) {
    constexpr u32 perLine = (Run::isAlongDepth ? Tile::step : Size) / width;
    UNROLLED for (u32 round = 0; round < rounds; ++round) {
      u32 run = round * threads + threadIdx.x, line = run / perLine, at = run % perLine * width;
      if (runs % threads == 0 || run < runs)
        visit(round, Run::isAlongDepth ? line : at, Run::isAlongDepth ? at : line);
    }
  }

  /// Where the sizes are constants that fill whole tiles, the tests fold away.
  template <typename Read>
  __device__ void fetch(Read read, I batch, I first, I extent, I firstTerm, I depth) {
    forOwnRuns([&](u32 round, u32 x, u32 k) {
      I across = first + x, term = firstTerm + k;
      held[round] = {};
      if ((extent % Size == 0 || across < extent) && (depth % Tile::step == 0 || term < depth))
        held[round] = asPack(read(batch, Run::isAlongDepth ? across : across / width,
                                  Run::isAlongDepth ? term / width : term));
    });
  }

  __device__ void deposit(Panel<T, Tile::step, Size> &panel) const {
    forOwnRuns([&](u32 round, u32 x, u32 k) {
      if constexpr (Run::isAlongDepth) {
        FOR_LANES (width)
          panel[k + l][x / 4][x % 4] = held[round][l];
      } else {
        storePack(&panel[k][x / 4][x % 4], held[round]);
      }
    });
  }

  Pack<T, width> held[rounds];
};

/// One thread's part of a tile.
template <typename T, typename Tile>
struct Sums {
  static constexpr u32 rows = 4 * Tile::squaresDown, columns = 4 * Tile::squaresAcross;

  /// Adds `Tile::step` terms, which begin at these two rows of panels.
  template <typename LeftRow, typename RightRow>
  __device__ void addTerms(const LeftRow *left, const RightRow *right) {
    UNROLLED for (u32 k = 0; k < Tile::step; ++k) {
      UNROLLED for (u32 i = 0; i < rows; i += 4) {
        UNROLLED for (u32 j = 0; j < columns; j += 4) {
          Pack<T, 4> a = left[k][Tile::rowOf(i) / 4], b = right[k][Tile::columnOf(j) / 4];
          FOR_LANES (16)
            addProduct(at[i + l / 4][j + l % 4], a.lanes[l / 4], b.lanes[l % 4]);
        }
      }
    }
  }

  /// `left(batch, row, term)` and `right(batch, column, term)` read the operands. Each counts its
  /// run's axis in runs. Between two calls the block needs a barrier.
  template <typename LeftRun, typename RightRun, typename I, typename Left, typename Right>
  __device__ __forceinline__ void addProducts(Left left, Right right, I batch, I firstRow,
                                              I rowCount, I firstColumn, I columnCount, I depth) {
    // With two panels each, one barrier a step is enough, and the next loads overlap the
    // arithmetic.
    __shared__ Panel<T, Tile::step, Tile::rows> leftPanels[2];
    __shared__ Panel<T, Tile::step, Tile::columns> rightPanels[2];
    PanelLoader<T, I, Tile, LeftRun, Tile::rows> leftLoader;
    PanelLoader<T, I, Tile, RightRun, Tile::columns> rightLoader;
    auto fetch = [&](I term) {
      if (term >= depth)
        return;
      leftLoader.fetch(left, batch, firstRow, rowCount, term, depth);
      rightLoader.fetch(right, batch, firstColumn, columnCount, term, depth);
    };
    fetch(0);
    ROLLED for (I term = 0; term < depth; term += Tile::step) {
      auto &leftPanel = leftPanels[term / Tile::step % 2];
      auto &rightPanel = rightPanels[term / Tile::step % 2];
      leftLoader.deposit(leftPanel);
      rightLoader.deposit(rightPanel);
      __syncthreads();
      fetch(term + Tile::step);
      addTerms(leftPanel, rightPanel);
    }
  }

  /// `finish(batch, row, column, sums)` takes `Width` sums, and counts columns in runs of those.
  template <u32 Width, typename I, typename Finish>
  __device__ __forceinline__ void store(Finish finish, I batch, I firstRow, I rowCount,
                                        I firstColumn, I columnCount) const {
    UNROLLED for (u32 i = 0; i < rows; ++i) {
      UNROLLED for (u32 j = 0; j < columns; j += Width) {
        I row = firstRow + Tile::rowOf(i), column = firstColumn + Tile::columnOf(j);
        if (row >= rowCount || column >= columnCount)
          continue;
        Pack<T, Width> some;
        FOR_LANES (Width)
          some[l] = at[i][j + l];
        if constexpr (Width == 1)
          finish(batch, row, column, some[0]);
        else
          finish(batch, row, column / Width, some);
      }
    }
  }

  T at[rows][columns] = {};
};

template <typename T, typename Tile, typename LeftRun, typename RightRun, u32 Width, typename I,
          typename Left, typename Right, typename Finish>
__device__ __forceinline__ void multiplyTiles(I rows, I columns, I depth, Left left, Right right,
                                              Finish finish) {
  u32 tilesDown = ceilDiv(rows, Tile::rows), tilesAcross = ceilDiv(columns, Tile::columns);
  I batch = blockIdx.x / tilesAcross / tilesDown;
  I firstRow = I(blockIdx.x / tilesAcross % tilesDown) * Tile::rows;
  I firstColumn = I(blockIdx.x % tilesAcross) * Tile::columns;
  Sums<T, Tile> sums;
  sums.template addProducts<LeftRun, RightRun>(left, right, batch, firstRow, rows, firstColumn,
                                               columns, depth);
  sums.template store<Width>(finish, batch, firstRow, rows, firstColumn, columns);
}
