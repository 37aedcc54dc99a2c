#include "compiler/host/SizeTrials.h"

#include "compiler/artifact/KernelWork.h"
#include "ops/base/SizeBounds.h"

#include <set>

namespace ingot {
namespace {

/// Finds values that meet the requirements, near those that it is given.
class ValueSearch {
public:
  explicit ValueSearch(func::FuncOp main)
      : dimensions(listDimensions(main)), requirements(getRequirements(main)) {}

  /// Changes one dimension at a time, but none of `pinned`. False if that does not get there.
  bool repair(DimensionValues &values, const DimensionValues &pinned = {}) const {
    for (size_t met; (met = countMet(values)) < requirements.size();)
      if (!improve(values, met, pinned))
        return false;
    return true;
  }

  /// Each is `valueOf(dimension, its number)`, brought into its range.
  DimensionValues make(function_ref<int64_t(const Dimension &, size_t)> valueOf) const {
    DimensionValues values;
    for (auto [number, dimension] : llvm::enumerate(dimensions))
      values[dimension.name] = std::clamp(valueOf(dimension, number), dimension.min, dimension.max);
    return values;
  }

  const SmallVector<Dimension> dimensions;

private:
  bool holds(RequirementAttr requirement, const DimensionValues &values) const {
    return requirement.holds(requirement.getSize().evaluate(values));
  }

  size_t countMet(const DimensionValues &values) const {
    return llvm::find_if_not(requirements, [&](auto each) { return holds(each, values); }) -
           requirements.begin();
  }

  /// Looks at every near value, and then at ever fewer.
  bool improve(DimensionValues &values, size_t met, const DimensionValues &pinned) const {
    constexpr int64_t near = 4096;
    SmallVector<Dimension> involved = requirements[met].getSize().dimensions();
    for (int64_t distance = 1; distance <= maxElements; distance += distance < near ? 1 : distance)
      for (const Dimension &dimension : llvm::reverse(dimensions)) {
        if (pinned.contains(dimension.name) ||
            llvm::none_of(involved, [&](auto &each) { return each.name == dimension.name; }))
          continue;
        int64_t &value = values[dimension.name], start = value;
        for (int64_t tried : {start + distance, start - distance}) {
          value = tried;
          if (dimension.min <= tried && tried <= dimension.max &&
              holds(requirements[met], values) && countMet(values) > met)
            return true;
        }
        value = start;
      }
    return false;
  }

  SmallVector<RequirementAttr> requirements;
};

/// What interpreting `main` takes, in multiply-adds.
Size estimateInterpreting(func::FuncOp main) {
  constexpr int64_t perElement = 16;
  Size total;
  for (Operation &op : main.front()) {
    total += countMultiplyAdds(&op);
    for (Value result : op.getResults())
      total += countOf(result) * perElement;
  }
  return total;
}

} // namespace

DimensionValues readDimensions(func::FuncOp main, const NamedTensors &inputs) {
  DimensionValues values;
  for (BlockArgument argument : main.getArguments())
    if (const auto *given = inputs.find(Port::ofArgument(argument).name().str());
        given != inputs.end())
      for (auto [size, value] :
           llvm::zip(getDeclaredSizes(Port::ofArgument(argument)), given->second.shape()))
        if (const Dimension *dimension = size.asDimension())
          values.try_emplace(dimension->name, value);
  // A cache that is not given is empty.
  for (BlockArgument argument : main.getArguments())
    if (Port port = Port::ofArgument(argument); port.role() == Role::State)
      for (const Dimension &length : getDeclaredSizes(port).product().dimensions())
        values.try_emplace(length.name, 0);
  return values;
}

bool takesInputs(func::FuncOp main, const NamedTensors &inputs) {
  DimensionValues values = readDimensions(main, inputs);
  auto isInRange = [&](const Dimension &dimension) {
    auto found = values.find(dimension.name);
    return found != values.end() && dimension.min <= found->second &&
           found->second <= dimension.max;
  };
  auto fits = [&](BlockArgument argument) {
    Port port = Port::ofArgument(argument);
    const auto *given = inputs.find(port.name().str());
    return port.role() != Role::Input || given == inputs.end() ||
           given->second.shape() == ArrayRef<int64_t>(getDeclaredSizes(port).evaluate(values));
  };
  return llvm::all_of(listDimensions(main), isInRange) && llvm::all_of(main.getArguments(), fits) &&
         !llvm::errorToBool(checkRequirements(main, values));
}

DimensionValues completeDimensions(func::FuncOp main, const DimensionValues &stated) {
  ValueSearch search(main);
  DimensionValues values =
      search.make([](const Dimension &dimension, size_t) { return Size(dimension).typical(); });
  for (const auto &[name, value] : stated)
    values[name] = value;
  search.repair(values, stated);
  return values;
}

SizeTrials listSizeTrials(func::FuncOp main) {
  static constexpr int64_t sizes[] = {0,  1,  2,  3,  5,  7,  8,  9,  15,
                                      16, 17, 31, 32, 33, 63, 64, 65, 129};
  // Some seconds for one trial, and for them all.
  constexpr int64_t mostForOne = 5'000'000'000, mostForAll = 4 * mostForOne;

  ValueSearch search(main);
  if (search.dimensions.empty())
    return {.chosen = {DimensionValues()}};
  Size cost = estimateInterpreting(main);
  using Trial = std::pair<int64_t, DimensionValues>;
  std::set<Trial> trials;
  auto add = [&](function_ref<int64_t(const Dimension &, size_t)> valueOf) {
    DimensionValues values = search.make(valueOf);
    return search.repair(values) ? &*trials.emplace(cost.evaluate(values), values).first : nullptr;
  };
  const Trial *least = add([](auto &dimension, size_t) { return dimension.min; });
  const Trial *greatest = add([](auto &dimension, size_t) { return dimension.max; });
  // The dimensions take different values, so that mixing them up shows. Where a range begins above
  // a size, the size counts from there.
  for (size_t first = 0; first < std::size(sizes); ++first)
    add([&](const Dimension &dimension, size_t number) {
      int64_t size = sizes[(first + 7 * number) % std::size(sizes)];
      return size < dimension.min ? dimension.min + size : size;
    });
  for (const Dimension &large : search.dimensions)
    add([&](const Dimension &each, size_t) { return &each == &large ? each.max : each.min; });

  SizeTrials result;
  int64_t spent = 0;
  for (const Trial &trial : trials) {
    spent = saturatingAdd(spent, trial.first);
    bool isBound = &trial == least || &trial == greatest;
    if (result.chosen.empty() || (trial.first <= mostForOne && (isBound || spent <= mostForAll)))
      result.chosen.push_back(trial.second);
    else if (&trial == greatest)
      result.skipped = trial.second;
  }
  return result;
}

std::string formatDimensions(const DimensionValues &values) {
  auto format = [](const auto &entry) {
    return entry.first + " = " + std::to_string(entry.second);
  };
  return llvm::join(llvm::map_to_vector(values, format), ", ");
}

} // namespace ingot
