// One level of Strassen's algorithm. The halves of the rows are the two of each neighbouring pair,
// and those of the columns are neighbouring panels. The weights are summed as they are needed, so
// they are stored as for any other product.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/PointProducts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace ingot::cpu {
namespace {

/// The signs with which each point takes the four quarters of a matrix, in row-major order.
using Signs = std::array<std::array<int, 4>, 7>;
constexpr Signs ofRows{{{1, 0, 0, 1},
                        {0, 0, 1, 1},
                        {1, 0, 0, 0},
                        {0, 0, 0, 1},
                        {1, 1, 0, 0},
                        {-1, 0, 1, 0},
                        {0, 1, 0, -1}}};
constexpr Signs ofResults{{{1, 0, 0, 1},
                           {0, 0, 1, -1},
                           {0, 1, 0, 1},
                           {1, 0, 1, 0},
                           {-1, 1, 0, 0},
                           {0, 0, 0, 1},
                           {1, 0, 0, 0}}};

/// The same for the weights, whose sums are `first + sign * second`. One loop then serves all
/// points.
constexpr std::array<int64_t, 7> firstQuarters{0, 0, 1, 2, 3, 0, 2},
    secondQuarters{3, 0, 3, 0, 3, 1, 3}, signsOfSecond{1, 0, -1, -1, 0, 1, 1};

class StrassenSchedule final : PointProducts {
public:
  StrassenSchedule(const KernelFrame &frame, MatmulOp op)
      : PointProducts(frame, op, layOut(op)), op(op), run(runOf(op)),
        panel(allocate(layout.depth * registers.columns)), scales(allocate(2 * blockSize.max())) {}

  using PointProducts::buildBlocks;

private:
  static int64_t runOf(MatmulOp op) { return attr::tiling.get(op).getBlock()[2]; }

  static Layout layOut(MatmulOp op) {
    ArrayRef<int64_t> shape = shapeOf(op);
    int64_t depth = op.getDepth().constant() / 2;
    return {{shape[shape.size() - 2] / runOf(op), ceilDiv(runOf(op), 2)},
            product(shape.drop_back(2)),
            std::ssize(ofRows),
            depth,
            depth,
            shape.back() / 2,
            /*streamsRows=*/true};
  }

  Indices indexOf(const Index &row, const Index &column) {
    Indices at = delinearize(batch, sizesOf(op).dropBack(2));
    at.append({row, column});
    return at;
  }

  /// A last row that has no partner is its own.
  Indices rowsOf(ArrayRef<Index> pair) {
    Sizes rows(2, sizesOf(op).takeBack(2)[0]);
    return b.materialize(
        {pair[0] * run + pair[1] * 2, pair[0] * run + b.clampBelow(pair[1] * 2 + 1, run)}, rows);
  }

  /// `column` counts in one half.
  Index columnOf(const Index &column, const Index &half) const {
    return column + (column / registers.columns + half) * registers.columns;
  }

  Value sumSigned(ArrayRef<int> signs, function_ref<Value(int64_t)> term) {
    Value total;
    for (int sign : {1, -1}) {
      for (int64_t i = 0; i < std::ssize(signs); ++i)
        if (signs[i] == sign)
          total = !total ? term(i)
                         : (sign > 0 ? AddOp::onScalars : SubOp::onScalars)(b, f32, total, term(i));
    }
    return total;
  }

  /// Gives the power of two that brings a row near 1, and keeps its inverse. Transformers have
  /// tokens thousands of times as large as the rest, whose rounding errors would swamp their
  /// partners.
  Value balanceRow(const Index &row, const Index &place) {
    constexpr DType i32 = DType::I32;
    constexpr int64_t unit = 1 << 23, infinite = 255 * unit;
    Value largest = b.findLargest(2 * layout.depth, [&](ArrayRef<Index> k) {
      return AbsOp::onScalars(b, f32, b.read(op.getLhs(), indexOf(row, k[0])));
    });
    Value exponent = arith::AndIOp::create(b, arith::BitcastOp::create(b, b.getI32Type(), largest),
                                           b.integer(i32, infinite));
    exponent = b.combine(ReduceKind::Max, i32, exponent, b.integer(i32, unit));
    exponent = b.combine(ReduceKind::Min, i32, exponent, b.integer(i32, infinite - 2 * unit));
    auto asFloat = [&](Value bits) { return arith::BitcastOp::create(b, b.getF32Type(), bits); };
    // So a row of zeros gives exact zeros.
    Value isZero = b.compare(Predicate::Eq, f32, largest, b.real(f32, 0));
    b.store(scales, f32, place, b.select(isZero, largest, asFloat(exponent)));
    return asFloat(arith::SubIOp::create(b, b.integer(i32, infinite - unit), exponent));
  }

