#include "ops/base/Index.h"

namespace ingot {

static std::strong_ordering compare(const Atom &lhs, const Atom &rhs) {
  if (&lhs == &rhs)
    return std::strong_ordering::equal;
  return std::tie(lhs.divisor, lhs.id, lhs.operands) <=>
         std::tie(rhs.divisor, rhs.id, rhs.operands);
}

std::strong_ordering operator<=>(const Index &lhs, const Index &rhs) {
  if (auto order = lhs.offset <=> rhs.offset; order != 0)
    return order;
  return std::lexicographical_compare_three_way(
      lhs.parts.begin(), lhs.parts.end(), rhs.parts.begin(), rhs.parts.end(),
      [](const Index::Term &a, const Index::Term &b) {
        return a.factor != b.factor ? a.factor <=> b.factor : compare(*a.atom, *b.atom);
      });
}

Index Index::variable(unsigned id, int64_t extent, ArrayRef<Index> sources) {
  Index index;
  if (extent > 1)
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

Index Index::operator*(int64_t factor) const {
  if (factor == 0)
    return 0;
  Index scaled = *this;
  scaled.offset *= factor;
  for (Term &term : scaled.parts)
    term.factor *= factor;
  return scaled;
}

std::pair<Index, Index> Index::split(int64_t divisor) const {
  Index whole, rest;
  for (const Term &term : parts) {
    if (term.factor % divisor == 0)
      whole.parts.push_back({term.atom, term.factor / divisor});
    else
      rest.parts.push_back(term);
  }
  // Leave the rest's least value in [0, divisor).
  whole.offset = llvm::divideFloorSigned(offset + rest.min(), divisor);
  rest.offset = offset - whole.offset * divisor;
  return {whole, rest};
}

Index Index::operator/(int64_t divisor) const {
  auto [whole, rest] = split(divisor);
  if (rest.max() < divisor)
    return whole;
  // (g * a + b) / (g * n) is a / n when b is in [0, g).
  for (const Term &term : rest.parts) {
    int64_t common = std::gcd(term.factor, divisor);
    if (auto [coarse, fine] = rest.split(common); common > 1 && fine.max() < common)
      return whole + coarse / (divisor / common);
  }
  if (rest.offset == 0 && rest.parts.size() == 1 && rest.parts[0].factor == 1)
    if (const Atom &inner = *rest.parts[0].atom; !inner.isVariable())
      return whole + inner.operands[0] / (inner.divisor * divisor);
  return whole + quotient(rest, divisor);
}

Index Index::quotient(const Index &numerator, int64_t divisor) {
  Index index;
  Atom atom{numerator.min() / divisor, numerator.max() / divisor, 0, divisor, {numerator}};
  index.parts.push_back({std::make_shared<Atom>(std::move(atom)), 1});
  return index;
}

int64_t Index::min() const {
  int64_t least = offset;
  for (const Term &term : parts)
    least += term.factor * (term.factor > 0 ? term.atom->min : term.atom->max);
  return least;
}

int64_t Index::max() const { return -(*this * -1).min(); }

bool Atom::dependsOn(unsigned variable) const {
  return (isVariable() && id == variable) ||
         llvm::any_of(operands, [&](const Index &operand) { return operand.dependsOn(variable); });
}

bool Index::dependsOn(unsigned variable) const { return strideOf(variable) != 0; }

std::optional<int64_t> Index::strideOf(unsigned variable) const {
  int64_t stride = 0;
  for (const Term &term : parts) {
    if (term.atom->isVariable() && term.atom->id == variable)
      stride = term.factor;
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

Index linearize(ArrayRef<Index> at, ArrayRef<int64_t> shape) {
  Index position;
  for (auto [index, size] : llvm::zip_equal(at, shape))
    position = position * size + index;
  return position;
}

Indices delinearize(Index position, ArrayRef<int64_t> shape) {
  Indices at;
  Index outer;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Index upToAxis = position / product(shape.drop_front(axis + 1));
    at.push_back(upToAxis - outer * shape[axis]);
    outer = upToAxis;
  }
  return at;
}

Indices reshapeIndex(ArrayRef<Index> at, ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  // Work on the shortest runs of axes with equal products, so that axes which the reshape leaves
  // alone keep their index even where padding has taken it out of range.
  Indices result;
  while (!to.empty()) {
    size_t fromCount = 0, toCount = 1;
    while (product(from.take_front(fromCount)) != product(to.take_front(toCount)))
      ++(product(from.take_front(fromCount)) < product(to.take_front(toCount)) ? fromCount
                                                                               : toCount);
    Index position = linearize(at.take_front(fromCount), from.take_front(fromCount));
    result.append(delinearize(position, to.take_front(toCount)));
    at = at.drop_front(fromCount);
    from = from.drop_front(fromCount);
    to = to.drop_front(toCount);
  }
  return result;
}

} // namespace ingot
