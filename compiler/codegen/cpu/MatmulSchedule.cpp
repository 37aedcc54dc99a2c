// Matrix products in register tiles. The operands are read through their views, so the same
// schedule serves packed weights, batches and the windows of a convolution.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "compiler/codegen/cpu/WordTile.h"

namespace ingot::cpu {
namespace {

/// `count` items in parts of one size, the last perhaps shorter.
struct Partition {
  static Partition of(const Size &count, int64_t size) { return {size, ceilDiv(count, size)}; }
  /// A tiling has no one best size for a `count` that varies, but the least that parts should have.
  static Partition evenly(const Size &count, int64_t size) {
    if (count.isFixed())
      return of(count, size);
    Size parts = maxOf(count / size, 1);
    return {minOf(ceilDiv(count, parts), 2 * size), parts};
  }

  Size size, parts;
};

bool isTransposed(Operation *op, unsigned operand) {
  auto plain = dyn_cast<MatmulOp>(op);
  return plain && (operand == 0 ? plain.getTransposeLhs() : plain.getTransposeRhs());
}

/// A unit is one tile of rows against a group of panels, which is the width of the tiling's block.
class MatmulSchedule {
public:
  MatmulSchedule(const KernelFrame &frame, Operation *op)
      : frame(frame), b(frame.b), op(op), transposesLhs(isTransposed(op, 0)),
        transposesRhs(isTransposed(op, 1)), type(dtypeOf(op->getResult(0))),
        tile(RegisterTile::of(op)), shape(sizesOf(op->getResult(0))),
        batches(shape.dropBack(2).product()), rows(shape[shape.size() - 2]), columns(shape.back()),
        depth(sizesOf(op->getOperand(0)).takeBack(2)[!transposesLhs]),
        rowTiles(ceilDiv(rows, tile.rows)), panels(ceilDiv(columns, tile.columns)),
        groups(Partition::of(panels, attr::tiling.get(op).getBlock()[1] / tile.columns)),
        blocks(Partition::evenly(rowTiles, attr::tiling.get(op).getBlock()[0] / tile.rows)) {}

  Workload build() {
    // Loops over the sum in which the left operand's address needs no division.
    depthLoops = b.plan(depth, b.target.getLanes(type), [&](ArrayRef<Index> k) {
                    left(0, 0, k[0]);
                  }).extents;
    Sizes units{batches, blocks.parts, groups.parts, blocks.size};
    b.loop(frame.begin, frame.end, units.product(), [&](const Index &unit) {
      Indices at = b.materialize(delinearize(unit, units), units);
      Value rowTile = b.scalarOf(at[1] * blocks.size + at[3]);
      b.branch(b.compare(Predicate::Lt, DType::I64, rowTile, b.number(rowTiles)),
               [&] { buildUnit({at[0], b.bind(rowTile, rowTiles), at[3], at[2]}); });
    });
    double cycles =
        tile.cycles(rows, columns, type, b.target) * static_cast<double>(depth.typical());
    Workload workload = Workload::of(
        units.product(), cycles / static_cast<double>((groups.parts * rowTiles).typical()), depth);
    workload.scratchBytes =
        hasLongEpilogue() ? tile.rows * tile.columns * byteSizeOf(sumType()) : 0;
    return workload;
  }

private:
  struct Unit {
    Index batch, rowTile, tileInBlock, group;
  };

  /// The rows of a tile. Where their number varies, those past the end repeat the last one, and
  /// only the first `wanted` are stored.
  struct Rows {
    Index operator[](int64_t row) const { return wanted ? clamped[row] : first + row; }

    Index first;
    int64_t height;
    Value wanted;
    Indices clamped;
  };

  /// Written out for each register of the tile, such a one would spill the sums inside their loop.
  bool hasLongEpilogue() const {
    return llvm::any_of(*op->getBlock(), [](Operation &each) { return each.hasTrait<IsCostly>(); });
  }
  DType sumType() const { return byteSizeOf(type) < 4 ? DType::F32 : type; }

  Indices indexOf(const Index &batch, const Index &row, const Index &column,
                  bool transposed = false) {
    Indices at = delinearize(batch, shape.dropBack(2));
    at.append({transposed ? column : row, transposed ? row : column});
    return at;
  }

  Value left(const Index &batch, const Index &row, const Index &k) {
    return b.read(op->getOperand(0), indexOf(batch, row, k, transposesLhs));
  }

