// What the expansion of an ONNX operator works with.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_NODE_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_NODE_H

#include "compiler/frontend/onnx/sizes/Elements.h"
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
  Datum(Value tensor = {}, bool isFourBit = false) : tensor(tensor), isFourBit(isFourBit) {}
  Datum(Expr tensor, bool isFourBit = false) : tensor(tensor), isFourBit(isFourBit) {}
  static Datum sequence(SmallVector<Value, 0> items) {
    Datum datum;
    datum.items = std::move(items);
    return datum;
  }
  explicit operator bool() const { return tensor || items; }

  Value tensor;
  std::optional<SmallVector<Value, 0>> items;
  /// Whether the tensor is of ONNX's int4 or uint4, which are held one to a byte as i8 and u8.
  bool isFourBit = false;
};

/// The type of a tensor's elements, as the graph has it.
struct ElementType {
  DType held;
  bool isFourBit = false;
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
  bool isFourBit(size_t input) const { return input < data.size() && data[input].isFourBit; }
  ElementType typeOf(size_t input) const { return {(*this)[input].dtype(), isFourBit(input)}; }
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
  /// As `constant` and `constantIntegers`, for integers that may differ between runs.
  Sizes sizesIn(Expr x, const Twine &what);
  Sizes inputSizes(size_t input);
  Size inputSize(size_t input, const Size &fallback = 0);
  /// Those that will be the shape of one tensor.
  Sizes inputShape(size_t input);
  /// From the attribute that early opsets have, or the input that replaced it.
  Integers integersOrInput(StringRef name, size_t input) {
    return has(name) ? integers(name) : constantIntegers(input);
  }
  Sizes sizesOrInput(StringRef name, size_t input) {
    return has(name) ? Sizes(integers(name)) : inputSizes(input);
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
  /// A type, for an operator that can give int4 and uint4.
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
  /// The same, for a graph that need not suit the shapes that it meets. Gives the problem if so.
  Expected<Results> tryCall(StringRef name, Expr condition);

  ExprBuilder &b;
  const int64_t opset;
  SmallVector<Datum> data;
  /// Whether a value that decides a shape grows with the batch of a probe.
  bool hasReadBatch = false;

private:
  const ::onnx::AttributeProto *find(StringRef name) const;
  std::string describeInput(size_t input) const;
  void reportUnknown(Expr x, const Twine &what);

  Expander &expander;
  Scope &scope;
  const ::onnx::NodeProto &proto;
};

} // namespace ingot::onnx

#endif
