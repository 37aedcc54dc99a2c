// Reads single elements of tensors that follow from sizes which vary.
#ifndef INGOT_COMPILER_FRONTEND_EAGER_ELEMENTS_H
#define INGOT_COMPILER_FRONTEND_EAGER_ELEMENTS_H

#include "compiler/frontend/eager/Number.h"

#include <unordered_map>

namespace ingot {

/// The integers `first`, `first + step` and so on.
struct Progression {
  Size first;
  int64_t step;
};

/// How far each of these integers lies from the one before, if that is always the same.
std::optional<int64_t> findSpacing(const Tensor &integers);

/// What the interpreter is to constants. It works backward from the element that is asked for, at a
/// position that may vary itself, so it also reads the last of a `Range` of any length.
class Elements {
public:
  /// What only the caller knows.
  struct Context {
    /// A whole tensor, if it does not follow from sizes that vary and the interpreter can give it.
    std::function<std::optional<Tensor>(Value)> findTensor;
    /// Whether the result of `op` on these operands may be relied on.
    std::function<bool(Operation *op, ArrayRef<Number>)> admits;
    /// Whether `value` may be looked into.
    std::function<bool(Value)> isOpen;
  };
  explicit Elements(Context context) : context(std::move(context)) {}

  /// In row-major order.
  Number read(Value value, int64_t position);
  /// The literal that every element is in every run, if that can be shown.
  std::optional<Tensor> findUniform(Value value);
  /// Likewise, if the elements of these integers are evenly spaced.
  std::optional<Progression> findProgression(Value value);

  /// An element of a tensor.
  using Key = std::pair<Value, Sizes>;
  /// The element that one is a copy of, behind any views.
  Key findSource(Value value, int64_t position);
  /// The elements that a run has measured by the time that it comes to the node being built.
  SmallVector<std::pair<Key, Size>, 0> measured;
  /// Must follow a change of those.
  void forget() { known.clear(); }

private:
  struct HashKey {
    size_t operator()(const Key &key) const { return llvm::hash_combine(key.first, key.second); }
  };

  Number start(Value value, const Sizes &at);
  Number find(Value value, const Sizes &at);
  Number findInArgument(Value argument, const Sizes &at);
  Number derive(Operation *op, const Sizes &at);
  Number findInConcat(ConcatOp op, Sizes at);
  Number findInPad(PadOp op, Sizes at);
  Number findInGather(GatherOp op, Sizes at);
  Number findInScatter(ScatterOp op, const Sizes &at);
  /// The reduction of the integers in `input` over a box of `extents` from `at`.
  Number accumulate(Operation *op, ReduceKind kind, const Sizes &at, const Sizes &extents);

  Context context;
  NumberArithmetic arithmetic;
  std::unordered_map<Key, Number, HashKey> known;
  /// Of the present request.
  int64_t depth = 0, stepsLeft = 0;
};

/// What a loop's body or a branch's side measures while this lasts is forgotten after it.
class MeasuresInside {
public:
  explicit MeasuresInside(Elements &elements)
      : elements(elements), outside(elements.measured.size()) {}
  MeasuresInside(const MeasuresInside &) = delete;
  MeasuresInside &operator=(const MeasuresInside &) = delete;
  ~MeasuresInside() {
    if (elements.measured.size() > outside) {
      elements.measured.truncate(outside);
      elements.forget();
    }
  }

private:
  Elements &elements;
  size_t outside;
};

} // namespace ingot

#endif
