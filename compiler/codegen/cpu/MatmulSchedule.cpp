// Matrix products in register tiles. The operands are read through their views, so the same
// schedule serves packed weights, batches and the windows of a convolution.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/RegisterTile.h"
#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {
namespace {

/// `count` items in parts of one size, the last perhaps shorter.
struct Partition {
  Partition(int64_t count, int64_t wantedParts)
      : size(ceilDiv(count, std::clamp<int64_t>(wantedParts, 1, count))),
        parts(ceilDiv(count, size)) {}

  int64_t size, parts;
};

/// A unit is one tile of rows against a group of panels. The rows stay in the first-level cache
/// while the panels go by, the group in the core's own cache while a block of rows does, and the
/// block in the shared cache while the groups do.
class MatmulSchedule {
public:
  MatmulSchedule(const KernelFrame &frame, MatmulOp op)
      : frame(frame), b(frame.b), op(op), type(dtypeOf(op.getType())), tile(RegisterTile::of(op)),
        shape(op.getType().getShape()), batches(product(shape.drop_back(2))),
        rows(shape[shape.size() - 2]), columns(shape.back()), depth(op.getDepth()),
        rowTiles(ceilDiv(rows, tile.rows)), panels(ceilDiv(columns, tile.columns)),
        groups(panels, countGroups()), blocks(rowTiles, countBlocks()) {}

  Workload build() {
    // Loops over the sum in which the left operand's address needs no division.
    depthLoops =
        b.plan(depth, b.target.lanes(type), [&](ArrayRef<Index> k) { left(0, 0, k[0]); }).extents;
    Shape units{batches, blocks.parts, groups.parts, blocks.size};
    b.loop(frame.begin, frame.end, product(units), [&](const Index &unit) {
      Indices at = b.materialize(delinearize(unit, units), units);
      Value rowTile = b.scalarOf(at[1] * blocks.size + at[3]);
      b.branch(b.compare(Predicate::Lt, DType::I64, rowTile, b.number(rowTiles)),
               [&] { buildUnit({at[0], b.bind(rowTile, rowTiles), at[3], at[2]}); });
    });
    double cycles = tile.cycles(rows, columns, type, b.target) * static_cast<double>(depth);
    Workload workload =
        Workload::of(product(units), cycles / static_cast<double>(groups.parts * rowTiles));
    workload.scratchBytes =
        hasLongEpilogue() ? tile.rows * tile.columns * byteSizeOf(sumType()) : 0;
    return workload;
  }

private:
  struct Unit {
    Index batch, rowTile, tileInBlock, group;
  };

  /// Written out for each register of the tile, such a one would spill the sums inside their loop.
  bool hasLongEpilogue() const {
    return llvm::any_of(*op->getBlock(), [](Operation &each) { return each.hasTrait<IsCostly>(); });
  }
  DType sumType() const { return type == DType::F64 ? type : DType::F32; }

  int64_t countGroups() const {
    constexpr int64_t fewestUnits = 32;
    // The next group arrives meanwhile. Small ones suit rows that stay in the cache as well.
    int64_t share = rows * depth * byteSizeOf(type) <= b.target.cacheBytes ? 8 : 3;
    int64_t fitting = b.target.cacheBytes / share / (depth * tile.columns * byteSizeOf(type));
    return std::max(ceilDiv(panels, std::max<int64_t>(fitting, 1)),
                    ceilDiv(fewestUnits, batches * rowTiles));
  }

  int64_t countBlocks() const {
    // Fewer rows than this would not repay fetching the panels again.
    constexpr int64_t fewestTiles = 32;
    int64_t fitting = 4 * b.target.cacheBytes / (tile.rows * (depth + columns) * byteSizeOf(type));
    return groups.parts == 1 ? 1 : rowTiles / std::max(fitting, fewestTiles);
  }

  Indices indexOf(const Index &batch, const Index &row, const Index &column,
                  bool transposed = false) {
    Indices at = delinearize(batch, shape.drop_back(2));
    at.append({transposed ? column : row, transposed ? row : column});
    return at;
  }

  Value left(const Index &batch, const Index &row, const Index &k) {
    return b.read(op.getLhs(), indexOf(batch, row, k, op.getTransposeLhs()));
  }

  /// Weights have been idle since the last run, so all but the smallest are worth fetching ahead.
  int64_t coldWeightBytes() const { return b.target.cacheBytes / 32; }
  /// A smaller activation than this is still cached.
  int64_t coldActivationBytes() const { return 6 * b.target.cacheBytes; }

