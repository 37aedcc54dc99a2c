#include "ops/base/Size.h"

#include "ops/base/SizeBounds.h"

#include <cmath>

namespace ingot {

using AtomKind = SizeAtom::Kind;

static std::strong_ordering compareAtoms(const SizeAtom &lhs, const SizeAtom &rhs) {
  if (&lhs == &rhs)
    return std::strong_ordering::equal;
  auto key = [](const SizeAtom &atom) {
    return std::tie(atom.depth, atom.kind, atom.range.name, atom.range.min, atom.range.max);
  };
  std::strong_ordering order = key(lhs) <=> key(rhs);
  order = order != 0 ? order : lhs.lhs.compareForm(rhs.lhs);
  return order != 0 ? order : lhs.rhs.compareForm(rhs.rhs);
}

static bool isEarlierAtom(const Size::Atoms::value_type &lhs, const Size::Atoms::value_type &rhs) {
  return compareAtoms(*lhs, *rhs) < 0;
}

/// By degree, and then by the latest atom that differs.
static std::strong_ordering compareProducts(const Size::Atoms &lhs, const Size::Atoms &rhs) {
  if (lhs.size() != rhs.size())
    return lhs.size() <=> rhs.size();
  return std::lexicographical_compare_three_way(
      lhs.rbegin(), lhs.rend(), rhs.rbegin(), rhs.rend(),
      [](const auto &a, const auto &b) { return compareAtoms(*a, *b); });
}

std::strong_ordering Size::compareForm(const Size &other) const {
  if (offset != other.offset || varying == other.varying)
    return offset <=> other.offset;
  return std::lexicographical_compare_three_way(
      terms().begin(), terms().end(), other.terms().begin(), other.terms().end(),
      [](const Term &a, const Term &b) {
        return a.factor != b.factor ? a.factor <=> b.factor : compareProducts(a.atoms, b.atoms);
      });
}

llvm::hash_code hash_value(const Size &size) {
  llvm::hash_code hash = llvm::hash_value(size.constant());
  for (const Size::Term &term : size.terms())
    for (const auto &atom : term.atoms)
      hash = llvm::hash_combine(hash, term.factor, atom->kind, atom->range.name, atom->range.max);
  return hash;
}

//===--- building ---===//

Size::Size(const Dimension &dimension)
    : Size(dimension.min == dimension.max ? Size(dimension.min)
                                          : of({AtomKind::Dimension, dimension})) {}

Size Size::of(SizeAtom atom) {
  for (const Size *operand : {&atom.lhs, &atom.rhs})
    for (const Term &term : operand->terms())
      atom.depth = std::max(atom.depth, term.atoms.back()->depth + 1);
  if (atom.kind != AtomKind::Dimension)
    atom.range = SizeBounds::ofFunction(atom);
  if (atom.range.min == atom.range.max)
    return atom.range.min;
  return sum(0, {{{std::make_shared<SizeAtom>(std::move(atom))}, 1}});
}

Size Size::sum(int64_t constant, std::vector<Term> terms) {
  llvm::sort(terms,
             [](const Term &a, const Term &b) { return compareProducts(a.atoms, b.atoms) > 0; });
  Size total = constant;
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (term.atoms.empty())
      total.offset = saturatingAdd(total.offset, term.factor);
    else if (!merged.empty() && compareProducts(merged.back().atoms, term.atoms) == 0)
      merged.back().factor = saturatingAdd(merged.back().factor, term.factor);
    else
      merged.push_back(std::move(term));
  }
  llvm::erase_if(merged, [](const Term &term) { return term.factor == 0; });
  if (!merged.empty())
    total.varying = std::make_shared<Varying>(Varying{std::move(merged)});
  return total;
}

ArrayRef<Size::Term> Size::terms() const {
  return varying ? ArrayRef(varying->terms) : ArrayRef<Term>();
}

/// The constant is the last.
static std::vector<Size::Term> listAllTerms(const Size &size) {
  std::vector<Size::Term> all = size.terms();
  if (size.constant() != 0)
    all.push_back({{}, size.constant()});
  return all;
}

Size operator+(const Size &lhs, const Size &rhs) {
  int64_t constant = saturatingAdd(lhs.offset, rhs.offset);
  if (lhs.isFixed() || rhs.isFixed()) {
    Size total = lhs.isFixed() ? rhs : lhs;
    total.offset = constant;
    return total;
  }
  std::vector<Size::Term> terms = lhs.terms();
  llvm::append_range(terms, rhs.terms());
  return Size::sum(constant, std::move(terms));
}

Size operator*(const Size &lhs, const Size &rhs) {
  if (lhs.isFixed() && rhs.isFixed())
    return saturatingMultiply(lhs.offset, rhs.offset);
  if (lhs == 1 || rhs == 1)
    return lhs == 1 ? rhs : lhs;
  std::vector<Size::Term> terms, right = listAllTerms(rhs);
  for (const Size::Term &a : listAllTerms(lhs)) {
    for (const Size::Term &b : right) {
      terms.push_back({{}, saturatingMultiply(a.factor, b.factor)});
      std::ranges::merge(a.atoms, b.atoms, std::back_inserter(terms.back().atoms), isEarlierAtom);
    }
  }
  return Size::sum(0, std::move(terms));
}

