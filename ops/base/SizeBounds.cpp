#include "ops/base/SizeBounds.h"

namespace ingot {

/// Takes each atom of each term to be free of the others. None if that overflows.
static std::optional<std::pair<int64_t, int64_t>> boundTermByTerm(const Size &size) {
  int64_t least = size.constant(), most = least;
  for (const Size::Term &term : size.terms()) {
    std::pair range(term.factor, term.factor);
    for (const auto &atom : term.atoms)
      range = std::minmax({saturatingMultiply(range.first, atom->range.min),
                           saturatingMultiply(range.first, atom->range.max),
                           saturatingMultiply(range.second, atom->range.min),
                           saturatingMultiply(range.second, atom->range.max)});
    least = saturatingAdd(least, range.first);
    most = saturatingAdd(most, range.second);
    if (std::min(range.first, least) == -INT64_MAX || std::max(range.second, most) == INT64_MAX)
      return std::nullopt;
  }
  return std::pair(least, most);
}

Dimension SizeBounds::ofFunction(const SizeAtom &atom) {
  auto at = [&](int64_t lhs, int64_t rhs) { return SizeAtom::apply(atom.kind, lhs, rhs); };
  const Size &lhs = atom.lhs, &rhs = atom.rhs;
  auto [least, most] = std::minmax({at(lhs.min(), rhs.min()), at(lhs.min(), rhs.max()),
                                    at(lhs.max(), rhs.min()), at(lhs.max(), rhs.max())});
  bool hasOverflowed = lhs.max() == INT64_MAX && atom.kind == SizeAtom::Kind::Quotient;
  return hasOverflowed ? Dimension{"", -INT64_MAX, INT64_MAX} : Dimension{"", least, most};
}

int64_t SizeBounds::findLeast(const Size &size, int64_t enough) {
  auto loose = boundTermByTerm(size);
  if (!loose)
    return -INT64_MAX;
  int64_t best = loose->first;
  if (best >= enough || size.terms().size() < 2 || --stepsLeft < 0)
    return best;

  std::shared_ptr<const SizeAtom> deepest = size.terms()[0].atoms.back();
  for (const Size::Term &term : size.terms())
    deepest = term.atoms.back()->depth > deepest->depth ? term.atoms.back() : deepest;
  Size atom = Size::sum(0, {{{deepest}, 1}});
  auto [factor, rest] = size.divideTerms(atom);

  if (deepest->kind != SizeAtom::Kind::Dimension)
    best = std::max(best, findLeastByOperands(factor, *deepest, rest, enough));
  if (best >= enough)
    return best;
  // Whatever the factor is, the sum is least at one end of the atom's range.
  int64_t atEnds = findLeast(factor * deepest->range.min + rest, enough);
  if (atEnds > best && findLeast(factor, 0) < 0)
    atEnds = std::min(atEnds, findLeast(factor * deepest->range.max + rest, enough));
  return std::max(best, atEnds);
}

int64_t SizeBounds::findLeastByOperands(const Size &factor, const SizeAtom &atom, const Size &rest,
                                        int64_t enough) {
  bool rises = findLeast(factor, 0) >= 0, falls = !rises && findLeast(-factor, 0) >= 0;
  if (atom.kind != SizeAtom::Kind::Quotient) {
    int64_t left = findLeast(factor * atom.lhs + rest, enough),
            right = findLeast(factor * atom.rhs + rest, enough);
    bool isAboveBoth = atom.kind == SizeAtom::Kind::Min ? falls : rises;
    return isAboveBoth ? std::max(left, right) : std::min(left, right);
  }
  if ((!rises && !falls) || atom.rhs.min() < 1)
    return -INT64_MAX;

  // The divisor times the quotient falls short of the numerator by less than the divisor.
  Size multiple = rises ? atom.lhs - atom.rhs + 1 : atom.lhs;
  if (auto [times, left] = factor.divideTerms(atom.rhs); left == 0)
    return findLeast(times * multiple + rest, enough);
  if (!atom.rhs.isFixed())
    return -INT64_MAX;
  int64_t divisor = atom.rhs.constant();
  int64_t scaled = findLeast(factor * multiple + rest * divisor,
                             saturatingAdd(saturatingMultiply(enough - 1, divisor), 1));
  return scaled == -INT64_MAX ? scaled : ceilDiv(scaled, divisor);
}

int64_t Size::min() const {
  if (isFixed())
    return offset;
  if (!varying->min)
    varying->min = SizeBounds().findLeast(*this - offset);
  return *varying->min == -INT64_MAX ? -INT64_MAX : saturatingAdd(*varying->min, offset);
}

int64_t Size::max() const {
  if (isFixed())
    return offset;
  if (!varying->max)
    varying->max = -SizeBounds().findLeast(offset - *this);
  return *varying->max == INT64_MAX ? INT64_MAX : saturatingAdd(*varying->max, offset);
}

bool isAtMost(const Size &lhs, const Size &rhs) {
  if (lhs.isFixed() || rhs.isFixed())
    return lhs.max() <= rhs.min();
  Size slack = rhs - lhs;
  // Most that are false fail at a corner of the ranges, which is far quicker to try.
  for (int64_t Dimension::*end : {&Dimension::min, &Dimension::max})
    if (slack.evaluate([&](const Dimension &dimension) { return dimension.*end; }) < 0)
      return false;
  return SizeBounds().findLeast(slack, 0) >= 0;
}

} // namespace ingot
