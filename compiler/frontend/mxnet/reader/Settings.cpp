#include "compiler/frontend/mxnet/reader/Settings.h"

#include <cmath>

namespace ingot::mxnet {

/// Python 2 wrote `128L`. The bound keeps sums and small multiples from overflowing.
static std::optional<int64_t> parseInteger(StringRef text) {
  text.consume_back("L");
  double value = 0;
  if (!llvm::to_float(text, value) || text.empty() || value != std::trunc(value) ||
      std::abs(value) > static_cast<double>(maxElements))
    return std::nullopt;
  return static_cast<int64_t>(value);
}

bool Settings::require(bool condition, const Twine &message) {
  if (!condition && ok())
    problem = message.str();
  return ok();
}

std::optional<StringRef> Settings::text(StringRef key) const {
  auto value = attributes.getAs<mlir::StringAttr>(key);
  if (!value || value.getValue().trim() == "None")
    return std::nullopt;
  return value.getValue().trim();
}

void Settings::reject(StringRef key, const Twine &expected) {
  if (std::optional<StringRef> value = text(key))
    require(false, key + " is '" + *value + "', but must be " + expected);
  else
    require(false, "the attribute " + key + " is missing; it must be " + expected);
}

bool Settings::flag(StringRef key, bool fallback) {
  std::string value = text(key).value_or(fallback ? "1" : "0").lower();
  if (value != "true" && value != "1" && value != "false" && value != "0")
    reject(key, "True or False");
  return value == "true" || value == "1";
}

double Settings::real(StringRef key, std::optional<double> fallback) {
  std::optional<StringRef> value = text(key);
  if (!value && fallback)
    return *fallback;
  double number = 0;
  if (!value || value->empty() || !llvm::to_float(*value, number))
    reject(key, "a number");
  return number;
}

int64_t Settings::integer(StringRef key, std::optional<int64_t> fallback) {
  std::optional<StringRef> value = text(key);
  std::optional<int64_t> number = value ? parseInteger(*value) : fallback;
  if (!number)
    reject(key, "an integer");
  return number.value_or(0);
}

int64_t Settings::positive(StringRef key, std::optional<int64_t> fallback) {
  int64_t number = integer(key, fallback);
  if (number < 1)
    reject(key, "positive");
  return std::max<int64_t>(number, 1);
}

StringRef Settings::choice(StringRef key, ArrayRef<StringRef> choices, bool required) {
  const auto *found = llvm::find(choices, text(key).value_or(required ? "" : choices[0]));
  if (found != choices.end())
    return *found;
  reject(key, "one of " + llvm::join(choices, ", "));
  return choices[0];
}

std::optional<DType> Settings::dtype(StringRef key) {
  std::optional<StringRef> name = text(key);
  std::optional<DType> dtype = name ? parseDType(*name) : std::nullopt;
  if (name && !dtype)
    reject(key, "an element type such as float32");
  return dtype;
}

SmallVector<StringRef> Settings::items(StringRef key) const {
  StringRef list = text(key).value_or("");
  if ((list.starts_with("(") && list.ends_with(")")) ||
      (list.starts_with("[") && list.ends_with("]")))
    list = list.drop_front().drop_back().trim();
  list.consume_back(",");
  if (list.empty())
    return {};
  SmallVector<StringRef> all;
  for (StringRef item : llvm::split(list, ','))
    all.push_back(item.trim(" \t\r\n()[]"));
  return all;
}

SmallVector<double> Settings::reals(StringRef key, ArrayRef<double> fallback) {
  constexpr size_t most = 1024;
  SmallVector<double> numbers;
  for (StringRef item : items(key)) {
    if (item.empty() || !llvm::to_float(item, numbers.emplace_back()) || numbers.size() > most) {
      reject(key, "a tuple of numbers");
      return SmallVector<double>(fallback);
    }
  }
  return numbers.empty() ? SmallVector<double>(fallback) : numbers;
}

SmallVector<std::optional<int64_t>> Settings::optionalIntegers(StringRef key, size_t most) {
  SmallVector<std::optional<int64_t>> numbers;
  for (StringRef item : items(key)) {
    numbers.push_back(parseInteger(item));
    if ((!numbers.back() && item != "None" && item != "null") || numbers.size() > most) {
      reject(key, "a tuple of integers");
      return {};
    }
  }
  return numbers;
}

Integers Settings::integers(StringRef key, size_t most) {
  return llvm::map_to_vector<4>(optionalIntegers(key, most), [&](std::optional<int64_t> number) {
    if (!number)
      reject(key, "a tuple of integers");
    return number.value_or(0);
  });
}

Shape Settings::sizes(StringRef key, size_t count, int64_t least) {
  Integers numbers = integers(key);
  if (numbers.size() == count && isValidShape(numbers) &&
      llvm::all_of(numbers, [&](int64_t n) { return n >= least; }))
    return numbers;
  if (!numbers.empty())
    reject(key, Twine(count) + " numbers of at least " + Twine(least) + ", and not too large");
  numbers.assign(count, least);
  return numbers;
}

Shape Settings::partialShape(StringRef key) {
  Shape shape = integers(key);
  for (int64_t &size : shape)
    if (size < (hasNumpyShapes() ? 0 : 1))
      size = ShapedType::kDynamic;
  return shape;
}

int64_t Settings::resolveAxis(StringRef key, int64_t axis, int64_t rank) {
  if (!require(axis >= -rank && axis < rank,
               key + " " + Twine(axis) + " is out of range for " + Twine(rank) + " axes"))
    return 0;
  return axis < 0 ? axis + rank : axis;
}

Axes Settings::axes(StringRef key, int64_t rank) {
  Axes resolved;
  for (int64_t given : integers(key)) {
    int64_t axis = resolveAxis(key, given, rank);
    if (!require(!llvm::is_contained(resolved, axis), key + " repeats axis " + Twine(axis)))
      return {};
    resolved.push_back(axis);
  }
  return resolved;
}

} // namespace ingot::mxnet
