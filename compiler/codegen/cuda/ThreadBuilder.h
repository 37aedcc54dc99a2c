#ifndef INGOT_COMPILER_CODEGEN_CUDA_THREADBUILDER_H
#define INGOT_COMPILER_CODEGEN_CUDA_THREADBUILDER_H

#include "compiler/codegen/body/BodyBuilder.h"

namespace ingot::cuda {

constexpr int64_t warpSize = 32;
/// The most that one instruction loads or stores, and the alignment of every whole tensor.
constexpr int64_t widestAccessBytes = 16;

/// Grids and blocks have one axis, since only that one reaches beyond 65,535.
struct Launch {
  int64_t blocks = 0, threads = 0;
};

/// The threads that work on one item: a power of two, and a whole block if more than a warp.
struct ThreadGroup {
  int64_t size = 1;
  /// The neighbouring elements that a member takes at a time, where the extent allows.
  int64_t width = 1;
};

/// Builds what one thread of a GPU does. Its vectors are a few neighbouring elements.
class ThreadBuilder final : public BodyBuilder {
public:
  using BodyBuilder::BodyBuilder;

  /// Promises that `pointer` is a multiple of `bytes`.
  void setAlignment(Value pointer, int64_t bytes) { alignments[pointer] = bytes; }

  /// `result` may be null.
  Value call(const Twine &callee, Type result = {}, ValueRange arguments = {});
  /// `body` returns null if the function has no result.
  Value lambda(StringRef name, ArrayRef<Type> parameters, function_ref<Value(ValueRange)> body);
  Index blockInGrid(int64_t blocks);
  Index threadInBlock(int64_t threads);
  /// Runs `body` if `index` is below `extent`, on a variable that knows so.
  void ifBelow(const Index &index, int64_t extent, function_ref<void(const Index &)> body);

  /// Gives each of `count` items a group. All its members run `body`, and share its reductions.
  Launch forItems(int64_t count, ThreadGroup wanted, function_ref<void(const Index &)> body);
  /// Runs `body` on this member's share of the positions below `extent`, carrying a value along
  /// if `initial` gives one. A short share is written out, so that a second pass over it finds the
  /// first one's elements in registers.
  Value forShare(int64_t extent, function_ref<Value()> initial,
                 function_ref<Value(const Index &, Value)> body);
  void onFirstMember(function_ref<void()> body);

private:
  Value splat(Value scalar) override;
  Value anyLane(Value mask) override;
  Value loadStored(Value pointer, DType type, const Index &position) override;
  void storeStored(Value pointer, DType type, const Index &position, Value stored) override;
  Value buildReduction(ReduceKind kind, DType type, const Sizes &extents,
                       function_ref<Value(ArrayRef<Index>)> term) override;
  Index makeLaneVariable(int64_t width) override;
  /// A scalar if all lanes can move in one aligned access.
  Value buildPosition(Value pointer, DType type, const Index &position);

  DenseMap<Value, int64_t> alignments;
  /// By width. Positions in two passes are equal only if they name the same variable.
  std::map<int64_t, Index> laneVariables;
  ThreadGroup group;
  Index member;
};

} // namespace ingot::cuda

#endif
