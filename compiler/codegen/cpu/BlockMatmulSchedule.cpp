// Products with weights that are codes in blocks. A lane holds one column's word of four bytes, so
// no sum crosses lanes.

#include "compiler/codegen/cpu/Intrinsics.h"
#include "compiler/codegen/cpu/Schedule.h"
#include "ops/compose/BlockCodes.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {
namespace {

/// A unit is a few panels against a band of rows. Rows that fill no tile go one at a time, and get
/// the same bits that way. Such a row is as fast as the weights arrive, and a core fetches several
/// streams faster than one. So its panels lie far apart, where those of a tile are neighbours.
class BlockMatmulSchedule {
public:
  BlockMatmulSchedule(const KernelFrame &frame, BlockMatmulOp op)
      : frame(frame), b(frame.b), op(op), tile(RegisterTile::of(op)), shape(sizesOf(op)),
        panels(shapeOf(op.getCodes())[0]), blocks(shapeOf(op.getCodes())[1]),
        words(shapeOf(op.getCodes())[2]), bits(op.getBitsAttr().getInt()),
        lanes(b.target.getLanes(f32)), vectors(tile.columns / lanes),
        bandRows(attr::tiling.get(op).getBlock()[0]),
        unitPanels(attr::tiling.get(op).getBlock()[1] / tile.columns),
        streams(attr::tiling.get(op).getBlock().back()), groups(ceilDiv(panels, unitPanels)),
        dot(dtypeOf(op.getLhs()) == f32 ? ByteDot::None : b.target.getByteDot()) {}

  Workload build() {
    Sizes units{ceilDiv(shape[0], bandRows), groups};
    b.loop(frame.begin, frame.end, units.product(), [&](const Index &unit) {
      Indices at = b.materialize(delinearize(unit, units), units);
      if (shape[0].max() >= tile.rows)
        multiplyTiles(at[0], at[1]);
      if (shape[0] % tile.rows != 0)
        multiplyRows(at[0], at[1]);
    });
    // Even one row has to wait for the panel's bytes.
    Size effort = minOf(shape[0], bandRows) + tile.rows;
    int64_t steps = unitPanels * blocks * op.getBlockLength() * vectors * effort.typical();
    Workload workload = Workload::of(units.product(), static_cast<double>(steps) / 4, effort);
    workload.scratchBytes = streams * tile.columns * byteSizeOf(f32);
    return workload;
  }

private:
  Value endOfBand(const Index &band, int64_t length, const Size &all) {
    return b.combine(ReduceKind::Min, i64, b.scalarOf((band + 1) * length), b.number(all));
  }

  void multiplyTiles(const Index &band, const Index &group) {
    int64_t inBand = bandRows / tile.rows;
    Size tiles = shape[0] / tile.rows;
    b.loop(b.scalarOf(band * inBand), endOfBand(band, inBand, tiles), tiles, [&](const Index &n) {
      b.loop(unitPanels, [&](const Index &i) {
        forPanel(group * unitPanels + i,
                 [&](const Index &own) { multiplyTile(n * tile.rows, own); });
      });
    });
  }

  void multiplyRows(const Index &band, const Index &group) {
    int64_t rounds = unitPanels / streams;
    Value first = b.number(shape[0] / tile.rows * tile.rows);
    b.loop(first, endOfBand(band, bandRows, shape[0]), shape[0], [&](const Index &row) {
      b.loop(rounds,
             [&](const Index &i) { multiplyRow(row, group * rounds + i, groups * rounds); });
    });
  }

  /// The last group may have fewer panels.
  void forPanel(const Index &number, function_ref<void(const Index &)> body) {
    b.branch(b.isBelow(number, panels), [&] { body(b.bind(b.scalarOf(number), panels)); });
  }

  /// Runs `body` on each vector of the tile's columns. Sums are listed by row and then by vector.
  void forColumns(function_ref<void(int64_t vector, const Index &column)> body) {
    for (int64_t vector = 0; vector < vectors; ++vector)
      b.onLanes(lanes, [&](const Index &lane) { body(vector, lane + vector * lanes); });
  }

  Values zeros(DType type, int64_t height) {
    Value zero = splat(b, b.real(type, 0), lanes);
    return Values(height * vectors, zero);
  }

  Index positionOfWord(const Index &word, const Index &column) const {
    return ((panel * blocks + block) * words + word) * tile.columns + column;
  }

  Value readWords(const Index &word, const Index &column) {
    return b.load(b.getPointer(op.getCodes()), DType::I32, positionOfWord(word, column));
  }

  /// The bits of `mask`, after a shift to the right.
  Value extractCodes(Value all, int64_t shift, uint32_t mask) {
    all = arith::ShRUIOp::create(b, all, b.integer(DType::I32, shift));
    return arith::AndIOp::create(b, all, b.integer(DType::I32, static_cast<int32_t>(mask)));
  }

