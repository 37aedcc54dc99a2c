#include "ops/base/Index.h"

namespace ingot {

static std::strong_ordering compare(const Atom &lhs, const Atom &rhs) {
  if (&lhs == &rhs)
    return std::strong_ordering::equal;
  if (auto order = lhs.divisor.compareForm(rhs.divisor); order != 0)
    return order;
  return std::tie(lhs.id, lhs.operands) <=> std::tie(rhs.id, rhs.operands);
}

std::strong_ordering operator<=>(const Index &lhs, const Index &rhs) {
  if (auto order = lhs.offset.compareForm(rhs.offset); order != 0)
    return order;
  return std::lexicographical_compare_three_way(
      lhs.parts.begin(), lhs.parts.end(), rhs.parts.begin(), rhs.parts.end(),
      [](const Index::Term &a, const Index::Term &b) {
        return a.factor != b.factor ? a.factor.compareForm(b.factor) : compare(*a.atom, *b.atom);
      });
}

Index Index::variable(unsigned id, const Size &extent, ArrayRef<Index> sources) {
  Index index;
  if (extent.max() > 1)
    index.parts.push_back({std::make_shared<Atom>(Atom{0, extent - 1, id, 0, sources}), 1});
  return index;
}

Index operator+(const Index &lhs, const Index &rhs) {
  Index sum = lhs;
  sum.offset += rhs.offset;
  for (const Index::Term &term : rhs.parts) {
    auto *atom = term.atom.get();
    auto place = llvm::partition_point(
        sum.parts, [&](const Index::Term &other) { return compare(*other.atom, *atom) < 0; });
    if (place == sum.parts.end() || compare(*place->atom, *atom) != 0)
      sum.parts.insert(place, term);
    else if ((place->factor += term.factor) == 0)
      sum.parts.erase(place);
  }
  return sum;
}

Index Index::operator*(const Size &factor) const {
  if (factor == 0)
    return 0;
  Index scaled = *this;
  scaled.offset *= factor;
  for (Term &term : scaled.parts)
    term.factor *= factor;
  return scaled;
}

std::pair<Index, Index> Index::split(const Size &divisor) const {
  Index whole, rest;
  for (const Term &term : parts) {
    if (auto [times, left] = term.factor.divideTerms(divisor); left == 0)
      whole.parts.push_back({term.atom, times});
    else
      rest.parts.push_back(term);
  }
  // Leave the rest's least value in [0, divisor), or where the divisor varies at least not below 0.
  Size least = offset + rest.min();
  auto [times, left] = least.divideTerms(divisor);
  whole.offset = !divisor.isFixed() && left.min() >= 0 ? times : least / divisor;
  rest.offset = offset - whole.offset * divisor;
  return {whole, rest};
}

/// Something that both are multiples of. `b` is not negative.
static Size findCommonFactor(const Size &a, const Size &b) {
  for (const Size &magnitude : {a, -a})
    if (!a.isFixed() && magnitude.min() >= 0 && b.isMultipleOf(magnitude))
      return magnitude;
  return std::gcd(a.largestFixedFactor(), b.largestFixedFactor());
}

Index Index::operator/(const Size &divisor) const {
  auto [whole, rest] = split(divisor);
  if (isLess(rest.max(), divisor))
    return whole;
  // (g * a + b) / (g * n) is a / n when b is in [0, g).
  for (const Term &term : rest.parts) {
    Size common = findCommonFactor(term.factor, divisor);
    if (auto [coarse, fine] = rest.split(common); common != 1 && isLess(fine.max(), common))
      return whole + coarse / (divisor / common);
  }
  if (rest.offset == 0 && rest.parts.size() == 1 && rest.parts[0].factor == 1)
    if (const Atom &inner = *rest.parts[0].atom; !inner.isVariable())
      return whole + inner.operands[0] / (inner.divisor * divisor);
  return whole + quotient(rest, divisor);
}

Index Index::quotient(const Index &numerator, const Size &divisor) {
  Index index;
  Atom atom{numerator.min() / divisor, numerator.max() / divisor, 0, divisor, {numerator}};
  index.parts.push_back({std::make_shared<Atom>(std::move(atom)), 1});
  return index;
}

Size Index::min() const {
  Size least = offset;
  for (const auto &[atom, factor] : parts) {
    if (factor.min() >= 0 || factor.max() <= 0)
      least += factor * (factor.min() >= 0 ? atom->min : atom->max);
    else
      least += minOf(factor * atom->min, factor * atom->max);
  }
  return least;
}

Size Index::max() const { return -(*this * -1).min(); }

bool Atom::dependsOn(unsigned variable) const {
  return (isVariable() && id == variable) ||
         llvm::any_of(operands, [&](const Index &operand) { return operand.dependsOn(variable); });
}

bool Index::dependsOn(unsigned variable) const { return strideOf(variable) != 0; }

std::optional<int64_t> Index::strideOf(unsigned variable) const {
  int64_t stride = 0;
  for (const Term &term : parts) {
    if (term.atom->isVariable() && term.atom->id == variable && term.factor.isFixed())
      stride = term.factor.constant();
    else if (term.atom->dependsOn(variable))
      return std::nullopt;
  }
  return stride;
}

std::optional<Index> Index::fix(unsigned variable, int64_t value) const {
  Index fixed = offset;
  for (const Term &term : parts) {
    const Atom &atom = *term.atom;
    Index part;
    if (!atom.dependsOn(variable))
      part.parts.push_back({term.atom, 1});
    else if (atom.isVariable() && atom.id == variable)
      part = value;
    else if (auto numerator =
                 atom.isVariable() ? std::nullopt : atom.operands[0].fix(variable, value))
      part = *numerator / atom.divisor;
    else
      return std::nullopt;
    fixed = fixed + part * term.factor;
  }
  return fixed;
}

Index linearize(ArrayRef<Index> at, const Sizes &shape) {
  Index position;
  for (auto [index, size] : llvm::zip_equal(at, shape))
    position = position * size + index;
  return position;
}

Indices delinearize(const Index &position, const Sizes &shape) {
  Indices at;
  Index outer;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Index upToAxis = position / shape.dropFront(axis + 1).product();
    at.push_back(upToAxis - outer * shape[axis]);
    outer = upToAxis;
  }
  return at;
}

/// The fewest leading axes of each that hold the same elements. `to` gives at least one.
static std::pair<size_t, size_t> matchLeadingAxes(ArrayRef<Size> from, ArrayRef<Size> to) {
  Sizes held{1};
  for (const Size &size : from)
    held.push_back(held.back() * size);
  Size wanted = 1;
  for (size_t count = 1; count < to.size(); ++count)
    if (const Size *match = llvm::find(held, wanted *= to[count - 1]); match != held.end())
      return {match - held.begin(), count};
  return {llvm::find(held, held.back()) - held.begin(), to.size()};
}

Indices reshapeIndex(ArrayRef<Index> at, const Sizes &from, const Sizes &to) {
  // Work on the shortest runs of axes with equal products, so that axes which the reshape leaves
  // alone keep their index even where padding has taken it out of range.
  Indices result;
  for (ArrayRef<Size> source = from, target = to; !target.empty();) {
    auto [sourceCount, targetCount] = matchLeadingAxes(source, target);
    Index position = linearize(at.take_front(sourceCount), source.take_front(sourceCount));
    result.append(delinearize(position, target.take_front(targetCount)));
    at = at.drop_front(sourceCount);
    source = source.drop_front(sourceCount);
    target = target.drop_front(targetCount);
  }
  return result;
}

} // namespace ingot