  /// Weights have been idle since the last run, so all but the smallest are worth fetching ahead.
  int64_t coldWeightBytes() const { return b.target.getCacheBytes() / 32; }
  /// A smaller activation than this is still cached.
  int64_t coldActivationBytes() const { return 3 * b.target.getCacheBytes(); }

  /// The stored left operand, if it is worth fetching ahead and its rows lie one after another.
  Value findColdRows() const {
    Value stored = findStored(b, op->getOperand(0));
    bool matches = bytesOf(stored.getType()).typical() > coldActivationBytes() && depth.isFixed() &&
                   countOf(stored) == batches * rows * depth && sizesOf(stored).back() == depth;
    return matches ? stored : Value();
  }

  /// Likewise for the right operand and its panels, which need not be as wide as the tile.
  Value findColdPanels() const {
    Value stored = findStored(b, op->getOperand(1));
    Sizes sizes = sizesOf(stored);
    if (bytesOf(stored.getType()).typical() <= coldWeightBytes() || !depth.isFixed())
      return {};
    bool holdsPanels = sizes.back() == tile.columns ||
                       (sizes.size() > shape.size() && sizes[sizes.size() - 2] == depth);
    return holdsPanels && sizes.product() == batches * depth * roundUp(columns, sizes.back())
               ? stored
               : Value();
  }

  /// Asks for the memory that the epilogue is likely to touch, so that it arrives during the sum.
  void prefetchEpilogue(const Index &batch, const Index &firstRow, const Index &firstColumn,
                        RegisterTile size) {
    auto prefetchTile = [&](Value tensor, Value pointer) {
      if (bytesOf(tensor.getType()).typical() <= coldActivationBytes())
        return;
      int64_t perLine = cacheLineBytes / byteSizeOf(dtypeOf(tensor));
      for (int64_t row = 0; row < size.rows; ++row)
        for (int64_t column = 0; column < size.columns; column += perLine)
          prefetch(b,
                   b.addressOf(pointer, dtypeOf(tensor),
                               (batch * rows + firstRow + row) * columns + firstColumn + column));
    };
    for (BlockArgument input : op->getBlock()->getArguments())
      if (llvm::any_of(input.getUsers(),
                       [](Operation *user) { return user->hasTrait<IsElementwise>(); }) &&
          countOf(input) == shape.product())
        prefetchTile(input, b.getPointer(input));
    for (auto [result, pointer] : llvm::zip(frame.results, frame.resultPointers))
      prefetchTile(result, pointer);
  }

  void forRows(const Index &rowTile, function_ref<void(const Rows &)> body) {
    if ((rows % tile.rows).isFixed())
      return b.forBlock(rowTile, rows, tile.rows,
                        [&](const Index &first, int64_t height) { body({first, height}); });
    Index first = rowTile * tile.rows;
    Value left = b.scalarOf(rows - first);
    auto onTile = [&](int64_t height) {
      Rows these{first, height, b.combine(ReduceKind::Min, i64, left, b.number(height))};
      for (int64_t row = 0; row < height; ++row)
        these.clamped.push_back(b.clampBelow(first + row, rows));
      body(these);
    };
    // A tile with fewer sums than this is no quicker, since each waits for its last step.
    constexpr int64_t fewestSums = 8;
    int64_t lowest = std::max<int64_t>(fewestSums * b.target.getLanes(type) / tile.columns, 1);
    if (lowest >= tile.rows)
      return onTile(tile.rows);
    b.branch(
        b.compare(Predicate::Gt, i64, left, b.number(lowest)), [&] { onTile(tile.rows); },
        [&] { onTile(lowest); });
  }

  /// Where the number of columns varies, the last panel goes one masked register at a time.
  void forColumns(const Index &panel, function_ref<void(const Index &first, int64_t width)> body) {
    if ((columns % tile.columns).isFixed())
      return b.forBlock(panel, columns, tile.columns, body);
    Size wholePanels = columns / tile.columns;
    int64_t lanes = b.target.getLanes(type);
    b.branch(
        b.isBelow(panel, wholePanels),
        [&] { body(b.bind(b.scalarOf(panel), wholePanels) * tile.columns, tile.columns); },
        [&] {
          Size vectors = ceilDiv(columns, lanes);
          b.loop(b.number(wholePanels * (tile.columns / lanes)), b.number(vectors), vectors,
                 [&](const Index &vector) { body(vector * lanes, lanes); });
        });
  }