std::pair<Size, Size> Size::divideTerms(const Size &divisor) const {
  if (divisor == 0)
    return {0, *this};
  if (isFixed() && divisor.isFixed())
    return offset % divisor.offset == 0 ? std::pair<Size, Size>(offset / divisor.offset, 0)
                                        : std::pair<Size, Size>(0, offset);
  Term lead = listAllTerms(divisor).front();
  Size quotient, remainder;
  for (Size rest = *this; rest != 0;) {
    Term first = listAllTerms(rest).front(), times{{}, first.factor / lead.factor};
    std::ranges::set_difference(first.atoms, lead.atoms, std::back_inserter(times.atoms),
                                isEarlierAtom);
    bool goesIn = first.factor % lead.factor == 0 &&
                  times.atoms.size() + lead.atoms.size() == first.atoms.size();
    Size part = sum(0, {goesIn ? times : first});
    (goesIn ? quotient : remainder) += part;
    rest -= goesIn ? part * divisor : part;
  }
  return {quotient, remainder};
}

int64_t Size::largestFixedFactor() const {
  int64_t common = std::abs(offset);
  for (const Term &term : terms())
    common = std::gcd(common, term.factor);
  return common;
}

Size Size::divideByNumber(int64_t divisor) const {
  if (isFixed() || divisor == 1)
    return isFixed() ? llvm::divideFloorSigned(offset, divisor) : *this;
  // Whole multiples leave the quotient, so that each factor in it is as near to 0 as it can be.
  std::vector<Term> wholes = terms(), rests = terms();
  int64_t common = divisor;
  for (auto [whole, rest] : llvm::zip(wholes, rests)) {
    rest.factor = llvm::mod(rest.factor, divisor);
    bool isNearerNext = rest.factor > divisor / 2;
    whole.factor = llvm::divideFloorSigned(whole.factor, divisor) + isNearerNext;
    rest.factor -= isNearerNext ? divisor : 0;
    common = std::gcd(common, rest.factor);
  }
  for (Term &rest : rests)
    rest.factor /= common;
  Size whole = sum(llvm::divideFloorSigned(offset, divisor), std::move(wholes));
  Size rest = sum(llvm::mod(offset, divisor) / common, std::move(rests));
  divisor /= common;
  if (rest.isFixed())
    return whole;
  if (rest.terms().front().factor < 0)
    return whole - (divisor - 1 - rest) / divisor;

  // (x / a + y) / b is (x + a * y) / (a * b).
  for (const Term &term : rest.terms())
    if (const SizeAtom &inner = *term.atoms[0];
        term.factor == 1 && term.atoms.size() == 1 && inner.kind == AtomKind::Quotient &&
        inner.rhs.isFixed() && (inner.rhs * divisor).offset <= maxElements)
      return whole + (inner.lhs + inner.rhs * (rest - sum(0, {term}))) / (inner.rhs * divisor);
  return whole + of({AtomKind::Quotient, {}, rest, divisor});
}

Size operator/(const Size &lhs, const Size &rhs) {
  if (rhs.isFixed())
    return lhs.divideByNumber(std::max<int64_t>(rhs.offset, 1));
  auto [whole, rest] = lhs.divideTerms(rhs);
  if (rest == 0)
    return whole;
  Size positive = maxOf(rhs, 1);
  if (isAtMost(0, rest) && isLess(rest, positive))
    return whole;
  if (isLess(rest, 0) && isAtMost(-rest, positive))
    return whole - 1;
  // What both have in common cancels, as the batch does when a reshape works out a size.
  for (const auto &atom : rhs.terms().front().atoms)
    if (Size common = Size::sum(0, {{{atom}, 1}});
        atom->range.min >= 0 && lhs.isMultipleOf(common) && rhs.isMultipleOf(common))
      return lhs.divideTerms(common).first / rhs.divideTerms(common).first;
  int64_t common = rhs.largestFixedFactor();
  if (Size factor = rhs / common; common > 1 && lhs.isMultipleOf(factor))
    return lhs.divideTerms(factor).first / common;
  return Size::of({AtomKind::Quotient, {}, lhs, rhs});
}

Size minOf(const Size &lhs, const Size &rhs) {
  if (bool isLeft = isAtMost(lhs, rhs); isLeft || isAtMost(rhs, lhs))
    return isLeft ? lhs : rhs;
  bool isOrdered = lhs.compareForm(rhs) < 0;
  return Size::of({AtomKind::Min, {}, isOrdered ? lhs : rhs, isOrdered ? rhs : lhs});
}

Size maxOf(const Size &lhs, const Size &rhs) {
  if (bool isRight = isAtMost(lhs, rhs); isRight || isAtMost(rhs, lhs))
    return isRight ? rhs : lhs;
  bool isOrdered = lhs.compareForm(rhs) < 0;
  return Size::of({AtomKind::Max, {}, isOrdered ? lhs : rhs, isOrdered ? rhs : lhs});
}

