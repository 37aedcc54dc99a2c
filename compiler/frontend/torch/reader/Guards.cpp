// Conditions on sizes that are no ranges are only in `guards_code`. That is Python, which is read
// here and never run.

#include "compiler/frontend/eager/SizeLogic.h"
#include "compiler/frontend/torch/reader/Symbols.h"
#include "ops/base/Intricacy.h"

namespace ingot::torch {

namespace {

/// `L['batch']['ids']` stands for the placeholder `batch_ids`.
std::string nameSource(StringRef path) {
  std::string spaced = path.lower();
  std::ranges::replace_if(spaced, [](char c) { return !llvm::isAlnum(c) && c != '_'; }, ' ');
  SmallVector<StringRef> words;
  llvm::SplitString(spaced, words);
  return llvm::join(words, "_");
}

/// The first place outside parentheses at which `word` stands.
size_t findOutside(StringRef text, StringRef word) {
  int64_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    depth += (text[i] == '(') - (text[i] == ')');
    if (depth == 0 && text.substr(i).starts_with(word))
      return i;
  }
  return StringRef::npos;
}

/// It holds if `slack` is 0, or else if that is not negative.
struct Relation {
  Size slack;
  bool isEquality = false;

  Size truth() const { return isEquality ? whetherEqual(slack, 0) : 1 - whetherLess(slack, 0); }
  static Relation ofTruth(const Size &truth) { return {truth - 1}; }
};

class GuardReader {
public:
  /// Gives each size in `code` a plain name. False if one belongs to no input.
  bool nameSizes(StringRef code, function_ref<const Sizes *(const std::string &)> findShape) {
    for (size_t at = 0; (at = code.find("L[")) != StringRef::npos;) {
      text += code.take_front(at);
      auto [path, rest] = code.drop_front(at + 1).split(".size()[");
      std::string name = nameSource(path);
      // Keyword arguments go by their own names.
      const Sizes *shape =
          findShape(name) ? findShape(name) : findShape(StringRef(name).split('_').second.str());
      size_t axis = 0;
      if (!shape || rest.consumeInteger(10, axis) || !rest.consume_front("]") ||
          axis >= shape->size())
        return false;
      std::string own = "v" + std::to_string(sizes.size());
      sizes[own] = (*shape)[axis];
      text += own;
      code = rest;
    }
    text += code;
    for (StringRef prefix : {"math.", "torch.sym_"})
      text = llvm::join(llvm::split(text, prefix), "");
    return true;
  }

  std::optional<Relation> read(StringRef code, int depth = 0) const {
    constexpr int deepest = 32;
    if (code = code.trim(); depth > deepest)
      return std::nullopt;
    for (StringRef word : {" or ", " and "})
      if (size_t at = findOutside(code, word); at != StringRef::npos) {
        std::optional<Relation> lhs = read(code.take_front(at), depth + 1),
                                rhs = read(code.drop_front(at + word.size()), depth + 1);
        if (!lhs || !rhs || isTooIntricate(lhs->slack) || isTooIntricate(rhs->slack))
          return std::nullopt;
        return Relation::ofTruth((word == " or " ? &maxOf : &minOf)(lhs->truth(), rhs->truth()));
      }
    if (code.consume_front("not ")) {
      std::optional<Relation> inner = read(code, depth + 1);
      return inner ? std::optional(Relation::ofTruth(1 - inner->truth())) : std::nullopt;
    }
    for (StringRef sign : {"==", "!=", "<=", ">=", "<", ">"})
      if (size_t at = findOutside(code, sign); at != StringRef::npos)
        return relate(sign, code.take_front(at), code.drop_front(at + sign.size()));
    return code.consume_front("(") && code.consume_back(")") ? read(code, depth + 1) : std::nullopt;
  }

  std::string text;

private:
  std::optional<Relation> relate(StringRef sign, StringRef left, StringRef right) const {
    auto evaluate = [&](StringRef side) {
      return llvm::expectedToOptional(json::readSize(side.str(), sizes));
    };
    std::optional<Size> lhs = evaluate(left), rhs = evaluate(right);
    // Python's `/` is exact, which that of a size is only inside these.
    auto divides = [](StringRef side) {
      return side.contains(" / ") && !side.contains("floor(") && !side.contains("ceil(");
    };
    if (!lhs || !rhs || divides(left) || divides(right))
      return std::nullopt;
    if (sign == "==" || sign == "!=")
      return sign == "==" ? Relation{*rhs - *lhs, true} : Relation{magnitudeOf(*rhs - *lhs) - 1};
    return Relation{(sign[0] == '<' ? *rhs - *lhs : *lhs - *rhs) -
                    static_cast<int>(sign.size() == 1)};
  }

  json::Dimensions sizes;
};

} // namespace

bool requireGuard(ExprBuilder &b, StringRef code,
                  function_ref<const Sizes *(const std::string &)> findShape) {
  // The others speak of how an input lies in memory, or of Python values that the graph has fixed.
  if (!code.contains(".size()[") || code.contains(".stride()") ||
      code.contains(".storage_offset()"))
    return true;
  constexpr size_t longest = 1 << 14;
  GuardReader reader;
  std::optional<Relation> relation = code.size() <= longest && reader.nameSizes(code, findShape)
                                         ? reader.read(reader.text)
                                         : std::nullopt;
  if (!relation || isTooIntricate(relation->slack))
    return false;
  std::string message = "the program was exported for " + printable(code);
  if (relation->isEquality)
    b.requireEqual(0, relation->slack, message);
  else
    b.requireAtMost(0, relation->slack, message);
  return true;
}

} // namespace ingot::torch