  void transformInput(const Index &slot, ArrayRef<Index> pair) override {
    Indices rows = rowsOf(pair);
    Values factors(2, b.real(f32, 1));
    if (attr::balancesRows.get(op))
      factors = {balanceRow(rows[0], slot * 2), balanceRow(rows[1], slot * 2 + 1)};
    b.forVectors(f32, layout.depth, [&](const Index &k) {
      auto quarters = llvm::map_to_vector(sequence(0, 4), [&](int64_t i) {
        return MulOp::onScalars(b, f32,
                                b.read(op.getLhs(), indexOf(rows[i / 2], k + i % 2 * layout.depth)),
                                b.inEachLane(factors[i / 2]));
      });
      for (auto [point, signs] : llvm::enumerate(ofRows))
        store(inputs, slot, point, k, sumSigned(signs, [&](int64_t i) { return quarters[i]; }));
    });
  }

  Value lookUp(ArrayRef<int64_t> table, const Index &point) {
    Value entry = b.number(table[0]);
    for (int64_t i = 1; i < std::ssize(table); ++i)
      entry = b.select(b.isBelow(point, i), entry, b.number(table[i]));
    return entry;
  }

  Indices halvesOf(ArrayRef<int64_t> quarters, const Index &point) {
    return b.materialize(delinearize(b.bind(lookUp(quarters, point), 4), {2, 2}), {2, 2});
  }

  void multiply(const Index &share, Value) override {
    b.forBlock(share, layout.columns, shareWidth,
               [&](const Index &first, int64_t width) { multiplyShare(first, width); });
  }

  void multiplyShare(const Index &first, int64_t width) {
    Value stored = findStored(b, op.getRhs());
    Sizes panels{layout.points, width / registers.columns};
    b.loops(panels, {}, [&](ArrayRef<Index> at, ValueRange) {
      std::array quarters{halvesOf(firstQuarters, at[0]), halvesOf(secondQuarters, at[0])};
      Value sign = b.convert(lookUp(signsOfSecond, at[0]), i64, f32);
      auto sumWeights = [&](const Index &k, const Index &column) {
        auto read = [&](const Indices &halves) {
          return b.read(op.getRhs(),
                        indexOf(halves[0] * layout.depth + k,
                                columnOf(first + at[1] * registers.columns + column, halves[1])));
        };
        Value one = read(quarters[0]),
              sum = b.multiplyAdd(read(quarters[1]), b.inEachLane(sign), one);
        b.store(panel, f32, k * registers.columns + column, sum);
        return sum;
      };
      auto weight = [&](const Index &k, const Index &column) {
        return b.load(panel, f32, k * registers.columns + column);
      };
      // Fetches the weights of the next share, and the rows of the next pass.
      auto prefetch = [&](const Index &pass, const TileStep &now) {
        Index next = (batch * layout.columns + first + width) * (4 * layout.depth);
        prefetchShare(b, b.getPointer(stored), dtypeOf(stored), next, layout.depth, 4 * width,
                      linearize(at, panels) * passes() + pass, panels.product() * passes(), now);
        prefetchShare(b, inputs.memory, f32, inputs.position((pass + 1) * registers.rows, at[0], 0),
                      layout.depth, registers.rows, 0, 1, now);
      };
      multiplyPanel({at[0],
                     first + at[1] * registers.columns,
                     registers.columns,
                     layout.depth,
                     [](const Index &k) { return k; },
                     weight,
                     prefetch,
                     {},
                     sumWeights});
      return Values();
    });
  }

  void transformOutput(const Index &slot, ArrayRef<Index> pair, const Index &first,
                       int64_t width) override {
    Indices rows = rowsOf(pair);
    b.loop(width / registers.columns, [&](const Index &number) {
      b.forVectors(f32, registers.columns, [&](const Index &within) {
        Index column = first + number * registers.columns + within;
        auto points = llvm::map_to_vector(sequence(0, layout.points), [&](int64_t point) {
          return load(products, slot, point, column);
        });
        auto finishRow = [&](int64_t row) {
          for (int64_t half : {0, 1}) {
            auto signs =
                llvm::map_to_vector(ofResults, [&](auto &each) { return each[2 * row + half]; });
            Value sum = sumSigned(signs, [&](int64_t point) { return points[point]; });
            if (attr::balancesRows.get(op))
              sum = MulOp::onScalars(b, f32, sum, b.load(scales, f32, slot * 2 + row));
            frame.finish(op, indexOf(rows[row], columnOf(column, half)), sum);
          }
        };
        finishRow(0);
        if (run % 2 == 0)
          finishRow(1);
        else
          b.branch(b.isBelow(pair[1], run / 2), [&] { finishRow(1); });
      });
    });
  }

  MatmulOp op;
  int64_t run;
  /// The sums of weights that the passes read, and the scale of each row of the block.
  Value panel, scales;
};

} // namespace

Workload scheduleStrassen(const KernelFrame &frame, MatmulOp op) {
  return StrassenSchedule(frame, op).buildBlocks();
}

} // namespace ingot::cpu
