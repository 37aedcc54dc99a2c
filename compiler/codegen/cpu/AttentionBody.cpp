#include "compiler/codegen/cpu/AttentionBody.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace ingot::cpu {

AttentionBody::AttentionBody(const KernelFrame &frame, MatmulOp scores, RowSoftmaxOp softmax,
                             MatmulOp mix)
    : frame(frame), b(frame.b), scores(scores), mix(mix), heads(sizesOf(mix).dropBack(2).product()),
      queries(sizesOf(mix).takeBack(2)[0]), keys(mix.getDepth()),
      keyWidth(scores.getDepth().constant()), valueWidth(sizesOf(mix).back().constant()),
      scoreTile(RegisterTile::of(scores)), pitch(choosePitch()), softmax(softmax) {
  int64_t rows = attr::decodes.get(scores) ? RegisterTile::mostRows : scoreTile.rows;
  queryRows = allocate(rows * keyWidth);
  weights = allocate(rows * pitch);
  perRow = allocate(rows);
}

/// Keys that vary fill whole tiles. A line more keeps the rows out of each other's cache sets.
int64_t AttentionBody::choosePitch() const {
  return keys.isFixed() && !attr::skipsHidden.get(scores)
             ? roundUp(keys.constant(), b.target.getLanes(f32))
             : roundUp(keys.max(), scoreTile.columns) + cacheLineBytes / byteSizeOf(f32);
}

Value AttentionBody::allocate(int64_t elements) {
  int64_t start =
      std::exchange(scratchElements, roundUp(scratchElements + elements, b.target.getLanes(f32)));
  return b.addressOf(frame.scratch, f32, start);
}

Indices AttentionBody::indexOf(Value tensor, const Index &head, const Index &row,
                               const Index &column, bool transposed) const {
  Indices at = delinearize(head, sizesOf(tensor).dropBack(2));
  at.append({transposed ? column : row, transposed ? row : column});
  return at;
}

Indices AttentionBody::indexOf(Value tensor, const QueryRows &rows, const Index &row,
                               const Index &column, bool transposed) const {
  return rows.areHeads ? indexOf(tensor, rows.head + row, rows.query, column, transposed)
                       : indexOf(tensor, rows.head, rows.query + row, column, transposed);
}

Value AttentionBody::readKey(const Index &head, const Index &k, const Index &key) {
  return b.read(scores.getRhs(), indexOf(scores.getRhs(), head, k, key, scores.getTransposeRhs()));
}

Value AttentionBody::readValue(const Index &head, const Index &key, const Index &column) {
  return b.read(mix.getRhs(), indexOf(mix.getRhs(), head, key, column, mix.getTransposeRhs()));
}

void AttentionBody::forRows(const QueryRows &rows, function_ref<void(const Index &)> body) {
  if (rows.wanted)
    b.loop(b.number(0), rows.wanted, rows.height, body);
  else
    b.loop(rows.height, body);
}

Value AttentionBody::finishScore(const QueryRows &rows, const Index &row, const Index &key,
                                 Value sum) {
  b.provide(scores, indexOf(scores, rows, row, key), sum);
  return b.read(softmax.getInput(), indexOf(softmax.getInput(), rows, row, key));
}

