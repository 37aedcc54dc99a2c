// What Winograd's and Strassen's algorithms share. Each turns a tile of its input into a few
// points, takes a matrix product for each point, and turns those into a tile of results.

#ifndef INGOT_COMPILER_CODEGEN_CPU_POINTPRODUCTS_H
#define INGOT_COMPILER_CODEGEN_CPU_POINTPRODUCTS_H

#include "compiler/codegen/cpu/Schedule.h"
#include "compiler/codegen/cpu/TileLoop.h"

namespace ingot::cpu {

/// A unit is one block of tiles and one share of the columns. A thread transforms a block once for
/// all its neighbouring units, and may multiply several of their shares together.
class PointProducts {
public:
  struct Layout {
    /// The tiles, in the order in which they make up blocks.
    Sizes grid;
    /// Of products that have nothing in common.
    int64_t batches;
    /// A tile has `inputs` numbers at each point, and gets `columns`, with sums of `depth`.
    int64_t points, inputs, depth, columns;
    /// Whether a block is too large for the core's own cache, so that the rows of each point should
    /// lie together. Otherwise the points of each tile do.
    bool streamsRows = false;
    int64_t mostShares = 1;
  };

  PointProducts(const KernelFrame &frame, Operation *op, Layout layout);
  virtual ~PointProducts() = default;

protected:
  /// Sets aside f32 in the thread's scratch memory.
  Value allocate(int64_t elements);
  Workload buildBlocks();

  /// Fills the tile's `slot` of the inputs.
  virtual void transformInput(const Index &slot, ArrayRef<Index> tile) = 0;
  /// Fills the products of the shares from `first` up to `end`.
  virtual void multiply(const Index &first, Value end) = 0;
  /// For the `width` columns from `first`.
  virtual void transformOutput(const Index &slot, ArrayRef<Index> tile, const Index &first,
                               int64_t width) = 0;

  /// The numbers of each point of each tile of a block.
  struct Buffer {
    Index position(const Index &slot, const Index &point, const Index &column) const {
      return slot * slotStride + point * pointStride + column;
    }

    Value memory;
    int64_t slotStride = 0, pointStride = 0;
  };
  Value load(const Buffer &from, const Index &slot, const Index &point, const Index &column);
  void store(const Buffer &to, const Index &slot, const Index &point, const Index &column,
             Value value);

  /// One panel of weights, and what it meets.
  struct Panel {
    Index point, firstColumn;
    int64_t columns;
    /// The loops of its sum, and the input that each step reads.
    Sizes depth;
    function_ref<Index(const Index &k)> input;
    function_ref<Value(const Index &k, const Index &column)> weight;
    function_ref<void(const Index &pass, const TileStep &)> prefetch;
    /// If set, it runs for each tile before its sums.
    function_ref<void(const Index &slot)> beforeSums;
    /// If set, one pass comes first and takes its weights from this. It may store them for the
    /// others.
    function_ref<Value(const Index &k, const Index &column)> firstWeight;
  };
  /// In a short last block the last rows hold stale numbers, whose products nothing reads.
  void multiplyPanel(const Panel &panel);
  /// How many tiles of registers a block has.
  Size passes() const { return ceilDiv(blockSize, registers.rows); }

  const KernelFrame &frame;
  LoopBuilder &b;
  const Layout layout;
  const RegisterTile registers;
  const int64_t shareWidth;
  const Size tiles, blockSize;
  Buffer inputs, products;
  Index batch, firstTile;

private:
  void buildShares(const Index &first, Value end);
  Buffer allocateBuffer(int64_t width);
  void forTiles(function_ref<void(const Index &slot, ArrayRef<Index> tile)> body);

  int64_t scratchElements = 0;
  /// The number, from 1, of the block whose inputs are there. It lasts from call to call.
  Value heldBlock;
  /// The tiles of this block.
  Value count;
};

} // namespace ingot::cpu

#endif
