// MXNet's attribute strings as typed values.

#ifndef INGOT_COMPILER_FRONTEND_MXNET_READER_SETTINGS_H
#define INGOT_COMPILER_FRONTEND_MXNET_READER_SETTINGS_H

#include "ops/base/DType.h"

namespace ingot::mxnet {

/// Set by the importer on every op of a graph whose shapes follow NumPy.
constexpr llvm::StringLiteral numpyShapesKey = "__is_np_shape__";

/// The first problem is kept, and each getter then gives a harmless value. So an operator reads
/// all it needs and checks `ok()` once, before it computes with them.
///
/// A getter without a fallback reads a required attribute. `None` counts as absent.
class Settings {
public:
  explicit Settings(mlir::DictionaryAttr attributes) : attributes(attributes) {}

  mlir::DictionaryAttr getAttributes() const { return attributes; }
  bool ok() const { return problem.empty(); }
  const std::string &getProblem() const { return problem; }
  /// Records a problem unless `condition` holds, and returns `ok()`.
  bool require(bool condition, const Twine &message);

  bool has(StringRef key) const { return text(key).has_value(); }
  /// Whether it is there, as `None`.
  bool isNone(StringRef key) const { return attributes.contains(key) && !has(key); }
  std::optional<StringRef> text(StringRef key) const;
  bool flag(StringRef key, bool fallback);
  double real(StringRef key, std::optional<double> fallback = {});
  int64_t integer(StringRef key, std::optional<int64_t> fallback = {});
  int64_t positive(StringRef key, std::optional<int64_t> fallback = {});
  /// One of `choices`; the first is the fallback, unless `required`.
  StringRef choice(StringRef key, ArrayRef<StringRef> choices, bool required = false);
  std::optional<DType> dtype(StringRef key);

  /// A tuple, empty if absent. A bare number is a tuple of one, and nested tuples are flattened.
  Integers integers(StringRef key, size_t most = 2 * maxRank);
  SmallVector<std::optional<int64_t>> optionalIntegers(StringRef key, size_t most = 2 * maxRank);
  /// Never empty.
  SmallVector<double> reals(StringRef key, ArrayRef<double> fallback);
  /// A tuple of `count` numbers of at least `least`; all `least` if absent or empty.
  Shape sizes(StringRef key, size_t count, int64_t least);
  /// A shape in which unknown sizes are `ShapedType::kDynamic`.
  Shape partialShape(StringRef key);

  /// `axis` of a tensor of `rank` axes, counted from the front.
  int64_t resolveAxis(StringRef key, int64_t axis, int64_t rank);
  int64_t axis(StringRef key, std::optional<int64_t> fallback, int64_t rank) {
    return resolveAxis(key, integer(key, fallback), rank);
  }
  /// Distinct axes, counted from the front, in the order given.
  Axes axes(StringRef key, int64_t rank);

  bool hasNumpyShapes() const { return has(numpyShapesKey); }

private:
  SmallVector<StringRef> items(StringRef key) const;
  void reject(StringRef key, const Twine &expected);

  mlir::DictionaryAttr attributes;
  std::string problem;
};

} // namespace ingot::mxnet

#endif