  Value readScale(const Index &column) { return b.read(op.getScales(), {panel, block, column}); }

  /// Arm multiplies only signed bytes.
  bool flipsSign() const { return dot == ByteDot::Sdot && bits == 8; }

  Value readZeroPoint(const Index &column) {
    Value given = op.getZeroPoints();
    Value point = given ? b.convert(b.read(given, {panel, block, column}), dtypeOf(given), f32)
                        : b.real(f32, static_cast<double>(middleCode(bits)));
    return flipsSign() ? arith::SubFOp::create(b, point, b.real(f32, 128)) : point;
  }

  /// Asks for this block of a panel of the next unit.
  void fetchAhead() {
    // The CPU follows the rest of a long block by itself.
    constexpr int64_t mostWords = 16;
    int64_t wordsInBlock = words * tile.columns;
    for (int64_t word = 0; word < std::min(words, mostWords) * tile.columns;
         word += cacheLineBytes / BlockMatmulOp::wordBytes)
      prefetch(b, b.addressOf(b.getPointer(op.getCodes()), DType::I32,
                              positionOfWord(0, unitPanels * blocks * wordsInBlock + word)));
    prefetch(b, b.addressOf(b.getPointer(op.getScales()), dtypeOf(op.getScales()),
                            ((panel + unitPanels) * blocks + block) * tile.columns));
  }

  /// The sums of each of `these` panels in turn.
  Values multiply(const Index &firstRow, int64_t height, ArrayRef<Index> these) {
    auto addBlock = [&](ArrayRef<Index> at, ValueRange carried) {
      block = at[0];
      Values sums;
      for (const Index &each : these) {
        panel = each;
        if (height > 1)
          fetchAhead();
        ValueRange own = carried.slice(sums.size(), height * vectors);
        sums.append(dot == ByteDot::None ? addFloats(firstRow, height, own)
                                         : addIntegers(firstRow, height, own));
      }
      return sums;
    };
    return b.loops(blocks, zeros(f32, height * std::ssize(these)), addBlock, /*mostWrittenOut=*/1);
  }

  void multiplyTile(const Index &firstRow, const Index &own) {
    Values sums = multiply(firstRow, tile.rows, own);
    finish(firstRow, tile.rows, own,
           [&](int64_t row, int64_t vector) { return sums[row * vectors + vector]; });
  }

  void multiplyRow(const Index &row, const Index &first, int64_t spacing) {
    Values sums = multiply(row, 1, llvm::map_to_vector(sequence(0, streams), [&](int64_t i) {
                             return b.clampBelow(first + i * spacing, panels);
                           }));
    for (auto [i, sum] : llvm::enumerate(sums))
      storeTo(b, sum, b.addressOf(frame.scratch, f32, i * lanes));
    b.loop(streams, [&](const Index &i) {
      forPanel(first + i * spacing, [&](const Index &own) {
        finish(row, 1, own, [&](int64_t, int64_t vector) {
          return loadFrom(b, sums[0].getType(),
                          b.addressOf(frame.scratch, f32, (i * vectors + vector) * lanes));
        });
      });
    });
  }

  void finish(const Index &firstRow, int64_t height, const Index &own,
              function_ref<Value(int64_t row, int64_t vector)> sumOf) {
    b.forBlock(own, shape[1], tile.columns, [&](const Index &firstColumn, int64_t width) {
      for (int64_t row = 0; row < height; ++row)
        for (int64_t done = 0; done < width; done += lanes) {
          int64_t count = std::min(lanes, width - done);
          b.onLanes(count, [&](const Index &lane) {
            Indices at{firstRow + row, firstColumn + done + lane};
            b.provide(op, at, extractLanes(b, sumOf(row, done / lanes), 0, count));
            frame.storeResults(at, shape);
          });
        }
    });
  }

  Values addFloats(const Index &firstRow, int64_t height, ValueRange before) {
    int64_t perWord = 32 / bits;
    auto addWord = [&](ArrayRef<Index> word, ValueRange carried) {
      Values sums = carried;
      for (int64_t i = 0; i < perWord; ++i)
        forColumns([&](int64_t vector, const Index &column) {
          Value code = extractCodes(readWords(word[0], column), i * bits, (1U << bits) - 1);
          Value steps =
              arith::SubFOp::create(b, b.convert(code, DType::I32, f32), readZeroPoint(column));
          Value weight = arith::MulFOp::create(b, steps, readScale(column));
          Index k = (block * words + word[0]) * perWord + i;
          for (int64_t row = 0; row < height; ++row) {
            Value &sum = sums[row * vectors + vector];
            sum = b.multiplyAdd(b.read(op.getLhs(), {firstRow + row, k}), weight, sum);
          }
        });
      return sums;
    };
    return b.loops(words, before, addWord, /*mostWrittenOut=*/1);
  }

