#ifndef INGOT_COMPILER_CODEGEN_CUDA_THREADBUILDER_H
#define INGOT_COMPILER_CODEGEN_CUDA_THREADBUILDER_H

#include "compiler/codegen/body/BodyBuilder.h"
#include "ops/dialect/Dialect.h"

namespace ingot::cuda {

constexpr int64_t warpSize = 32;
/// The most that one instruction loads or stores, and the alignment of every whole tensor.
constexpr int64_t widestAccessBytes = 16;

/// Grids and blocks have one axis, since only that one reaches beyond 65,535.
struct Launch {
  Size blocks;
  int64_t threads = 0;
  /// As in `abi::GpuWork`.
  int64_t workspaceBytes = 0;
  Sizes sizes;
};

/// The threads that work on one item: a power of two, and a whole block if more than a warp.
struct ThreadGroup {
  int64_t size = 1;
  /// The neighbouring elements that a member takes at a time, where the extent allows.
  int64_t width = 1;
};

/// The most neighbouring elements, up to `most`, that `extent` is a multiple of in every run.
inline int64_t fitWidth(int64_t most, const Size &extent) {
  return std::gcd(most, extent.largestFixedFactor());
}

/// Builds what one thread of a GPU does. Its vectors are a few neighbouring elements.
class ThreadBuilder final : public BodyBuilder {
public:
  /// Builds the body of `function`, whose arguments so far are the kernel's tensors.
  ThreadBuilder(func::FuncOp function, DType indexType);

  /// Gives the kernel memory that lasts until it ends, and that begins with `abi::counterBytes`.
  Value takeWorkspace(int64_t bytes);
  /// Drops the sizes that the body does not use, and tells `launch` what the kernel takes.
  void finishArguments(Launch &launch);

  /// Promises that `pointer` is a multiple of `bytes`.
  void setAlignment(Value pointer, int64_t bytes) { alignments[pointer] = bytes; }

  /// `result` may be null.
  Value call(const Twine &callee, Type result = {}, ValueRange arguments = {});
  /// `body` returns null if the function has no result.
  Value lambda(StringRef name, ArrayRef<Type> parameters, function_ref<Value(ValueRange)> body);
  Index blockInGrid(const Size &blocks);
  Index threadInBlock(int64_t threads);
  /// Runs `body` if `index` is below `extent`, on a variable that knows so.
  void ifBelow(const Index &index, const Size &extent, function_ref<void(const Index &)> body);

  /// Gives each of `count` items a group. All its members run `body`, and share its reductions.
  Launch forItems(const Size &count, ThreadGroup wanted, function_ref<void(const Index &)> body);
  /// The same within a given launch, whose further blocks do nothing.
  void forItems(const Size &count, ThreadGroup wanted, const Launch &launch,
                function_ref<void(const Index &)> body);
  /// Runs `body` on this member's share of the positions below `extent`, carrying a value along
  /// if `initial` gives one. A short share is written out, so that a second pass over it finds the
  /// first one's elements in registers.
  Value forShare(const Size &extent, function_ref<Value()> initial,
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
  Value buildVarying(const Size &size) override;
  Value divideByReciprocal(Value numerator, const Size &divisor) override;
  bool allowsWords(Value pointer, int64_t bytes) const override;
  /// The host works each size out once, and hands it to all threads as an argument.
  Value takeSize(const Size &size, DType type);
  /// A scalar if all lanes can move in one aligned access.
  Value buildPosition(Value pointer, DType type, const Index &position);

  func::FuncOp function;
  int64_t workspaceBytes = 0;
  /// The function's last arguments.
  SmallVector<std::pair<Size, BlockArgument>> sizeArguments;
  DenseMap<Value, int64_t> alignments;
  /// By width. Positions in two passes are equal only if they name the same variable.
  std::map<int64_t, Index> laneVariables;
  ThreadGroup group;
  Index member;
};

} // namespace ingot::cuda

#endif
