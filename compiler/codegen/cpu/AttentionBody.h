// What the two ways to compute an attention share: its sizes, its scratch memory and its softmax.

#ifndef INGOT_COMPILER_CODEGEN_CPU_ATTENTIONBODY_H
#define INGOT_COMPILER_CODEGEN_CPU_ATTENTIONBODY_H

#include "compiler/codegen/cpu/Schedule.h"
#include "passes/select/cpu/RegisterTile.h"

namespace ingot::cpu {

/// The rows of a tile: neighbouring queries of one head, or one query of neighbouring heads.
struct QueryRows {
  Index head, query;
  int64_t height;
  /// If set, only this many are real, and the sums of the others are of stale numbers.
  Value wanted;
  bool areHeads = false;
};

/// The keys that a tile attends to. `first` begins a panel.
struct KeyWindow {
  Index first;
  Size count;
};

class AttentionBody {
public:
  AttentionBody(const KernelFrame &frame, MatmulOp scores, RowSoftmaxOp softmax, MatmulOp mix);

  Value allocate(int64_t elements);
  int64_t scratchBytes() const { return scratchElements * byteSizeOf(f32); }

  Value readKey(const Index &head, const Index &k, const Index &key);
  Value readValue(const Index &head, const Index &key, const Index &column);
  void forRows(const QueryRows &rows, function_ref<void(const Index &row)> body);
  /// Copies the queries to `queryRows`, and runs `body` on the keys that the mask does not hide
  /// from all of them.
  void attend(const QueryRows &rows, function_ref<void(const KeyWindow &)> body);
  /// What the softmax takes for the product `sum` of a query and a key.
  Value finishScore(const QueryRows &rows, const Index &row, const Index &key, Value sum);
  /// Turns the scores in `weights`, which count from the window's first key, into the left operand
  /// of `mix`. Unless they `areFinished`, they are still bare products.
  void computeWeights(const QueryRows &rows, const KeyWindow &window, bool areFinished);
  void storeResult(const QueryRows &rows, const Index &row, const Index &column, Value sum);

  const KernelFrame &frame;
  LoopBuilder &b;
  MatmulOp scores, mix;
  const Size heads, queries, keys;
  const int64_t keyWidth, valueWidth;
  const RegisterTile scoreTile;
  /// From one row of `weights` to the next.
  const int64_t pitch;
  /// With room for `RegisterTile::mostRows`.
  Value queryRows, weights;

private:
  int64_t choosePitch() const;
  /// Whether the division by each row's total can wait for the results, which are fewer.
  bool scalesResults() const {
    return skipReshapes(mix->getOperand(0)) == softmax->getResult(0) &&
           !attr::decodes.get(scores) && keys.min() > 0;
  }
  Indices indexOf(Value tensor, const Index &head, const Index &row, const Index &column,
                  bool transposed = false) const;
  Indices indexOf(Value tensor, const QueryRows &rows, const Index &row, const Index &column,
                  bool transposed = false) const;
  /// How many keys at the start, or at the end, are hidden from all the rows.
  Value countHidden(const QueryRows &rows, bool atEnd);

  RowSoftmaxOp softmax;
  int64_t scratchElements = 0;
  Value perRow;
};

/// Attends a few queries to keys and values where they lie. Neighbouring heads that have the same
/// keys go together, so only the first `head` of them does anything.
void decodeQueries(AttentionBody &body, const Index &head);

} // namespace ingot::cpu

#endif
