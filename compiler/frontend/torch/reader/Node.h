// What the expansion of a PyTorch operator works with.

#ifndef INGOT_COMPILER_FRONTEND_TORCH_READER_NODE_H
#define INGOT_COMPILER_FRONTEND_TORCH_READER_NODE_H

#include "compiler/frontend/eager/EagerNode.h"
#include "compiler/frontend/torch/reader/Memory.h"
#include "compiler/frontend/torch/reader/Schema.h"

#include "llvm/ADT/SmallBitVector.h"

namespace ingot::torch {

class Expander;
struct Scope;

/// What an expansion gives: nothing after a problem, otherwise the outputs, with lists laid flat.
/// They are converted to the types that the file states.
struct Results : SmallVector<Expr, 1> {
  Results() = default;
  Results(Expr only) { push_back(only); }
  Results(std::initializer_list<Expr> all) { append(all); }
};

/// An argument, by its name in the operator's schema. The file leaves out those that have their
/// defaults, so only the ones before the first of those can also go by position.
struct Key {
  Key(const char *name) : name(name) {}
  Key(int position) : position(position) {}

  StringRef name;
  int position = -1;
};

/// `pair.first + i * pair.second`
using Complex = std::pair<Expr, Expr>;

class Node : public EagerNode {
public:
  Node(Expander &expander, Scope &scope, const Json &json, ExprBuilder &b, StringRef kind);

  //===--- tensors ---===//

  /// False if it is left out or None.
  bool has(Key key);
  /// A tensor, or a number as one without axes.
  Expr operator[](Key key) { return read(find(key), key); }
  /// Null if it is left out or None.
  Expr optional(Key key) { return has(key) ? (*this)[key] : Expr(); }
  /// In the type that `computedType` gives.
  Expr operand(Key key) { return (*this)[key].cast(computedType()); }
  /// With a null for each None.
  SmallVector<Expr> list(Key key);
  Complex complex(Key key);
  bool isComplex(Key key);
  /// What the file says of it. That is null for a number.
  const Json &metaOf(Key key);
  /// The storage that it views, with its elements in the order of PyTorch's memory.
  Expr memoryOf(Key key);
  /// Changes it in place.
  void write(Key key, Expr value);
  /// The type to which PyTorch promotes two arguments.
  DType promote(Key lhs, Key rhs);
  /// Fails the node unless `x` has from `least` to `most` axes.
  bool hasRank(Expr x, int64_t least, int64_t most = maxRank);
  /// The size of an axis that `axis` has given; 1 after a problem.
  Size sizeOf(Expr x, int64_t axis) const { return ok() && axis < x.rank() ? x.sizes()[axis] : 1; }

  //===--- numbers and words ---===//

  /// One that is left out or None gives `fallback`. Integers beyond any size are clamped.
  int64_t integer(Key key, int64_t fallback = 0);
  bool flag(Key key, bool fallback = false) { return integer(key, fallback) != 0; }
  double real(Key key, double fallback = 0);
  /// None if it is a tensor, or differs between runs.
  std::optional<double> findReal(Key key);
  Size size(Key key, const Size &fallback = 0, Usable usable = {});
  Sizes sizes(Key key, Usable usable = {});
  Integers integers(Key key);
  /// `count` modest numbers of at least `least`. One stands for all, and none for `fallback`.
  Integers perAxis(Key key, int64_t count, int64_t least, ArrayRef<int64_t> fallback = {});
  SmallVector<double> reals(Key key);
  StringRef text(Key key, StringRef fallback = "");
  /// One of `choices`; the first is the fallback.
  StringRef choice(Key key, ArrayRef<StringRef> choices);
  /// An axis of `x`, counted from the front.
  int64_t axis(Key key, Expr x, int64_t fallback = 0) {
    return resolve(integer(key, fallback), x.rank());
  }
  /// As the file has it.
  const Json &find(Key key);
  /// For arguments that change nothing about the result.
  void ignore(std::initializer_list<Key> keys);

  //===--- results ---===//

  size_t outputCount() const { return outputs.size(); }
  /// Whether anything reads it.
  bool hasOutput(size_t number) const;
  /// As the file states it.
  ElementType resultType(size_t number = 0);
  const Json &resultMeta(size_t number = 0) const;
  /// That of the first result, but f32 for narrower floats and i32 for booleans.
  DType computedType();
  /// What the file says of a result that is a number, and the bounds that it gives that.
  std::optional<Size> findStatedNumber();
  StatedRange findStatedRange();

  //===--- the rest of the graph ---===//

  /// Makes a run fail unless `condition` holds, whether or not anything reads this node.
  void check(Expr condition, const Twine &message);
  /// Whether gradients may be taken.
  bool mayDifferentiate() const;
  /// Writes out the graph in an argument. It counts only where `condition`, if any, holds.
  Results call(Key key, ArrayRef<Expr> arguments, Expr condition = {});
  /// The same, between the two ends of a loop or of a branch's side.
  Results callBody(Key key, ArrayRef<Expr> arguments);

  //===--- for the expander ---===//

  /// Null unless it is a named tensor or number.
  Datum *findDatum(Key key) { return lookUp(find(key)); }
  /// Fails if the operator has not looked at an argument that could change its result.
  void requireAllRead();

  /// The names of its results; empty for None.
  SmallVector<std::string, 1> outputs;
  /// While set, tensors give their imaginary parts, and real ones zeros.
  bool readsImaginary = false;

private:
  Datum *lookUp(const Json &argument);
  Expr read(const Json &argument, Key key);
  Size readSize(const Json &argument, Key key, Usable usable);
  std::string describe(Key key) const;

  Expander &expander;
  Scope &scope;
  ArrayRef<Json> arguments;
  llvm::SmallBitVector isRead;
};

} // namespace ingot::torch

#endif
