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

Error ShapeChoices::addShapes(StringRef input, StringRef text) {
  auto isOpening = [](char c) { return c == '(' || c == '['; };
  auto isClosing = [](char c) { return c == ')' || c == ']'; };
  auto invalid = [&] {
    return makeError("'{0}' is not a list of sizes such as 1,3,224,224 or 1|4,3,224,224", text);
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
    for (StringRef axis : axes) {
      std::vector<Size> sizes;
      for (StringRef size : llvm::split(axis, '|')) {
        Size &parsed = sizes.emplace_back();
        if (isName(size.trim()))
          parsed.name = size.trim();
        else if (size.trim().getAsInteger(10, parsed.number) || parsed.number < 0)
          return invalid();
      }
      if (Error error = multiply(all, sizes, [](Pattern &to, Size size) { to.push_back(size); }))
        return error;
    }
    llvm::append_range(patterns[input.str()], all);
  } while (!rest.empty());
  return Error::success();
}

Error ShapeChoices::addDimension(StringRef name, StringRef text) {
  for (StringRef size : llvm::split(text, '|'))
    if (int64_t &number = dimensions[name.str()].emplace_back().number;
        size.trim().getAsInteger(10, number) || number < 0)
      return makeError("'{0}' is not a size, or several such as 1|4|16", text);
  return Error::success();
}

Expected<std::vector<ImportOptions>> ShapeChoices::combine(const ImportOptions &base) const {
  std::vector<ImportOptions> all{base};
  for (const auto &[name, sizes] : dimensions)
    if (Error error = multiply(all, sizes, [&](ImportOptions &options, const Size &size) {
          options.dimensions[name] = size.number;
        }))
      return error;
  for (const auto &[input, shapes] : patterns) {
    for (const Pattern &pattern : shapes)
      for (const Size &size : pattern)
        if (!size.name.empty() && !dimensions.contains(size.name))
          return makeError("the dimension '{0}' has no size; add --dim {0}=...", size.name);
    if (Error error = multiply(all, shapes, [&](ImportOptions &options, const Pattern &pattern) {
          options.shapes[input] = llvm::map_to_vector<4>(pattern, [&](const Size &size) {
            return size.name.empty() ? size.number : options.dimensions[size.name];
          });
        }))
      return error;
  }
  return all;
}

} // namespace ingot
