#include "compiler/driver/Narrowing.h"

#include "ops/dialect/ControlFlow.h"
#include "ops/dialect/SignatureEditor.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

namespace ingot {
namespace {

/// What each dimension equals in every run that meets the requirements, by name.
using Replacements = std::map<std::string, Size>;

/// Solves equations between several dimensions, such as `total == past + new`, for their last.
Replacements solveEquations(ArrayRef<RequirementAttr> requirements, ArrayRef<Dimension> order) {
  Replacements solved;
  llvm::StringSet<> taken;
  for (RequirementAttr requirement : requirements) {
    SmallVector<Dimension> involved = requirement.getSize().dimensions();
    if (!requirement.getIsEquality() || involved.size() < 2 ||
        llvm::any_of(involved, [&](const Dimension &each) { return solved.contains(each.name); }))
      continue;
    llvm::sort(involved, [&](const Dimension &a, const Dimension &b) {
      auto place = [&](const Dimension &x) {
        return std::ranges::find(order, x.name, &Dimension::name);
      };
      return place(a) > place(b);
    });
    for (const Dimension &dimension : involved) {
      auto [factor, rest] = requirement.getSize().divideTerms(Size(dimension));
      Size value = -factor * rest;
      if (factor * factor != 1 || value.min() < 0 || taken.contains(dimension.name) ||
          value.dimensions().size() == involved.size())
        continue;
      solved[dimension.name] = value;
      for (const Dimension &other : involved)
        taken.insert(other.name);
      break;
    }
  }
  return solved;
}

/// Tries the values of a dimension on requirements that have no other.
FailureOr<Size> narrowRange(const Dimension &dimension, ArrayRef<RequirementAttr> requirements) {
  // Beyond this many from each end, values are left for the run to refuse.
  constexpr int64_t mostTries = 1 << 13;
  RequirementAttr strictest;
  auto isAllowed = [&](int64_t value) {
    const auto *unmet = llvm::find_if_not(requirements, [&](RequirementAttr each) {
      return each.holds(each.getSize().evaluate([&](const Dimension &) { return value; }));
    });
    if (unmet != requirements.end() && (!strictest || !strictest.getIsEquality()))
      strictest = *unmet;
    return unmet == requirements.end();
  };
  Dimension range = dimension;
  while (range.min <= range.max && range.min - dimension.min < mostTries && !isAllowed(range.min))
    ++range.min;
  while (range.min < range.max && dimension.max - range.max < mostTries && !isAllowed(range.max))
    --range.max;

  if (range.min > range.max || (range.min == range.max && strictest.getIsEquality()))
    return mlir::emitError(mlir::UnknownLoc::get(strictest.getContext()))
           << strictest.getMessage().getValue() << ", so '" << dimension.name
           << "' cannot take the range " << dimension.min << ".." << dimension.max
           << (range.min == range.max ? "; only " + std::to_string(range.min) + " would work" : "");

  int64_t step = range.max - range.min > mostTries;
  for (int64_t value = range.min + 1; value <= range.max && step != 1; ++value)
    step = isAllowed(value) ? std::gcd(step, value - range.min) : step;
  step = std::max<int64_t>(step, 1);
  return Size(range) / step * step + range.min % step;
}

} // namespace

bool Narrowing::hasRanges(const ImportOptions &options) {
  return !llvm::all_of(llvm::make_second_range(options.shapes), std::mem_fn(&Sizes::isFixed)) ||
         !llvm::all_of(llvm::make_second_range(options.dimensions), std::mem_fn(&Size::isFixed));
}

void Narrowing::adoptRanges(func::FuncOp main, ImportOptions &options) {
  std::map<std::string, Dimension> own;
  for (Type type : llvm::make_filter_range(main.getArgumentTypes(), hasVaryingSize))
    for (const Size &size : sizesOf(type))
      for (const Dimension &dimension : size.dimensions())
        own[dimension.name] = dimension;
  for (const Sizes &shape : llvm::make_second_range(options.shapes))
    for (const Size &size : shape)
      for (const Dimension &dimension : size.dimensions())
        own.erase(dimension.name);
  for (const auto &[name, dimension] : own)
    options.dimensions.try_emplace(name, dimension);
}

FailureOr<bool> Narrowing::learn(func::FuncOp main, ImportOptions &options) {
  for (BlockArgument argument : main.getArguments())
    declared.try_emplace(Port::ofArgument(argument).name().str(), sizesOf(argument));
  SmallVector<RequirementAttr> found = getRequirements(main);
  requirements.append(found);

  Replacements replacements = solveEquations(found, listDimensions(main));
  if (replacements.empty()) {
    std::map<std::string, SmallVector<RequirementAttr>> byDimension;
    for (RequirementAttr requirement : found)
      if (SmallVector<Dimension> own = requirement.getSize().dimensions(); own.size() == 1)
        byDimension[own[0].name].push_back(requirement);
    for (const auto &[name, own] : byDimension) {
      Dimension dimension = own[0].getSize().dimensions()[0];
      FailureOr<Size> narrowed = narrowRange(dimension, own);
      if (failed(narrowed))
        return failure();
      replacements[name] = *narrowed;
    }
  }

  bool hasChanged = false;
  auto replace = [&](Size &size) {
    Size old = std::exchange(size, size.substitute([&](const Dimension &dimension) {
      auto entry = replacements.find(dimension.name);
      return entry == replacements.end() ? Size(dimension) : entry->second;
    }));
    hasChanged |= size != old;
  };
  llvm::for_each(llvm::make_second_range(options.dimensions), replace);
  for (Sizes &shape : llvm::make_second_range(options.shapes))
    llvm::for_each(shape, replace);
  return hasChanged;
}

static LogicalResult checkDimensionsAreGiven(func::FuncOp main) {
  SmallVector<Dimension> given = listDimensions(main);
  given.append(listMeasuredDimensions(main.front()));
  SmallVector<std::string> used = listDimensionsUsedBy(main);
  const std::string *missing = llvm::find_if(used, [&](const std::string &name) {
    return std::ranges::find(given, name, &Dimension::name) == given.end();
  });
  if (missing == used.end())
    return success();
  return mlir::emitError(main.getLoc())
         << "the dimension '" << *missing
         << "' is a range, so it must be the size of an axis of some "
            "input, from which a run can tell its value";
}

LogicalResult Narrowing::record(func::FuncOp main) const {
  SmallVector<RequirementAttr> last = getRequirements(main);
  attr::requirements.remove(main);
  for (RequirementAttr requirement :
       llvm::concat<const RequirementAttr>(requirements, std::as_const(last)))
    addRequirement(main, requirement);
  {
    SignatureEditor signature(main);
    for (BlockArgument argument : main.getArguments())
      if (auto first = declared.find(Port::ofArgument(argument).name().str());
          first != declared.end() && first->second != sizesOf(argument))
        signature.set(argument, attr::declared, SizesAttr::get(main.getContext(), first->second));
  }
  return checkDimensionsAreGiven(main);
}

} // namespace ingot
