#include "compiler/driver/ShapeChoices.h"

namespace ingot {

constexpr size_t mostVariants = 256;

/// Replaces each of `items` by a copy for each of `choices`, which `apply` then changes.
template <typename Item, typename Choices, typename Apply>
static Error multiply(std::vector<Item> &items, const Choices &choices, Apply apply) {
  if (items.size() * choices.size() > mostVariants)
    return makeError("the shapes have over {0} combinations; tie sizes together with --dim",
                     mostVariants);
  for (const Item &item : std::exchange(items, {}))
    for (const auto &choice : choices)
      apply(items.emplace_back(item), choice);
  return Error::success();
}

static bool isName(StringRef text) {
  return !text.empty() && !llvm::isDigit(text[0]) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

/// A number, or a range such as `1..512`, which is then the dimension `name`. None if it is
/// neither.
static Expected<std::optional<Size>> parseRange(StringRef text, const Twine &name) {
  auto [least, most] = text.contains("..") ? text.split("..") : std::pair(text, text);
  Dimension range{name.str()};
  if (least.trim().getAsInteger(10, range.min) || most.trim().getAsInteger(10, range.max) ||
      range.min < 0)
    return std::nullopt;
  if (range.min > range.max)
    return makeError("the range {0} is empty; write its least size first", text.trim());
  if (range.min < range.max && range.max > maxElements)
    return makeError("the range {0} is too large: the limit is 2^48", text.trim());
  return Size(range);
}

Error ShapeChoices::addShapes(StringRef input, StringRef text) {
  auto isOpening = [](char c) { return c == '(' || c == '['; };
  auto isClosing = [](char c) { return c == ')' || c == ']'; };
  auto invalid = [&] {
    return makeError(
        "'{0}' is not a list of sizes such as 1,3,224,224 or 1|4,3,224,224 or 1..8,3,224,224",
        text);
  };
  StringRef rest = text.trim();
  do {
    StringRef whole = std::exchange(rest, "");
    if (!whole.empty() && isOpening(whole[0])) {
      size_t end = whole.find_if(isClosing);
      rest = whole.substr(end).substr(1).ltrim();
      if (end == StringRef::npos || (!rest.empty() && !rest.consume_front("|")))
        return invalid();
      rest = rest.ltrim();
      whole = whole.slice(1, end);
    }
    std::vector<Pattern> all(1);
    SmallVector<StringRef> axes;
    if (whole = whole.trim().rtrim(','); !whole.empty())
      whole.split(axes, ',');
    for (auto [axis, choices] : llvm::enumerate(axes)) {
      std::vector<Entry> entries;
      for (StringRef choice : llvm::split(choices, '|')) {
        std::optional<Size> size;
        if (Error error = parseRange(choice, input + "[" + Twine(axis) + "]").moveInto(size))
          return error;
        if (!size && !isName(choice.trim()))
          return invalid();
        entries.push_back({size.value_or(0), size ? "" : choice.trim().str()});
      }
      if (Error error =
              multiply(all, entries, [](Pattern &to, const Entry &entry) { to.push_back(entry); }))
        return error;
    }
    llvm::append_range(patterns[input.str()], all);
  } while (!rest.empty());
  return Error::success();
}

Error ShapeChoices::addDimension(StringRef name, StringRef text) {
  for (StringRef choice : llvm::split(text, '|')) {
    std::optional<Size> size;
    if (Error error = parseRange(choice, name).moveInto(size))
      return error;
    if (!size)
      return makeError("'{0}' is not a size, or several such as 1|4|16, or a range such as 1..512",
                       text);
    dimensions[name.str()].push_back(*size);
  }
  return Error::success();
}

Expected<std::vector<ImportOptions>> ShapeChoices::combine(const ImportOptions &base) const {
  std::vector<ImportOptions> all{base};
  for (const auto &[name, sizes] : dimensions)
    if (Error error = multiply(all, sizes, [&](ImportOptions &options, const Size &size) {
          options.dimensions[name] = size;
        }))
      return error;
  for (const auto &[input, shapes] : patterns) {
    for (const Pattern &pattern : shapes)
      for (const Entry &entry : pattern)
        if (!entry.name.empty() && !dimensions.contains(entry.name))
          return makeError("the dimension '{0}' has no size; add --dim {0}=...", entry.name);
    if (Error error = multiply(all, shapes, [&](ImportOptions &options, const Pattern &pattern) {
          options.shapes[input] = llvm::map_to_vector<4>(pattern, [&](const Entry &entry) {
            return entry.name.empty() ? entry.size : options.dimensions[entry.name];
          });
        }))
      return error;
  }
  return all;
}

} // namespace ingot
