// Attention is a softmax between two products. Whatever lies between the three, such as a scale, a
// mask or dropout, need only keep each element's position.

#ifndef INGOT_PASSES_SELECT_COMMON_ATTENTION_H
#define INGOT_PASSES_SELECT_COMMON_ATTENTION_H

#include "ops/dialect/Ops.h"

namespace ingot {

struct FoundAttention {
  MatmulOp scores;
  RowSoftmaxOp softmax;
  MatmulOp mix;
};

/// If `mix` ends an attention whose softmax is in f32 and both of whose products `suit`, makes that
/// softmax one op. The caller gives the products their tilings.
std::optional<FoundAttention> claimAttention(MatmulOp mix, function_ref<bool(MatmulOp)> suits);

/// Whether `keeps` holds for each op between `first` and `last`. It is told which values follow
/// from `first`.
bool allBetween(Value first, Operation *last,
                function_ref<bool(Operation *, function_ref<bool(Value)>)> keeps);

} // namespace ingot

#endif
