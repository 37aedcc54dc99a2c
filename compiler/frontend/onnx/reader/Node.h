// What the expansion of an ONNX operator works with.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_NODE_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_NODE_H

#include "compiler/frontend/onnx/reader/NarrowTypes.h"
#include "compiler/frontend/onnx/sizes/Elements.h"
#include "compiler/frontend/onnx/sizes/Interval.h"
#include "compiler/frontend/onnx/sizes/SizeLogic.h"
#include "ops/compose/Idioms.h"

namespace onnx {
class AttributeProto;
class NodeProto;
} // namespace onnx

namespace ingot::onnx {

class Expander;
struct Scope;

/// A tensor, a sequence of tensors, or neither for an input that is left out.
struct Datum {
  Datum(Value tensor = {}, const NarrowType *narrow = nullptr) : tensor(tensor), narrow(narrow) {}
  Datum(Expr tensor, const NarrowType *narrow = nullptr) : tensor(tensor), narrow(narrow) {}
  static Datum sequence(SmallVector<Value, 0> items) {
    Datum datum;
    datum.items = std::move(items);
    return datum;
  }
  explicit operator bool() const { return tensor || isSequence(); }
  bool isSequence() const { return items || joined; }

  /// A sequence whose length a run decides, as its items laid end to end.
  struct Joined {
    Value tensor;
    Size length;
    /// The axis of the items along which they lie; none if that is a new first axis.
    std::optional<int64_t> axis;
  };

  Value tensor;
  std::optional<SmallVector<Value, 0>> items;
  std::optional<Joined> joined;
  /// In the body of a loop: `items` are only those that this step has added.
  bool hasEarlierItems = false;
  /// The type of the tensor's elements, if its bytes only hold them.
  const NarrowType *narrow = nullptr;
};

/// The type of a tensor's elements, as the graph has it.
struct ElementType {
  DType held;
  const NarrowType *narrow = nullptr;
};

/// The sizes that a node can use, where the data decides them.
struct Usable {
  int64_t least = 0;
  /// None if the node gives no bound.
  std::optional<int64_t> most;
};

/// What an expansion gives: nothing after a problem, otherwise the outputs.
struct Results : SmallVector<Datum, 1> {
  Results() = default;
  Results(Expr only) { push_back(only); }
  Results(const Datum &only) { push_back(only); }
  Results(std::initializer_list<Datum> all) { append(all); }
};

/// A node whose inputs and attributes suit its schema.
///
/// The first problem is reported, and each getter then gives a harmless value. So an operator reads
/// all it needs and checks `ok()` once, before it computes with them.
class Node {
public:
  Node(Expander &expander, Scope &scope, const ::onnx::NodeProto &proto, ExprBuilder &b,
       SmallVector<Datum> data);

  StringRef kind() const;
  bool ok() const { return !b.failed(); }
  /// Reports a problem unless `condition` holds, and returns `ok()`.
  bool require(bool condition, const Twine &message);
  /// The same for relations between sizes. Each run checks one that holds in only some.
  bool requireAtMost(const Size &lhs, const Size &rhs, const Twine &message);
  bool requireEqual(const Size &lhs, const Size &rhs, const Twine &message);
  /// The number that `size` is. If it varies, that is a problem, in which `what` names it.
  int64_t fixed(const Size &size, const Twine &what);
  /// Tells the user of something that is no problem yet.
  void remark(const Twine &message);

  //===--- inputs and outputs ---===//

  /// Null for an input that is left out.
  Expr operator[](size_t i) const {
    return i < data.size() && data[i].tensor ? b(data[i].tensor) : Expr();
  }
  SmallVector<Expr> inputs();
  size_t outputCount() const;
  bool hasOutput(size_t i) const;
  /// Whether an input is one of the graph's that is kept from run to run.
  bool isState(size_t input) const;
  ElementType typeOf(size_t input) const { return {(*this)[input].dtype(), data[input].narrow}; }
  /// An input, with floats of 8 bits or fewer as f32.
  Expr numbers(size_t input) const;
  bool hasRank(size_t input, int64_t least, int64_t most);
  bool hasRank(size_t input, int64_t rank) { return hasRank(input, rank, rank); }
  /// Where a size varies, the input has just these sizes from then on.
  bool hasShape(size_t input, const Sizes &shape);
  /// An input of one element, without axes; `fallback` in the first input's type if left out.
  Expr scalar(size_t input, double fallback = 0);
  /// An input of zero points; one constant if they are all the same in the file.
  Expr zeroPoints(size_t input);
  /// An input of integers, as i64.
  Expr indices(size_t input);

  //===--- values that decide shapes ---===//

