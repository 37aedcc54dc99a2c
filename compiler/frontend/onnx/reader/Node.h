// What the expansion of an ONNX operator works with.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_NODE_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_NODE_H

#include "compiler/frontend/eager/EagerNode.h"
#include "compiler/frontend/onnx/reader/NarrowTypes.h"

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

/// What an expansion gives: nothing after a problem, otherwise the outputs.
struct Results : SmallVector<Datum, 1> {
  Results() = default;
  Results(Expr only) { push_back(only); }
  Results(const Datum &only) { push_back(only); }
  Results(std::initializer_list<Datum> all) { append(all); }
};

/// A node whose inputs and attributes suit its schema.
class Node : public EagerNode {
public:
  Node(Expander &expander, Scope &scope, const ::onnx::NodeProto &proto, ExprBuilder &b,
       SmallVector<Datum> data);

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

  /// Empty if the input is left out. Integers beyond any size are clamped.
  Integers constantIntegers(size_t input);
  SmallVector<double> constantReals(size_t input);
  int64_t constantInteger(size_t input, int64_t fallback = 0);
  /// As `constantIntegers`, for integers that may differ between runs.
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
  /// The attribute `axis`, of the first input.
  int64_t axis(int64_t fallback) { return resolve(integer("axis", fallback), (*this)[0].rank()); }

  //===--- the rest of the graph ---===//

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

  const int64_t opset;
  SmallVector<Datum> data;

private:
  const ::onnx::AttributeProto *find(StringRef name) const;
  std::string describeInput(size_t input) const;
  Expected<Results> attempt(function_ref<Results(Node &)> expand, bool isKept);

  Expander &expander;
  Scope &scope;
  const ::onnx::NodeProto &proto;
};

} // namespace ingot::onnx

#endif