  /// Four bytes of a row's record for this block.
  Value readRecord(DType type, const Index &row, const Index &number) {
    int64_t record =
        (op.getBlockLength() + QuantizeRowsOp::trailerBytes) / BlockMatmulOp::wordBytes;
    return b.load(b.getPointer(op.getLhs()), type, (row * blocks + block) * record + number);
  }

  /// The zero point comes off once a block, by way of the sum of the row's steps.
  Values addIntegers(const Index &firstRow, int64_t height, ValueRange before) {
    // Eight sums of two products of a nibble and a step still fit 16 bits.
    int64_t quads = op.getBlockLength() / BlockMatmulOp::wordBytes,
            together = std::min<int64_t>(quads, 8);
    Values wholes = b.loops(
        quads / together, zeros(DType::I32, height),
        [&](ArrayRef<Index> part, ValueRange carried) {
          Values sums = carried;
          addDots(firstRow, part[0] * together, together, 0, sums);
          if (dot == ByteDot::Pairs && bits == 8)
            addDots(firstRow, part[0] * together, together, 4, sums);
          return sums;
        },
        /*mostWrittenOut=*/1);
    Values sums = before;
    for (int64_t row = 0; row < height; ++row)
      forColumns([&](int64_t vector, const Index &column) {
        int64_t i = row * vectors + vector;
        Value dots = b.convert(wholes[i], DType::I32, f32),
              scale = readRecord(f32, firstRow + row, quads);
        Value offset = readRecord(f32, firstRow + row, quads + 1);
        if (op.getZeroPoints() || flipsSign())
          offset = arith::MulFOp::create(
              b, offset,
              arith::MulFOp::create(b, readZeroPoint(column),
                                    b.real(f32, 1.0 / static_cast<double>(middleCode(bits)))));
        sums[i] = b.multiplyAdd(b.multiplyAdd(dots, scale, offset), readScale(column), sums[i]);
      });
    return sums;
  }

  /// Adds the products of `count` fours of steps to `sums`. Pairs of whole bytes would saturate, so
  /// those go by nibbles, of which this takes the one at `lowestBit`.
  void addDots(const Index &firstRow, const Index &firstQuad, int64_t count, int64_t lowestBit,
               Values &sums) {
    constexpr uint32_t eachByte = 0x01010101;
    int64_t perByte = 8 / bits, taken = dot == ByteDot::Pairs ? std::min<int64_t>(bits, 4) : bits;
    Values pairs(sums.size()), packed(vectors);
    for (int64_t quad = 0; quad < count; ++quad) {
      Values codes;
      forColumns([&](int64_t vector, const Index &column) {
        if (quad % perByte == 0)
          packed[vector] = readWords(firstQuad / perByte + quad / perByte, column);
        Value own = extractCodes(packed[vector], quad % perByte * bits + lowestBit,
                                 ((1U << taken) - 1) * eachByte);
        if (flipsSign())
          own = arith::XOrIOp::create(b, own,
                                      b.integer(DType::I32, static_cast<int32_t>(0x80 * eachByte)));
        codes.push_back(own);
      });
      Value steps;
      for (auto [i, sum, pair] : llvm::enumerate(sums, pairs)) {
        if (i % vectors == 0)
          steps = splat(b, readRecord(DType::I32, firstRow + i / vectors, firstQuad + quad), lanes);
        if (dot != ByteDot::Pairs) {
          sum = addByteDots(b, dot == ByteDot::Sdot, sum, codes[i % vectors], steps);
          sum = dot == ByteDot::Vnni ? keepInOrder(b, sum) : sum;
          continue;
        }
        Value products = multiplyBytePairs(b, codes[i % vectors], steps);
        pair = keepInOrder(b, pair ? arith::AddIOp::create(b, pair, products) : products);
      }
    }
    for (auto [sum, pair] : llvm::zip(sums, pairs))
      if (pair)
        sum = arith::AddIOp::create(b, sum,
                                    widenPairs(b, pair, static_cast<int16_t>(1 << lowestBit)));
  }

  const KernelFrame &frame;
  LoopBuilder &b;
  BlockMatmulOp op;
  RegisterTile tile;
  Sizes shape;
  int64_t panels, blocks, words, bits, lanes, vectors;
  int64_t bandRows, unitPanels, streams, groups;
  /// `None` if the rows are floats.
  ByteDot dot;
  Index panel, block;
};

} // namespace

Workload scheduleBlockMatmul(const KernelFrame &frame, BlockMatmulOp op) {
  return BlockMatmulSchedule(frame, op).build();
}

} // namespace ingot::cpu
