#include "compiler/codegen/body/LoopNest.h"

namespace ingot {
namespace {

/// The factor of `variable` in `index` itself, whatever its quotients hold.
Size factorOf(const Index &index, unsigned variable) {
  for (const Index::Term &term : index.terms())
    if (term.atom->isVariable() && term.atom->id == variable)
      return term.factor;
  return 0;
}

/// An inner extent to split off the loop so that a division in `index` goes away; 0 if none.
Size findSplit(const Index &index, unsigned variable, const Size &extent) {
  for (const Index::Term &term : index.terms()) {
    for (const Index &operand : term.atom->operands) {
      Size factor = factorOf(operand, variable);
      auto [inner, rest] = term.atom->divisor.divideTerms(factor.max() <= 0 ? -factor : factor);
      if (rest != 0 || inner.min() < 0 || inner == 1 || inner == extent ||
          !extent.isMultipleOf(inner))
        inner = findSplit(operand, variable, extent);
      if (inner != 0)
        return inner;
    }
  }
  return 0;
}

bool splitOneLoop(Sizes &extents, const BodyProfile &body) {
  for (size_t loop = 0; loop < extents.size(); ++loop) {
    for (const Access &access : body.accesses) {
      if (Size inner = findSplit(access.index, body.firstVariable + loop, extents[loop]);
          inner != 0) {
        extents[loop] /= inner;
        extents.insert(extents.begin() + loop + 1, inner);
        return true;
      }
    }
  }
  return false;
}

/// Whether `index` depends on two neighbouring loops only through their joint position.
bool walksAsOne(const Index &index, unsigned outer, const Size &innerExtent) {
  return factorOf(index, outer) == factorOf(index, outer + 1) * innerExtent &&
         llvm::all_of(index.terms(), [&](const Index::Term &term) {
           return llvm::all_of(term.atom->operands, [&](const Index &operand) {
             return walksAsOne(operand, outer, innerExtent);
           });
         });
}

/// The vector operations that each of `extent` neighbouring elements takes.
double vectorsPerElement(const Size &extent, int64_t lanes) {
  int64_t usual = std::max<int64_t>(extent.typical(), 1);
  return static_cast<double>(ceilDiv(usual, lanes)) / static_cast<double>(usual);
}

double vectorCost(const BodyProfile &body, unsigned variable, const Size &extent, int64_t lanes) {
  constexpr double gatheredElement = 1.5;
  double share = vectorsPerElement(extent, lanes), cost = body.operations * share;
  for (const Access &access : body.accesses) {
    int64_t stride = access.index.strideOf(variable).value_or(-1);
    bool isGather = access.isAddress && stride != 0 && stride != 1;
    cost += access.count * (isGather ? gatheredElement : share);
  }
  return cost;
}

double scalarCost(const BodyProfile &body, int64_t lanes) {
  constexpr double acrossLanes = 8;
  double cost = 0;
  int64_t longestRun = 1;
  for (const Access &access : body.accesses) {
    cost += access.count * vectorsPerElement(access.run, lanes);
    longestRun = std::max(longestRun, access.run);
  }
  return cost + body.operations * vectorsPerElement(longestRun, lanes) +
         (longestRun > 1 ? acrossLanes : 0);
}

} // namespace

LoopNest planLoops(const Sizes &shape, int64_t lanes,
                   function_ref<BodyProfile(const Sizes &)> profile) {
  Sizes extents = shape;
  llvm::erase(extents, 1);
  BodyProfile body = profile(extents);
  while (splitOneLoop(extents, body))
    body = profile(extents);

  LoopNest nest{.cost = scalarCost(body, lanes)};
  for (size_t loop = 0; loop < extents.size();) {
    unsigned previous = body.firstVariable + loop - 1;
    Size extent = extents[loop++];
    auto joinsNext = [&](const Access &access) {
      return walksAsOne(access.index, body.firstVariable + loop - 1, extents[loop]);
    };
    while (loop < extents.size() && llvm::all_of(body.accesses, joinsNext))
      extent *= extents[loop++];
    // Joined loops move as their innermost does. Near a tie the inner loop wins, since an outer one
    // scatters its stores.
    double margin = nest.vectorLoop ? 1.05 : 1;
    if (double cost = vectorCost(body, body.firstVariable + loop - 1, extent, lanes);
        cost <= nest.cost * margin) {
      nest.cost = cost;
      nest.vectorLoop = nest.extents.size();
      nest.sinksPreviousLoop =
          !nest.extents.empty() && nest.extents.back().typical() < extent.typical() &&
          llvm::any_of(
              body.accesses,
              [&](const Access &access) {
                return access.isAddress && access.index.strideOf(previous) == 1 &&
                       access.index.strideOf(body.firstVariable + loop - 1) > 1;
              });
    }
    nest.extents.push_back(extent);
  }
  return nest;
}

} // namespace ingot
