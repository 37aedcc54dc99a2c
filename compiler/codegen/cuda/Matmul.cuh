// Matrix products in tiles: a block's in shared memory, and a thread's in registers.

template <typename T, typename I, I Rows, I Columns, I Depth>
struct Product {
  using Element = T;
  using Index = I;
  static constexpr I rows = Rows, columns = Columns, depth = Depth;
};

/// A block computes `Rows` by `Columns` sums, `Step` terms at a time.
template <u32 Rows, u32 Columns, u32 Step, u32 ThreadRows, u32 ThreadColumns>
struct Tile {
  static constexpr u32 rows = Rows, columns = Columns, step = Step;
  /// A thread's sums come in squares of four by four, spread evenly over the tile, so that
  /// neighbouring threads read neighbouring packs.
  static constexpr u32 squaresDown = ThreadRows / 4, squaresAcross = ThreadColumns / 4;
  static constexpr u32 threadsDown = Rows / ThreadRows, threadsAcross = Columns / ThreadColumns;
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

template <typename T>
__device__ Pack<T, 1> asPack(T element) {
  return {{element}};
}
template <typename T, int Width>
__device__ Pack<T, Width> asPack(Pack<T, Width> pack) {
  return pack;
}

/// Moves `Size` of an operand's `Extent` rows or columns to shared memory, by way of registers.
template <typename P, typename Tile, typename Run, typename P::Index Extent, u32 Size>
struct PanelLoader {
  using T = typename P::Element;
  using Index = typename P::Index;
  /// The spare pack keeps the terms of one row in different banks.
  using Panel = Pack<T, 4>[Tile::step][Size / 4 + 1];

  static constexpr u32 width = Run::width, threads = Tile::threadsDown * Tile::threadsAcross;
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

  template <typename Read>
  __device__ void fetch(Read read, Index batch, Index first, Index firstTerm) {
    forOwnRuns([&](u32 round, u32 x, u32 k) {
      Index across = first + x, term = firstTerm + k;
      held[round] = {};
      if ((Extent % Size == 0 || across < Extent) &&
          (P::depth % Tile::step == 0 || term < P::depth))
        held[round] = asPack(read(batch, Run::isAlongDepth ? across : across / width,
                                  Run::isAlongDepth ? term / width : term));
    });
  }

  __device__ void deposit(Panel &panel) const {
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

/// `left(batch, row, term)` and `right(batch, column, term)` read the operands, and
/// `finish(batch, row, column, sums)` takes `Width` sums. Each counts its run's axis in runs.
template <typename P, typename Tile, typename LeftRun, typename RightRun, u32 Width, typename Left,
          typename Right, typename Finish>
__device__ void multiplyTiles(Left left, Right right, Finish finish) {
  using T = typename P::Element;
  using Index = typename P::Index;
  using LeftLoader = PanelLoader<P, Tile, LeftRun, P::rows, Tile::rows>;
  using RightLoader = PanelLoader<P, Tile, RightRun, P::columns, Tile::columns>;
  constexpr Index tilesDown = (P::rows + Tile::rows - 1) / Tile::rows;
  constexpr Index tilesAcross = (P::columns + Tile::columns - 1) / Tile::columns;
  constexpr u32 ownRows = 4 * Tile::squaresDown;
  Index batch = blockIdx.x / (tilesDown * tilesAcross);
  Index firstRow = blockIdx.x / tilesAcross % tilesDown * Tile::rows;
  Index firstColumn = blockIdx.x % tilesAcross * Tile::columns;
  u32 down = threadIdx.x / Tile::threadsAcross, across = threadIdx.x % Tile::threadsAcross;

  // With two panels each, one barrier a step is enough, and the next loads overlap the arithmetic.
  __shared__ typename LeftLoader::Panel leftPanels[2];
  __shared__ typename RightLoader::Panel rightPanels[2];
  LeftLoader leftLoader;
  RightLoader rightLoader;
  leftLoader.fetch(left, batch, firstRow, 0);
  rightLoader.fetch(right, batch, firstColumn, 0);
  Pack<T, 4> sums[ownRows][Tile::squaresAcross] = {};
  _Pragma("unroll 1") for (Index term = 0; term < P::depth; term += Tile::step) {
    auto &leftPanel = leftPanels[term / Tile::step % 2];
    auto &rightPanel = rightPanels[term / Tile::step % 2];
    leftLoader.deposit(leftPanel);
    rightLoader.deposit(rightPanel);
    __syncthreads();
    if (term + Tile::step < P::depth) {
      leftLoader.fetch(left, batch, firstRow, term + Tile::step);
      rightLoader.fetch(right, batch, firstColumn, term + Tile::step);
    }
    UNROLLED for (u32 k = 0; k < Tile::step; ++k) {
      UNROLLED for (u32 i = 0; i < Tile::squaresDown; ++i) {
        UNROLLED for (u32 j = 0; j < Tile::squaresAcross; ++j) {
          Pack<T, 4> a = leftPanel[k][i * Tile::threadsDown + down];
          Pack<T, 4> b = rightPanel[k][j * Tile::threadsAcross + across];
          FOR_LANES (16)
            addProduct(sums[4 * i + l / 4][j].lanes[l % 4], a.lanes[l / 4], b.lanes[l % 4]);
        }
      }
    }
  }

  UNROLLED for (u32 i = 0; i < ownRows; ++i) {
    Index row = firstRow + (i / 4 * Tile::threadsDown + down) * 4 + i % 4;
    UNROLLED for (u32 j = 0; j < 4 * Tile::squaresAcross; j += Width) {
      Index column = firstColumn + (j / 4 * Tile::threadsAcross + across) * 4 + j % 4;
      if (row >= P::rows || column >= P::columns)
        continue;
      Pack<T, Width> some;
      FOR_LANES (Width)
        some[l] = sums[i][j / 4][j % 4 + l];
      if constexpr (Width == 1)
        finish(batch, row, column, some[0]);
      else
        finish(batch, row, column / Width, some);
    }
  }
}
