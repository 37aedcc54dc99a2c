#include "compiler/frontend/json/Dimensions.h"

#include "compiler/frontend/common/SizeExpression.h"
#include "ops/dialect/Requirements.h"

namespace ingot::json {

constexpr const char *dimensionsKey = "dimensions", *requirementsKey = "size_requirements";

void bindDimension(const Json &declared, const Size &actual, Dimensions &dimensions) {
  if (!declared.is_string())
    return;
  // Only the form counts, so any wide range will do.
  auto asVariable = [](StringRef name) { return Size(Dimension{name.str(), 0, 1 << 20}); };
  std::optional<Size> size = llvm::expectedToOptional(
      parseSizeExpression(declared.get_ref<const std::string &>(), asVariable));
  if (!size || size->terms().size() != 1 || size->terms()[0].factor < 1)
    return;
  Size factor = size->terms()[0].factor, unknown = (*size - size->constant()) / factor;
  if (const Dimension *own = unknown.asDimension())
    dimensions.try_emplace(own->name, (actual - size->constant()) / factor);
}

/// None unless `value` is like `"1..512"`.
static std::optional<Dimension> readRange(const std::string &name, const Json &value) {
  if (!value.is_string())
    return std::nullopt;
  Dimension range{name};
  auto [least, most] = StringRef(value.get_ref<const std::string &>()).split("..");
  if (least.getAsInteger(10, range.min) || most.getAsInteger(10, range.max) || range.min < 0 ||
      range.min > range.max || range.max > maxElements)
    return std::nullopt;
  return range;
}

void addDefaultDimensions(const Json &file, Dimensions &dimensions, ExprBuilder &b) {
  const Json &defaults = member(file, dimensionsKey);
  for (const auto &entry : defaults.items()) {
    std::optional<Dimension> range = readRange(entry.key(), entry.value());
    Size size = range ? Size(*range) : asInteger(entry.value()).value_or(-1);
    if (!defaults.is_object() || size.min() < 0)
      b.fail(R"('dimensions' must give a size for each name, or a range such as "1..512")");
    dimensions.try_emplace(entry.key(), size);
  }
}

static void requireRelation(const Json &requirement, const Dimensions &dimensions, ExprBuilder &b,
                            function_ref<bool(const Size &)> isNeeded) {
  const Json &equal = member(requirement, "equal"), &atMost = member(requirement, "at_most");
  const Json &pair = equal.is_null() ? atMost : equal, &given = member(requirement, "message");
  if (equal.is_null() == atMost.is_null() || !pair.is_array() || pair.size() != 2 ||
      !(given.is_string() || given.is_null())) {
    b.fail("the requirement " + quote(requirement) +
           " needs two sizes under 'equal' or 'at_most', and perhaps a 'message'");
    return;
  }
  Dimensions used;
  std::array<Size, 2> sides;
  for (auto [json, side] : llvm::zip(pair, sides))
    if (Error error = readSize(json, dimensions, &used).moveInto(side))
      b.fail("in a requirement: " + llvm::toString(std::move(error)));
  if (b.failed() || !llvm::all_of(sides, isNeeded))
    return;

  std::string message = given.is_string()
                            ? given.get<std::string>()
                            : quote(pair[0]) + " must be " +
                                  (equal.is_null() ? "at most " : "equal to ") + quote(pair[1]);
  auto describe = [](const auto &entry) { return entry.first + " = " + entry.second.str(); };
  if (!used.empty() &&
      (equal.is_null() ? isLess(sides[1], sides[0]) : !mayEqual(sides[0], sides[1])))
    message += ", but " + llvm::join(llvm::map_to_vector(used, describe), " and ");
  if (equal.is_null())
    b.requireAtMost(sides[0], sides[1], message);
  else
    b.requireEqual(sides[0], sides[1], message);
}

void requireSizes(const Json &file, const Dimensions &dimensions, ExprBuilder &b,
                  function_ref<bool(const Size &)> isNeeded) {
  // A range binds, since the graph's expressions may hold only within it.
  for (const auto &entry : member(file, dimensionsKey).items()) {
    std::optional<Dimension> range = readRange(entry.key(), entry.value());
    const Size &size = dimensions.at(entry.key());
    if (!range || !isNeeded(size))
      continue;
    std::string message = llvm::formatv("the graph needs the dimension '{0}' to be from {1} to {2}",
                                        range->name, range->min, range->max);
    if (size.max() < range->min || size.min() > range->max)
      b.fail(message + ", but it is " + size.str());
    b.requireAtMost(range->min, size, message);
    b.requireAtMost(size, range->max, message);
  }
  const Json &requirements = member(file, requirementsKey);
  if (!requirements.is_array() && !requirements.is_null())
    b.fail("'" + Twine(requirementsKey) + "' must be a list");
  for (const Json &requirement : requirements)
    requireRelation(requirement, dimensions, b, isNeeded);
}

/// The terms of `size` that are added.
static Size keepPositiveTerms(const Size &size) {
  Size total = std::max<int64_t>(size.constant(), 0);
  for (const Size::Term &term : size.terms()) {
    Size product = std::max<int64_t>(term.factor, 0);
    for (const auto &atom : term.atoms)
      product *= atom->kind == SizeAtom::Kind::Dimension
                     ? Size(atom->range)
                     : SizeAtom::apply(atom->kind, atom->lhs, atom->rhs);
    total += product;
  }
  return total;
}

void writeRanges(func::FuncOp main, OrderedJson &file) {
  for (const Dimension &dimension : listDimensions(main))
    file[dimensionsKey][dimension.name] =
        llvm::formatv("{0}..{1}", dimension.min, dimension.max).str();
  for (RequirementAttr requirement : getRequirements(main)) {
    Size larger = keepPositiveTerms(requirement.getSize());
    OrderedJson &entry = file[requirementsKey].emplace_back();
    entry[requirement.getIsEquality() ? "equal" : "at_most"] =
        Json::array({writeSize(larger - requirement.getSize()), writeSize(larger)});
    entry["message"] = requirement.getMessage().str();
  }
}

} // namespace ingot::json