/// A row that sees no key weighs them all alike, so none is hidden from it.
Value AttentionBody::countHidden(const QueryRows &rows, bool atEnd) {
  // Masks add minus infinity, or the least float.
  constexpr double hidden = -1e30;
  constexpr DType i32 = DType::I32;
  auto isHidden = [&](const Index &row, const Index &key) {
    return b.compare(Predicate::Le, f32, finishScore(rows, row, key, b.real(f32, 0)),
                     b.real(f32, hidden));
  };
  auto scan = [&](const Index &row) {
    Value all = b.convert(b.number(keys), i64, i32);
    Value count = b.reduce(ReduceKind::Min, i32, keys, [&](ArrayRef<Index> key) {
      Value distance = b.convert(b.valueOf(atEnd ? Index(keys - 1) - key[0] : key[0]), i64, i32);
      return b.select(isHidden(row, key[0]), b.inEachLane(all), distance);
    });
    return b.select(b.compare(Predicate::Eq, i32, count, all), b.integer(i32, 0), count);
  };
  // Most tiles see the key at the edge, and then need no scan.
  b.store(perRow, i32, 0, b.convert(b.number(keys), i64, i32));
  forRows(rows, [&](const Index &row) {
    b.branch(
        isHidden(row, atEnd ? keys - 1 : 0),
        [&] {
          b.store(perRow, i32, 0,
                  b.combine(ReduceKind::Min, i32, b.load(perRow, i32, 0), scan(row)));
        },
        [&] { b.store(perRow, i32, 0, b.integer(i32, 0)); });
  });
  return b.convert(b.load(perRow, i32, 0), i32, i64);
}

void AttentionBody::attend(const QueryRows &rows, function_ref<void(const KeyWindow &)> body) {
  forRows(rows, [&](const Index &row) {
    b.forVectors(f32, keyWidth, [&](const Index &k) {
      b.store(queryRows, f32, row * keyWidth + k,
              b.read(scores.getLhs(),
                     indexOf(scores.getLhs(), rows, row, k, scores.getTransposeLhs())));
    });
  });
  if (!attr::skipsHidden.get(scores))
    return body({0, keys});
  Value panel = b.divide(countHidden(rows, /*atEnd=*/false), scoreTile.columns);
  Index first = b.bind(panel, ceilDiv(keys, scoreTile.columns)) * scoreTile.columns;
  Value rest = b.scalarOf(keys - first);
  b.withSize(arith::SubIOp::create(b, rest, countHidden(rows, /*atEnd=*/true)), keys.max(),
             [&](const Size &count) { body({first, count}); });
}

/// Each step goes over all the rows, whose chains of instructions then overlap.
void AttentionBody::computeWeights(const QueryRows &rows, const KeyWindow &window,
                                   bool areFinished) {
  auto score = [&](const Index &row, const Index &key) {
    return b.load(weights, f32, row * pitch + key);
  };
  forRows(rows, [&](const Index &row) {
    b.store(perRow, f32, row, b.findLargest(window.count, [&](ArrayRef<Index> key) {
      Value value = score(row, key[0]);
      if (!areFinished) {
        value = finishScore(rows, row, window.first + key[0], value);
        b.store(weights, f32, row * pitch + key[0], value);
      }
      return value;
    }));
  });
  forRows(rows, [&](const Index &row) {
    Value largest = b.load(perRow, f32, row);
    Value total = b.reduce(ReduceKind::Sum, f32, window.count, [&](ArrayRef<Index> key) {
      Value shifted = arith::SubFOp::create(b, score(row, key[0]), b.inEachLane(largest));
      Value power = math::Exp2Op::create(
          b, arith::MulFOp::create(b, shifted, b.real(f32, std::numbers::log2e)));
      b.store(weights, f32, row * pitch + key[0], power);
      return power;
    });
    b.store(perRow, f32, row, arith::DivFOp::create(b, b.real(f32, 1), total));
  });
  if (scalesResults())
    return;
  forRows(rows, [&](const Index &row) {
    Value scale = b.load(perRow, f32, row);
    b.forVectors(f32, window.count, [&](const Index &key) {
      b.provide(softmax, indexOf(softmax, rows, row, window.first + key),
                arith::MulFOp::create(b, score(row, key), b.inEachLane(scale)));
      b.store(weights, f32, row * pitch + key,
              b.read(mix.getLhs(), indexOf(mix.getLhs(), rows, row, window.first + key)));
    });
  });
}

void AttentionBody::storeResult(const QueryRows &rows, const Index &row, const Index &column,
                                Value sum) {
  if (scalesResults())
    sum = arith::MulFOp::create(b, sum, b.load(perRow, f32, row));
  frame.finish(mix, indexOf(mix, rows, row, column), sum);
}

} // namespace ingot::cpu
