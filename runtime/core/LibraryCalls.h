// What the bridges to libraries share, for calls whose sizes vary.

#ifndef INGOT_RUNTIME_CORE_LIBRARYCALLS_H
#define INGOT_RUNTIME_CORE_LIBRARYCALLS_H

#include "runtime/base/Support.h"
#include "runtime/include/Abi.h"

#include <numeric>

namespace ingot::runtime {

/// `call` has slots in place of its sizes and strides.
inline abi::LibraryCall withSizes(abi::LibraryCall call, const int64_t *sizes) {
  for (abi::LibraryTensor *tensor : {&call.source, &call.weights, &call.destination}) {
    for (int64_t axis = 0; axis < tensor->rank; ++axis) {
      tensor->sizes[axis] = sizes[tensor->sizes[axis]];
      tensor->strides[axis] = sizes[tensor->strides[axis]];
    }
  }
  return call;
}

inline int64_t countOf(const abi::LibraryTensor &tensor) {
  return std::accumulate(tensor.sizes.begin(), tensor.sizes.begin() + tensor.rank, int64_t{1},
                         std::multiplies());
}

inline bool hasEmptyTensor(const abi::LibraryCall &call) {
  return countOf(call.source) == 0 || countOf(call.weights) == 0 || countOf(call.destination) == 0;
}

inline bool areSame(const abi::LibraryCall &first, const abi::LibraryCall &second) {
  return std::memcmp(&first, &second, sizeof(first)) == 0;
}

/// What a library has prepared for one step of one context, at the sizes of its latest runs.
template <typename Plan>
class RecentPlans {
public:
  RecentPlans() = default;
  RecentPlans(const RecentPlans &) = delete;
  RecentPlans &operator=(const RecentPlans &) = delete;
  ~RecentPlans() { std::ranges::for_each(plans, destroy<Plan>); }

  /// Null if it has none for these sizes.
  const Plan *find(const abi::LibraryCall &call) {
    auto *found = std::ranges::find_if(
        plans, [&](const Plan *plan) { return plan && areSame(plan->described(), call); });
    if (found == plans.end())
      return nullptr;
    std::rotate(plans.begin(), found, found + 1);
    return plans.front();
  }

  /// In place of the one that has gone unused for longest.
  void adopt(Plan *made) {
    destroy(std::exchange(plans.back(), made));
    std::rotate(plans.begin(), plans.end() - 1, plans.end());
  }

private:
  /// The latest comes first.
  std::array<Plan *, 16> plans{};
};

} // namespace ingot::runtime

#endif
