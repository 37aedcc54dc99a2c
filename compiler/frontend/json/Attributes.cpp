#include "compiler/frontend/json/Attributes.h"

#include <cmath>

namespace ingot::json {

Expected<Size> Size::parse(const Json &value) {
  if (std::optional<int64_t> number = asInteger(value))
    return Size{*number};
  Size size;
  StringRef text = value.is_string() ? StringRef(value.get_ref<const std::string &>()).trim() : "";
  auto isLetter = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  if (auto [factor, name] = text.split('*'); text.contains('*'))
    text = factor.trim().getAsInteger(10, size.factor) || size.factor < 1 ? "" : name.trim();
  if (text.empty() || llvm::isDigit(text[0]) || !llvm::all_of(text, isLetter))
    return makeError("{0} is not a size such as 3, \"batch\" or \"12*batch\"", quote(value));
  size.dimension = text;
  return size;
}

Expected<Shape> readSizes(const Json &list, const Dimensions &dimensions) {
  if (!list.is_array() || list.size() > 2 * maxRank)
    return makeError("{0} is not a list of at most {1} sizes", quote(list), 2 * maxRank);
  Shape shape;
  for (const Json &item : list) {
    Expected<Size> size = Size::parse(item);
    if (!size)
      return size.takeError();
    auto found = dimensions.find(size->dimension);
    if (!size->dimension.empty() && found == dimensions.end())
      return makeError("the dimension '{0}' has no size; add --dim {0}=...", size->dimension);
    if (llvm::MulOverflow(size->factor, size->dimension.empty() ? 1 : found->second,
                          shape.emplace_back()) ||
        shape.back() > maxElements || shape.back() < -1)
      return makeError("the size {0} is out of range", quote(item));
  }
  return shape;
}

std::optional<double> readReal(const Json &value) {
  if (value.is_number())
    return value.get<double>();
  if (value == "inf" || value == "-inf")
    return value == "inf" ? HUGE_VAL : -HUGE_VAL;
  return value == "nan" ? std::optional<double>(NAN) : std::nullopt;
}

static Json writeReal(double value) {
  if (std::isinf(value))
    return value > 0 ? "inf" : "-inf";
  return std::isnan(value) ? Json("nan") : Json(value);
}

/// The bound keeps sums and small multiples from overflowing.
static bool isModestInteger(const Json &value) {
  std::optional<int64_t> number = asInteger(value);
  return number && *number >= -maxElements && *number <= maxElements;
}

Expected<Attribute> readAttribute(mlir::Builder b, const Parameter &parameter, const Json &value,
                                  const Dimensions &dimensions) {
  using Kind = Parameter::Kind;
  auto mustBe = [&](const Twine &expected) {
    return makeError("{0} is {1}, but must be {2}", parameter.name, quote(value), expected.str());
  };
  switch (parameter.kind) {
  case Kind::Flag:
    if (!value.is_boolean())
      return mustBe("true or false");
    return value == true ? b.getUnitAttr() : Attribute();
  case Kind::Text:
    if (!value.is_string())
      return mustBe("a string");
    return b.getStringAttr(value.get<std::string>());
  case Kind::Integer:
    if (std::optional<int64_t> number = asInteger(value))
      return b.getI64IntegerAttr(*number);
    return mustBe("an integer");
  case Kind::Number:
  case Kind::Real:
    if (value.is_number_integer() && asInteger(value) && parameter.kind == Kind::Number)
      return b.getI64IntegerAttr(value.get<int64_t>());
    if (std::optional<double> number = readReal(value))
      return b.getF64FloatAttr(*number);
    return mustBe("a number");
  case Kind::Integers:
    if (!value.is_array() || !llvm::all_of(value, isModestInteger))
      return mustBe("a list of integers");
    return b.getDenseI64ArrayAttr(value.get<std::vector<int64_t>>());
  case Kind::Sizes: {
    Expected<Shape> sizes = readSizes(value, dimensions);
    if (!sizes)
      return makeError("{0}: {1}", parameter.name, llvm::toString(sizes.takeError()));
    return b.getDenseI64ArrayAttr(*sizes);
  }
  case Kind::DType:
  case Kind::Predicate:
  case Kind::Reduction:
    break;
  }
  StringRef word = value.is_string() ? StringRef(value.get_ref<const std::string &>()) : "";
  if (std::optional<DType> dtype = parseDType(word))
    word = nameOf(*dtype);
  SmallVector<StringRef> choices = parameter.choices();
  if (!llvm::is_contained(choices, word))
    return mustBe("one of " + llvm::join(choices, ", "));
  return b.getI64IntegerAttr(llvm::find(choices, word) - choices.begin());
}

Json writeAttribute(const Parameter &parameter, Attribute value) {
  if (auto real = dyn_cast<mlir::FloatAttr>(value))
    return writeReal(real.getValueAsDouble());
  if (auto text = dyn_cast<mlir::StringAttr>(value))
    return text.str();
  if (auto list = dyn_cast<mlir::DenseI64ArrayAttr>(value))
    return list.asArrayRef().vec();
  auto number = dyn_cast<mlir::IntegerAttr>(value);
  if (!number)
    return true;
  SmallVector<StringRef> choices = parameter.choices();
  return choices.empty() ? Json(number.getInt()) : Json(choices[number.getInt()].str());
}

} // namespace ingot::json
