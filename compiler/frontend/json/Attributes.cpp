#include "compiler/frontend/json/Attributes.h"

#include "compiler/frontend/common/SizeExpression.h"

#include <cmath>

namespace ingot::json {

Expected<Size> readSize(const Json &value, const Dimensions &dimensions, Dimensions *used) {
  if (std::optional<int64_t> number = asInteger(value)) {
    if (*number < -maxElements || *number > maxElements)
      return makeError("the size {0} is out of range", quote(value));
    return *number;
  }
  constexpr const char *examples = R"(3, "batch" or "12*batch")";
  if (!value.is_string())
    return makeError("{0} is not a size such as {1}", quote(value), examples);

  std::optional<std::string> missing;
  Expected<Size> size = parseSizeExpression(value.get_ref<const std::string &>(),
                                            [&](StringRef name) -> std::optional<Size> {
                                              auto found = dimensions.find(name.str());
                                              if (found == dimensions.end()) {
                                                missing = name;
                                                return std::nullopt;
                                              }
                                              if (used)
                                                used->insert(*found);
                                              return found->second;
                                            });
  if (size)
    return size;
  std::string cause = llvm::toString(size.takeError());
  if (missing)
    return makeError("the dimension '{0}' has no size; add --dim {0}=...", *missing);
  return makeError("{0} is not a size such as {1}: {2}", quote(value), examples, cause);
}

/// These may be negative.
static Expected<Sizes> readOffsets(const Json &list, const Dimensions &dimensions) {
  if (!list.is_array() || list.size() > 2 * maxRank)
    return makeError("{0} is not a list of at most {1} sizes", quote(list), 2 * maxRank);
  Sizes offsets;
  for (const Json &item : list)
    if (Error error = readSize(item, dimensions).moveInto(offsets.emplace_back()))
      return error;
  return offsets;
}

Expected<Sizes> readSizes(const Json &list, const Dimensions &dimensions) {
  Expected<Sizes> sizes = readOffsets(list, dimensions);
  if (sizes)
    for (auto [item, size] : llvm::zip(list, *sizes))
      if (size.max() < 0 && item != -1)
        return makeError("the size {0} is out of range", quote(item));
  return sizes;
}

Json writeSize(const Size &size) {
  return size.isFixed() ? Json(size.constant()) : Json(formatSizeExpression(size));
}

std::optional<double> readReal(const Json &value) {
  if (value.is_number())
    return value.get<double>();
  if (value == "inf" || value == "-inf")
    return value == "inf" ? HUGE_VAL : -HUGE_VAL;
  return value == "nan" ? std::optional<double>(NAN) : std::nullopt;
}

Json writeReal(double value) {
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
  case Kind::Size:
  case Kind::Sizes:
  case Kind::Offsets: {
    Expected<Sizes> sizes =
        parameter.kind == Kind::Sizes
            ? readSizes(value, dimensions)
            : readOffsets(parameter.kind == Kind::Size ? Json::array({value}) : value, dimensions);
    if (!sizes)
      return makeError("{0}: {1}", parameter.name, llvm::toString(sizes.takeError()));
    return makeSizesAttr(b.getContext(), *sizes);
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
  if (parameter.kind == Parameter::Kind::Size && !isa<mlir::IntegerAttr>(value))
    return writeSize(readSizesAttr(value)[0]);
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