//===--- reading ---===//

int64_t SizeAtom::apply(Kind kind, int64_t lhs, int64_t rhs) {
  if (kind == Kind::Quotient)
    return llvm::divideFloorSigned(lhs, std::max<int64_t>(rhs, 1));
  return kind == Kind::Min ? std::min(lhs, rhs) : std::max(lhs, rhs);
}

Size SizeAtom::apply(Kind kind, const Size &lhs, const Size &rhs) {
  if (kind == Kind::Quotient)
    return lhs / rhs;
  return kind == Kind::Min ? minOf(lhs, rhs) : maxOf(lhs, rhs);
}

Size Size::substitute(function_ref<Size(const Dimension &)> replacement) const {
  Size total = offset;
  for (const Term &term : terms()) {
    Size value = term.factor;
    for (const auto &atom : term.atoms)
      value *= atom->kind == AtomKind::Dimension
                   ? replacement(atom->range)
                   : SizeAtom::apply(atom->kind, atom->lhs.substitute(replacement),
                                     atom->rhs.substitute(replacement));
    total += value;
  }
  return total;
}

int64_t Size::evaluate(function_ref<int64_t(const Dimension &)> valueOf) const {
  return substitute([&](const Dimension &dimension) { return Size(valueOf(dimension)); }).offset;
}

int64_t Size::evaluate(const DimensionValues &values) const {
  return evaluate([&](const Dimension &dimension) { return values.at(dimension.name); });
}

int64_t Size::typical() const {
  return evaluate([](const Dimension &range) {
    return std::llround(std::sqrt(std::max<int64_t>(range.min, 1)) * std::sqrt(range.max));
  });
}

const Dimension *Size::asDimension() const {
  if (offset != 0 || terms().size() != 1 || terms()[0].factor != 1 || terms()[0].atoms.size() != 1)
    return nullptr;
  const SizeAtom &atom = *terms()[0].atoms[0];
  return atom.kind == AtomKind::Dimension ? &atom.range : nullptr;
}

SmallVector<Dimension> Size::dimensions() const {
  SmallVector<Dimension> all;
  evaluate([&](const Dimension &dimension) {
    if (llvm::none_of(all, [&](const Dimension &known) { return known.name == dimension.name; }))
      all.push_back(dimension);
    return dimension.min;
  });
  return all;
}

static std::string formatAtom(const SizeAtom &atom) {
  if (atom.kind == AtomKind::Dimension)
    return atom.range.name;
  if (atom.kind != AtomKind::Quotient)
    return llvm::formatv("{0}({1}, {2})", atom.kind == AtomKind::Min ? "min" : "max", atom.lhs,
                         atom.rhs);
  auto enclose = [](const Size &size) {
    return size.isFixed() || size.asDimension() ? size.str() : "(" + size.str() + ")";
  };
  return enclose(atom.lhs) + " / " + enclose(atom.rhs);
}

std::string Size::str() const {
  if (isFixed())
    return ShapedType::isDynamic(offset) ? "?" : std::to_string(offset);
  std::string text;
  for (const Term &term : listAllTerms(*this)) {
    SmallVector<std::string> factors;
    if (std::abs(term.factor) != 1 || term.atoms.empty())
      factors.push_back(std::to_string(std::abs(term.factor)));
    bool isAlone = factors.size() + term.atoms.size() == 1 && (term.factor > 0 || !text.empty());
    for (const auto &atom : term.atoms)
      factors.push_back(atom->kind == AtomKind::Quotient && !isAlone ? "(" + formatAtom(*atom) + ")"
                                                                     : formatAtom(*atom));
    if (!text.empty() || term.factor < 0)
      text += text.empty() ? "-" : (term.factor < 0 ? " - " : " + ");
    text += llvm::join(factors, " * ");
  }
  return text;
}

//===--- lists ---===//

Sizes Sizes::join(std::initializer_list<Sizes> parts) {
  Sizes all;
  for (const Sizes &part : parts)
    all.append(part);
  return all;
}

Size Sizes::product() const {
  return std::accumulate(begin(), end(), Size(1), std::multiplies<>());
}

Shape Sizes::shape() const {
  if (!isFixed())
    llvm::report_fatal_error("the sizes " + Twine(str()) + " reached code that takes only numbers");
  return max();
}

Shape Sizes::max() const { return llvm::map_to_vector<4>(*this, std::mem_fn(&Size::max)); }
Shape Sizes::typical() const { return llvm::map_to_vector<4>(*this, std::mem_fn(&Size::typical)); }

Shape Sizes::evaluate(const DimensionValues &values) const {
  return llvm::map_to_vector<4>(*this, [&](const Size &size) { return size.evaluate(values); });
}

std::string Sizes::str() const {
  return "(" + llvm::join(llvm::map_range(*this, std::mem_fn(&Size::str)), ", ") + ")";
}

llvm::hash_code hash_value(const Sizes &sizes) { return llvm::hash_combine_range(sizes); }

} // namespace ingot