  /// The value of `x` if it follows from literals alone.
  std::optional<Tensor> known(Expr x);
  /// The same, if it follows from those and from values that are given when compiling.
  std::optional<Tensor> given(Expr x);
  /// The value of `x`, which `what` names; none, and a problem, if it depends on the data.
  std::optional<Tensor> constant(Expr x, const Twine &what);
  /// Empty if the input is left out. Integers beyond any size are clamped.
  Integers constantIntegers(size_t input);
  SmallVector<double> constantReals(size_t input);
  int64_t constantInteger(size_t input, int64_t fallback = 0);
  /// The integers in `x`, which may differ between runs, if they follow from literals and sizes.
  std::optional<Sizes> knownSizes(Expr x);
  /// The same, if they are evenly spaced and follow from a size that varies.
  std::optional<Progression> knownProgression(Expr x);
  /// Whether sizes that vary decide `x`, and no data does.
  bool followsVaryingSizes(Expr x);
  /// Whether the compiler cannot know `x`, which is a short list, and a run may measure it.
  bool followsData(Expr x);
  /// Element `position` of such a list, if it is known after all or has been measured.
  std::optional<Size> findSize(Expr x, int64_t position);
  std::optional<Tensor> findLiteral(Expr x, int64_t position);
  Interval findIntervalOf(Expr x, int64_t position);
  /// The literal that the graph adds to an element of `from` to get that of `to`, if it does.
  std::optional<int64_t> findDistance(Expr from, Expr to, int64_t position);
  /// Has a run measure it. `what` names it in messages.
  Size measure(Expr x, int64_t position, Usable usable, const Twine &what);
  /// The bound on something that the data decides; `ofGraph` is the one that the graph gives.
  int64_t limit(std::optional<int64_t> ofGraph, const Twine &what);
  /// The positions at which `flags` is true, in row-major order. There are at `most` so many.
  Expr findTrue(Expr flags, int64_t most = INT64_MAX);
  /// `x` with a dimension of its own for the size of `axis`, in place of a formula.
  Expr simplifySize(Expr x, int64_t axis);
  /// As `constant` and `constantIntegers`, for integers that may differ between runs.
  Sizes sizesIn(Expr x, const Twine &what, Usable usable = {});
  Sizes inputSizes(size_t input, Usable usable = {});
  Size inputSize(size_t input, const Size &fallback = 0, Usable usable = {});
  /// Those that will be the shape of one tensor.
  Sizes inputShape(size_t input);
  /// From the attribute that early opsets have, or the input that replaced it.
  Integers integersOrInput(StringRef name, size_t input) {
    return has(name) ? integers(name) : constantIntegers(input);
  }
  Sizes sizesOrInput(StringRef name, size_t input, Usable usable = {}) {
    return has(name) ? Sizes(integers(name)) : inputSizes(input, usable);
  }

  //===--- attributes ---===//

  bool has(StringRef name) const { return find(name); }
  int64_t integer(StringRef name, int64_t fallback = 0) const;
  bool flag(StringRef name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(StringRef name, double fallback = 0) const;
  StringRef text(StringRef name) const;
  /// One of `choices`; the first is the fallback.
  StringRef choice(StringRef name, ArrayRef<StringRef> choices);
  DType dtype(StringRef name, DType fallback = DType::F32);
  /// A type, for an operator that can give a `NarrowType`.
  ElementType elementType(StringRef name);
  /// Clamped as for `constantIntegers`.
  Integers integers(StringRef name) const;
  Integers exactIntegers(StringRef name) const;
  SmallVector<double> reals(StringRef name) const;
  SmallVector<StringRef> texts(StringRef name) const;
  Datum tensor(StringRef name);
  /// `count` modest numbers of at least `least`; all `least` if absent.
  Shape sizes(StringRef name, size_t count, int64_t least);
  /// A modest number of at least 1.
  int64_t positive(StringRef name, int64_t fallback = 1);
  /// An axis of a tensor of `rank` axes, counted from the front.
  int64_t resolve(int64_t axis, int64_t rank);
  /// Distinct axes, in the order given.
  Axes resolve(ArrayRef<int64_t> axes, int64_t rank);
  /// The attribute `axis`, of the first input.
  int64_t axis(int64_t fallback) { return resolve(integer("axis", fallback), (*this)[0].rank()); }

  //===--- the rest of the graph ---===//

  /// `x`, in a run that fails with `message` unless `condition` holds.
  Expr expect(Expr x, Expr condition, const Twine &message);
  /// `positions` from `-size` on, as ones from 0 on. Any that is out of range fails the run.
  Expr checkedIndices(Expr positions, const Size &size);
  /// `positions`, in a run that fails unless each is one of the `rows` of `table`.
  Expr checkedRows(Expr positions, const Size &rows, StringRef table);
  /// Whether the results count only in the runs that take a branch or a step.
  bool isConditional() const;
  /// Fresh f32 numbers in [0, 1).
  Expr random(const Sizes &shape);
  /// Whether there is no problem, and room in the graph for `steps` more of a loop.
  bool mayUnroll(int64_t steps);
  /// Keeps the weight behind an input out of `--grad params`.
  void markAsStatistic(size_t input);
  /// Writes out the graph in the attribute `name`. It counts only where `condition`, if any, holds.
  Results call(StringRef name, ArrayRef<Datum> arguments, Expr condition = {});
  /// The same, between the two ends of a loop or of a branch's side.
  Results callBody(StringRef name, ArrayRef<Datum> arguments);
  /// Runs `expand` on a copy of this node. If that has a problem, gives it, and nothing stays of
  /// what it required.
  Expected<Results> attempt(function_ref<Results(Node &)> expand);
  /// The same, for a result that is only looked at.
  Expected<Results> rehearse(function_ref<Results(Node &)> expand);

  ExprBuilder &b;
  const int64_t opset;
  SmallVector<Datum> data;
  /// Whether a value that decides a shape grows with the batch of a probe.
  bool hasReadBatch = false;

private:
  const ::onnx::AttributeProto *find(StringRef name) const;
  static int64_t bounded(int64_t number) {
    return std::clamp(number, -2 * maxElements, 2 * maxElements);
  }
  std::optional<Sizes> findSizes(Value value, bool takesArguments);
  std::string describeInput(size_t input) const;
  Expected<Results> attempt(function_ref<Results(Node &)> expand, bool isKept);
  void reportUnknown(Expr x, const Twine &what);

  Expander &expander;
  Scope &scope;
  const ::onnx::NodeProto &proto;
};

} // namespace ingot::onnx

#endif