  /// The stored tensor behind `view`, if it holds `count` elements in rows of `width`, and
  /// `leastBytes`.
  Value findStream(Value view, int64_t count, int64_t width, int64_t leastBytes) {
    while (!b.getPointer(view) && view.getDefiningOp()->getNumOperands() == 1)
      view = view.getDefiningOp()->getOperand(0);
    bool matches = byteSizeOf(view.getType()) > leastBytes && product(shapeOf(view)) == count &&
                   shapeOf(view).back() == width;
    return matches ? view : Value();
  }

  /// Asks for the memory that the epilogue is likely to touch, so that it arrives during the sum.
  void prefetchEpilogue(const Index &batch, const Index &firstRow, const Index &firstColumn,
                        RegisterTile size) {
    auto prefetchTile = [&](Value tensor, Value pointer) {
      if (byteSizeOf(tensor.getType()) <= coldActivationBytes())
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
          product(shapeOf(input)) == product(shape))
        prefetchTile(input, b.getPointer(input));
    for (auto [result, pointer] : llvm::zip(frame.results, frame.resultPointers))
      prefetchTile(result, pointer);
  }

  void buildUnit(const Unit &unit) {
    Index firstPanel = unit.group * groups.size;
    Value end = b.combine(ReduceKind::Min, DType::I64, b.scalarOf(firstPanel + groups.size),
                          b.number(panels));
    b.forBlock(unit.rowTile, rows, tile.rows, [&](const Index &firstRow, int64_t height) {
      b.loop(b.scalarOf(firstPanel), end, panels, [&](const Index &panel) {
        b.forBlock(panel, columns, tile.columns, [&](const Index &firstColumn, int64_t width) {
          multiply(unit, panel, firstRow, firstColumn, {height, width});
        });
      });
    });
  }

  void multiply(const Unit &unit, const Index &panel, const Index &firstRow,
                const Index &firstColumn, RegisterTile size) {
    Value packed = findStream(op.getRhs(), batches * panels * depth * tile.columns, tile.columns,
                              coldWeightBytes());
    Value lhsRows = findStream(op.getLhs(), batches * rows * depth, depth, coldActivationBytes());
    auto readLeft = [&](int64_t row, const Index &k) {
      return left(unit.batch, firstRow + row, k);
    };
    auto readRight = [&](const Index &k, const Index &column) {
      return b.read(op.getRhs(),
                    indexOf(unit.batch, k, firstColumn + column, op.getTransposeRhs()));
    };
    // Fetches the next group of panels, and the next tile of rows.
    auto prefetch = [&](const TileStep &now) {
      Index ahead = (unit.batch * panels + panel + groups.size) * (depth * tile.columns);
      // A single tile of rows reads each panel once, which the CPU follows by itself.
      if (packed && rowTiles > 1)
        prefetchShare(b, b.getPointer(packed), dtypeOf(packed), ahead, depth, tile.columns,
                      unit.tileInBlock, blocks.size, now);
      if (lhsRows)
        prefetchShare(b, b.getPointer(lhsRows), dtypeOf(lhsRows),
                      (unit.batch * rows + firstRow + tile.rows) * depth, depth, tile.rows,
                      panel - unit.group * groups.size, groups.size, now);
    };
    auto finish = [&](const Index &row, const Index &column, Value sum) {
      Indices at = indexOf(unit.batch, firstRow + row, firstColumn + column);
      b.provide(op, at, b.round(sum, type));
      frame.storeResults(at, shape);
    };
    prefetchEpilogue(unit.batch, firstRow, firstColumn, size);
    if (!hasLongEpilogue())
      return buildTile(b, type, size, depthLoops, {readLeft, readRight, prefetch, finish});
    auto setAside = [&](int64_t row, const Index &column, Value sum) {
      b.store(frame.scratch, sumType(), column + row * tile.columns, sum);
    };
    buildTile(b, type, size, depthLoops, {readLeft, readRight, prefetch, setAside});
    b.loop(size.rows, [&](const Index &row) {
      for (int64_t first = 0, width = 0; first < size.columns; first += width) {
        width = std::min<int64_t>(llvm::bit_floor<uint64_t>(size.columns - first),
                                  4 * b.target.lanes(type));
        b.onLanes(width, [&](const Index &lane) {
          finish(row, lane + first,
                 b.load(frame.scratch, sumType(), row * tile.columns + first + lane));
        });
      }
    });
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  MatmulOp op;
  DType type;
  RegisterTile tile;
  ArrayRef<int64_t> shape;
  int64_t batches, rows, columns, depth, rowTiles, panels;
  /// Of the panels, and of the tiles of rows.
  Partition groups, blocks;
  Shape depthLoops;
};

} // namespace

Workload scheduleMatmul(const KernelFrame &frame, MatmulOp op) {
  return MatmulSchedule(frame, op).build();
}

} // namespace ingot::cpu
