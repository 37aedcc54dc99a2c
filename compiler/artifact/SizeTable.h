// The integer rules from which a run works out all the sizes that it needs.

#ifndef INGOT_COMPILER_ARTIFACT_SIZETABLE_H
#define INGOT_COMPILER_ARTIFACT_SIZETABLE_H

#include "ops/base/Size.h"
#include "runtime/include/Abi.h"

namespace ingot {

class SizeTable {
public:
  /// The `measured` dimensions take the slots after the others, as rules that a step overwrites.
  explicit SizeTable(ArrayRef<Dimension> dimensions = {}, ArrayRef<Dimension> measured = {});

  /// Adds the rules that `size` needs and the table lacks.
  abi::Slot add(const Size &size);
  /// For a size that has been added.
  abi::Slot slotOf(const Size &size) const { return bySize.at(size); }
  abi::Slot slotOf(const Dimension &dimension) const;

  ArrayRef<Dimension> dimensions() const { return chosen; }
  ArrayRef<Dimension> measuredDimensions() const { return measured; }
  bool isMeasured(const Size &size) const;
  /// For each measured dimension, the slots that follow from it and from none after it.
  std::vector<std::vector<abi::Slot>> listDependentSlots() const;
  ArrayRef<abi::SizeRule> rules() const { return derived; }
  int64_t slotCount() const { return std::ssize(chosen) + std::ssize(derived); }

private:
  abi::Slot addAtom(const SizeAtom &atom);
  abi::Slot addRule(abi::SizeOp op, int64_t lhs, int64_t rhs = 0);

  struct ByForm {
    bool operator()(const Size &lhs, const Size &rhs) const { return lhs.compareForm(rhs) < 0; }
  };

  SmallVector<Dimension> chosen, measured;
  llvm::StringMap<abi::Slot> byName;
  std::vector<abi::SizeRule> derived;
  std::map<Size, abi::Slot, ByForm> bySize;
  std::map<std::tuple<abi::SizeOp, int64_t, int64_t>, abi::Slot> byRule;
};

} // namespace ingot

#endif
