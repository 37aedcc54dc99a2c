// Matrix products in register tiles. The operands are read through their views, so the same
// schedule serves packed weights, batches and the windows of a convolution.

#include "compiler/codegen/cpu/RegisterTile.h"
#include "compiler/codegen/cpu/Schedule.h"

namespace ingot::cpu {
namespace {

class MatmulSchedule {
public:
  MatmulSchedule(const KernelFrame &frame, MatmulOp op)
      : frame(frame), b(frame.b), op(op), type(dtypeOf(op.getType())), tile(RegisterTile::of(op)),
        shape(op.getType().getShape()), rows(shape[shape.size() - 2]), columns(shape.back()),
        depth(op.getDepth()), rowTiles(ceilDiv(rows, tile.rows)),
        panels(ceilDiv(columns, tile.columns)) {}

  /// A unit is one tile of rows against a group of panels. The group stays in the core's cache
  /// while the rows go by, and the rows in the first level while the panels do.
  Workload build() {
    constexpr int64_t fewestUnits = 32;
    int64_t batches = product(shape.drop_back(2));
    int64_t fitting = b.target.cacheBytes / 2 / (depth * tile.columns * byteSizeOf(type));
    int64_t groups = std::max(ceilDiv(panels, std::max<int64_t>(fitting, 1)),
                              std::min(panels, ceilDiv(fewestUnits, batches * rowTiles)));
    int64_t groupSize = ceilDiv(panels, groups);
    groups = ceilDiv(panels, groupSize);
    depthLoops = planDepth();

    Shape units{batches, groups, rowTiles};
    b.loop(frame.begin, frame.end, product(units), [&](const Index &unit) {
      Indices at = b.materialize(delinearize(unit, units), units);
      Index firstPanel = at[1] * groupSize;
      Value end = b.combine(ReduceKind::Min, DType::I64, b.scalarOf(firstPanel + groupSize),
                            b.number(panels));
      b.forBlock(at[2], rows, tile.rows, [&](const Index &firstRow, int64_t height) {
        b.loop(b.scalarOf(firstPanel), end, panels, [&](const Index &panel) {
          Progress progress{at[0] * panels + panel + (groupSize - 1), at[2]};
          b.forBlock(panel, columns, tile.columns, [&](const Index &firstColumn, int64_t width) {
            multiply(at[0], firstRow, firstColumn, {height, width}, progress);
          });
        });
      });
    });
    double cycles = tile.cycles(rows, columns, type, b.target) * static_cast<double>(depth);
    return Workload::of(product(units), cycles / static_cast<double>(groups * rowTiles));
  }

private:
  /// For prefetching: the panel before the one that this one's place in the next group holds.
  struct Progress {
    Index panel, rowTile;
  };

  Indices indexOf(const Index &batch, const Index &row, const Index &column,
                  bool transposed = false) {
    Indices at = delinearize(batch, shape.drop_back(2));
    at.append({transposed ? column : row, transposed ? row : column});
    return at;
  }

  Value left(const Index &batch, const Index &row, const Index &k) {
    return b.read(op.getLhs(), indexOf(batch, row, k, op.getTransposeLhs()));
  }

  /// Loops over the sum in which the left operand's address needs no division.
  Shape planDepth() {
    return b.plan(depth, type, [&](ArrayRef<Index> k) { left(0, 0, k[0]); }).extents;
  }

  /// The memory behind the right operand, if it is packed and too large to stay in the caches.
  Value findStreamedPanels() {
    Value source = op.getRhs();
    while (!b.getPointer(source) && source.getDefiningOp()->getNumOperands() == 1)
      source = source.getDefiningOp()->getOperand(0);
    int64_t packedSize = product(shape.drop_back(2)) * panels * depth * tile.columns;
    bool isPacked = b.getPointer(source) && shapeOf(source).size() >= 2 &&
                    shapeOf(source).back() == tile.columns &&
                    product(shapeOf(source)) == packedSize;
    return isPacked && byteSizeOf(source.getType()) > b.target.cacheBytes ? b.getPointer(source)
                                                                          : Value();
  }

  void multiply(const Index &batch, const Index &firstRow, const Index &firstColumn,
                RegisterTile size, const Progress &progress) {
    Value streamed = findStreamedPanels();
    auto readLeft = [&](int64_t row, const Index &k) { return left(batch, firstRow + row, k); };
    auto readRight = [&](const Index &k, const Index &column) {
      return b.read(op.getRhs(), indexOf(batch, k, firstColumn + column, op.getTransposeRhs()));
    };
    auto prefetch = [&](const Index &k) {
      if (streamed)
        prefetchNextPanel(b, streamed, type, progress.panel * (depth * tile.columns), depth,
                          tile.columns, progress.rowTile, rowTiles, k);
    };
    auto finish = [&](int64_t row, const Index &column, Value sum) {
      Indices at = indexOf(batch, firstRow + row, firstColumn + column);
      b.provide(op, at, b.round(sum, type));
      frame.storeResults(at, shape);
    };
    buildTile(b, type, size, depthLoops, {readLeft, readRight, prefetch, finish});
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  MatmulOp op;
  DType type;
  RegisterTile tile;
  ArrayRef<int64_t> shape;
  int64_t rows, columns, depth, rowTiles, panels;
  Shape depthLoops;
};

} // namespace

Workload scheduleMatmul(const KernelFrame &frame, MatmulOp op) {
  return MatmulSchedule(frame, op).build();
}

} // namespace ingot::cpu
