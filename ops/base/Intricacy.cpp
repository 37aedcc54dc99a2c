#include "ops/base/Intricacy.h"

namespace ingot {

/// False as soon as `size` has more parts than are `left`.
static bool spendParts(const Size &size, int64_t &left) {
  for (const Size::Term &term : size.terms())
    for (const auto &atom : term.atoms) {
      --left;
      if (left < 0 || !spendParts(atom->lhs, left) || !spendParts(atom->rhs, left))
        return false;
    }
  return true;
}

bool isTooIntricate(const Size &size) {
  int64_t left = mostSizeParts;
  return !spendParts(size, left);
}

bool isShapeTooIntricate(const Sizes &shape) {
  int64_t terms = 1;
  for (const Size &size : shape) {
    terms *= std::max<int64_t>(std::ssize(size.terms()) + (size.constant() != 0), 1);
    if (terms > mostSizeParts || isTooIntricate(size))
      return true;
  }
  return false;
}

std::string describeIntricacy() {
  return llvm::formatv("as a formula of the dimensions, a size would have over {0} parts",
                       mostSizeParts);
}

} // namespace ingot
