// Matrix products in register tiles. The operands are read through their views, so the same
// schedule serves packed weights, batches and the windows of a convolution.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "compiler/codegen/cpu/TileLoop.h"

namespace ingot::cpu {
namespace {

/// `count` items in parts of one size, the last perhaps shorter.
struct Partition {
  Partition(int64_t count, int64_t size) : size(size), parts(ceilDiv(count, size)) {}

  int64_t size, parts;
};

/// A unit is one tile of rows against a group of panels, which is the width of the tiling's block.
class MatmulSchedule {
public:
  MatmulSchedule(const KernelFrame &frame, MatmulOp op)
      : frame(frame), b(frame.b), op(op), type(dtypeOf(op.getType())), tile(RegisterTile::of(op)),
        shape(op.getType().getShape()), batches(product(shape.drop_back(2))),
        rows(shape[shape.size() - 2]), columns(shape.back()), depth(op.getDepth()),
        rowTiles(ceilDiv(rows, tile.rows)), panels(ceilDiv(columns, tile.columns)),
        groups(panels, attr::tiling.get(op).getBlock()[1] / tile.columns),
        blocks(rowTiles, attr::tiling.get(op).getBlock()[0] / tile.rows) {}

  Workload build() {
    // Loops over the sum in which the left operand's address needs no division.
    depthLoops = b.plan(depth, b.target.getLanes(type), [&](ArrayRef<Index> k) {
                    left(0, 0, k[0]);
                  }).extents;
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
  int64_t coldWeightBytes() const { return b.target.getCacheBytes() / 32; }
  /// A smaller activation than this is still cached.
  int64_t coldActivationBytes() const { return 6 * b.target.getCacheBytes(); }

  Value findStored(Value view) const {
    while (!b.getPointer(view) && view.getDefiningOp()->getNumOperands() == 1)
      view = view.getDefiningOp()->getOperand(0);
    return view;
  }

  /// The stored left operand, if it is worth fetching ahead and its rows lie one after another.
  Value findColdRows() const {
    Value stored = findStored(op->getOperand(0));
    ArrayRef<int64_t> sizes = shapeOf(stored);
    bool matches = byteSizeOf(stored.getType()) > coldActivationBytes() &&
                   product(sizes) == batches * rows * depth && sizes.back() == depth;
    return matches ? stored : Value();
  }

  /// Likewise for the right operand and its panels, which need not be as wide as the tile.
  Value findColdPanels() const {
    Value stored = findStored(op->getOperand(1));
    ArrayRef<int64_t> sizes = shapeOf(stored);
    if (byteSizeOf(stored.getType()) <= coldWeightBytes())
      return {};
    bool holdsPanels = sizes.back() == tile.columns ||
                       (sizes.size() > shape.size() && sizes[sizes.size() - 2] == depth);
    return holdsPanels && product(sizes) == batches * depth * roundUp(columns, sizes.back())
               ? stored
               : Value();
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
    Value packed = findColdPanels(), lhsRows = findColdRows();
    auto readLeft = [&](int64_t row, const Index &k) {
      return left(unit.batch, firstRow + row, k);
    };
    auto readRight = [&](const Index &k, const Index &column) {
      return b.read(op.getRhs(),
                    indexOf(unit.batch, k, firstColumn + column, op.getTransposeRhs()));
    };
    // Fetches the next group of panels, and the next tile of rows.
    auto prefetch = [&](const TileStep &now) {
      // A single tile of rows reads each panel once, which the CPU follows by itself.
      if (packed && rowTiles > 1) {
        Index ahead = unit.batch * (product(shapeOf(packed)) / batches) +
                      (panel + groups.size) * (depth * tile.columns);
        prefetchShare(b, b.getPointer(packed), dtypeOf(packed), ahead, depth, tile.columns,
                      unit.tileInBlock, blocks.size, now);
      }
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
                                  4 * b.target.getLanes(type));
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
