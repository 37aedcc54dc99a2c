#include "compiler/artifact/SizeTable.h"

namespace ingot {

SizeTable::SizeTable(ArrayRef<Dimension> dimensions, ArrayRef<Dimension> measured)
    : chosen(dimensions), measured(measured) {
  for (const Dimension &dimension : llvm::concat<const Dimension>(dimensions, measured))
    byName.try_emplace(dimension.name, byName.size());
  for (const Dimension &dimension : measured)
    derived.push_back({abi::SizeOp::Number, dimension.max, 0});
}

abi::Slot SizeTable::slotOf(const Dimension &dimension) const {
  // The graph may know a narrower range than the caller does.
  auto found = byName.find(dimension.name);
  if (found == byName.end())
    llvm::report_fatal_error("no input has the dimension " + Twine(dimension.name));
  return found->second;
}

bool SizeTable::isMeasured(const Size &size) const {
  return llvm::any_of(size.dimensions(),
                      [&](const Dimension &each) { return slotOf(each) >= std::ssize(chosen); });
}

std::vector<std::vector<abi::Slot>> SizeTable::listDependentSlots() const {
  std::vector<std::vector<abi::Slot>> lists(measured.size());
  // By slot, the last dimension that it follows from.
  Integers latest = sequence(0, std::ssize(chosen) + std::ssize(measured));
  for (auto [op, lhs, rhs] : llvm::drop_begin(derived, measured.size())) {
    int64_t dimension = op == abi::SizeOp::Number ? -1 : std::max(latest[lhs], latest[rhs]);
    if (dimension >= std::ssize(chosen))
      lists[dimension - chosen.size()].push_back(std::ssize(latest));
    latest.push_back(dimension);
  }
  return lists;
}

abi::Slot SizeTable::addRule(abi::SizeOp op, int64_t lhs, int64_t rhs) {
  auto [entry, isNew] = byRule.try_emplace({op, lhs, rhs}, slotCount());
  if (isNew)
    derived.push_back({op, lhs, rhs});
  return entry->second;
}

abi::Slot SizeTable::addAtom(const SizeAtom &atom) {
  using enum abi::SizeOp;
  if (atom.kind == SizeAtom::Kind::Dimension)
    return slotOf(atom.range);
  abi::Slot lhs = add(atom.lhs), rhs = add(atom.rhs);
  if (atom.kind == SizeAtom::Kind::Quotient)
    return addRule(Quotient, lhs, rhs);
  return addRule(atom.kind == SizeAtom::Kind::Min ? Min : Max, lhs, rhs);
}

abi::Slot SizeTable::add(const Size &size) {
  using enum abi::SizeOp;
  if (auto known = bySize.find(size); known != bySize.end())
    return known->second;
  auto combine = [&](abi::SizeOp op, abi::Slot &total, abi::Slot next) {
    total = total == abi::noSlot ? next : addRule(op, total, next);
  };
  abi::Slot sum = abi::noSlot;
  for (const Size::Term &term : size.terms()) {
    abi::Slot product = abi::noSlot;
    for (const auto &atom : term.atoms)
      combine(Multiply, product, addAtom(*atom));
    if (term.factor != 1)
      combine(Multiply, product, addRule(Number, term.factor));
    combine(Add, sum, product);
  }
  if (size.isFixed() || size.constant() != 0)
    combine(Add, sum, addRule(Number, size.constant()));
  return bySize[size] = sum;
}

} // namespace ingot