  void buildUnit(const Unit &unit) {
    Index firstPanel = unit.group * groups.size;
    Value end = b.combine(ReduceKind::Min, DType::I64, b.scalarOf(firstPanel + groups.size),
                          b.number(panels));
    forRows(unit.rowTile, [&](const Rows &these) {
      b.loop(b.scalarOf(firstPanel), end, panels, [&](const Index &panel) {
        forColumns(panel, [&](const Index &firstColumn, int64_t width) {
          multiply(unit, panel, these, firstColumn, {these.height, width});
        });
      });
    });
  }

  void multiply(const Unit &unit, const Index &panel, const Rows &these, const Index &firstColumn,
                RegisterTile size) {
    Value packed = findColdPanels(), lhsRows = findColdRows();
    auto readLeft = [&](int64_t row, const Index &k) { return left(unit.batch, these[row], k); };
    auto readRight = [&](const Index &k, const Index &column) {
      Value element;
      b.onLanesBelow(firstColumn + column, columns, [&] {
        element =
            b.read(op->getOperand(1), indexOf(unit.batch, k, firstColumn + column, transposesRhs));
      });
      return element;
    };
    // Fetches the next group of panels, and the next tile of rows.
    auto prefetch = [&](const TileStep &now) {
      // A single tile of rows reads each panel once, which the CPU follows by itself.
      if (packed && rowTiles.max() > 1) {
        Index ahead = unit.batch * (countOf(packed) / batches) +
                      (panel + groups.size) * (depth * tile.columns);
        prefetchShare(b, b.getPointer(packed), dtypeOf(packed), ahead, depth.constant(),
                      tile.columns, unit.tileInBlock, blocks.size, now);
      }
      if (lhsRows)
        prefetchShare(b, b.getPointer(lhsRows), dtypeOf(lhsRows),
                      (unit.batch * rows + these.first + tile.rows) * depth, depth.constant(),
                      tile.rows, panel - unit.group * groups.size, groups.size, now);
    };
    auto finish = [&](const Index &row, const Index &column, Value sum) {
      Indices at = indexOf(unit.batch, row, firstColumn + column);
      b.onLanesBelow(firstColumn + column, columns,
                     [&] { frame.finish(op, at, b.round(sum, type)); });
    };
    auto buildSums = [&](const TileAccess &access) {
      if (auto words = dyn_cast<WordMatmulOp>(op))
        return buildWordTile(b, words, size, depthLoops, access);
      buildTile(b, type, size, depthLoops, access);
    };
    prefetchEpilogue(unit.batch, these.first, firstColumn, size);
    if (!hasLongEpilogue()) {
      auto atOnce = [&](int64_t row, const Index &column, Value sum) {
        finish(these[row], column, sum);
      };
      return buildSums({readLeft, readRight, prefetch, atOnce, these.wanted});
    }

    auto setAside = [&](int64_t row, const Index &column, Value sum) {
      b.store(frame.scratch, sumType(), column + row * tile.columns, sum);
    };
    buildSums({readLeft, readRight, prefetch, setAside});
    auto finishRow = [&](const Index &row) {
      Index whole = these.wanted ? b.bind(b.scalarOf(these.first + row), rows) : these.first + row;
      for (int64_t first = 0, width = 0; first < size.columns; first += width) {
        width = std::min<int64_t>(llvm::bit_floor<uint64_t>(size.columns - first),
                                  4 * b.target.getLanes(type));
        b.onLanes(width, [&](const Index &lane) {
          finish(whole, lane + first,
                 b.load(frame.scratch, sumType(), row * tile.columns + first + lane));
        });
      }
    };
    if (these.wanted)
      b.loop(b.number(0), these.wanted, size.rows, finishRow);
    else
      b.loop(size.rows, finishRow);
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  Operation *op;
  bool transposesLhs, transposesRhs;
  DType type;
  RegisterTile tile;
  Sizes shape;
  Size batches, rows, columns, depth, rowTiles, panels;
  /// Of the panels, and of the tiles of rows.
  Partition groups, blocks;
  Sizes depthLoops;
};

} // namespace

Workload scheduleMatmul(const KernelFrame &frame, Operation *op) {
  return MatmulSchedule(frame, op).build();
}

} // namespace ingot::cpu
