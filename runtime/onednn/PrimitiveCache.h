#ifndef INGOT_RUNTIME_ONEDNN_PRIMITIVECACHE_H
#define INGOT_RUNTIME_ONEDNN_PRIMITIVECACHE_H

#include "runtime/onednn/Primitive.h"

namespace ingot::runtime {

/// One context's primitives for one step, at the sizes of its latest runs.
class PrimitiveCache {
public:
  PrimitiveCache() = default;
  PrimitiveCache(const PrimitiveCache &) = delete;
  PrimitiveCache &operator=(const PrimitiveCache &) = delete;
  ~PrimitiveCache() { std::ranges::for_each(primitives, destroy<Primitive>); }

  /// Null if it has none for these sizes.
  const Primitive *find(const abi::LibraryCall &call) {
    auto *found = std::ranges::find_if(primitives, [&](const Primitive *primitive) {
      return primitive && std::memcmp(&primitive->described(), &call, sizeof(call)) == 0;
    });
    if (found == primitives.end())
      return nullptr;
    std::rotate(primitives.begin(), found, found + 1);
    return primitives.front();
  }

  /// In place of the one that has gone unused for longest.
  void adopt(Primitive *made) {
    destroy(std::exchange(primitives.back(), made));
    std::rotate(primitives.begin(), primitives.end() - 1, primitives.end());
  }

private:
  /// The latest comes first.
  std::array<Primitive *, 16> primitives{};
};

} // namespace ingot::runtime

#endif
