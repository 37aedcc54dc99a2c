// PyTorch's tensors share memory, and nodes change it in place. Here a tensor is a chain of ops
// that views the value which its storage has. A write goes back along that chain to give the
// storage a new value, and a later read builds the chain again on that.

#ifndef INGOT_COMPILER_FRONTEND_TORCH_READER_MEMORY_H
#define INGOT_COMPILER_FRONTEND_TORCH_READER_MEMORY_H

#include "compiler/io/Json.h"
#include "ops/base/Expr.h"

namespace ingot::torch {

struct Storage {
  Value value;
  /// That of the tensor that it was made for.
  const Json *meta = nullptr;
};

/// What a name in a graph stands for: a tensor, or a Python number, which has no axes.
class Datum {
public:
  Datum() = default;
  /// With a storage of its own.
  explicit Datum(Value value, const Json *meta = nullptr)
      : storage(std::make_shared<Storage>(value, meta)), meta(meta), view(value), base(value) {}

  explicit operator bool() const { return storage != nullptr; }
  bool isNumber() const { return !meta; }
  Expr read(ExprBuilder &b);
  void write(Expr updated);
  /// For a `value` that views what was last read, or else one with a storage of its own.
  Datum viewedAs(Value value, const Json *own) const;

  std::shared_ptr<Storage> storage;
  const Json *meta = nullptr;
  /// Set for a complex tensor, which is never written. All else is then about its real part.
  Value imaginary;

private:
  Value view, base;
};

/// `base`, with `updated` in the place of `view`, which is a chain of views of it.
Expr writeThrough(Expr base, Value view, Expr updated);

} // namespace ingot::torch

#endif
