// Random numbers that are the same with every C++ library, as its distributions are not.

#ifndef INGOT_COMPILER_TRAIN_RANDOM_H
#define INGOT_COMPILER_TRAIN_RANDOM_H

#include "ops/base/Support.h"

#include "llvm/Support/xxhash.h"

#include <random>

namespace ingot {

/// A seed of its own for each `purpose`, so that no draw depends on how many came before.
inline uint64_t deriveSeed(uint64_t seed, const Twine &purpose) {
  return llvm::xxh3_64bits((Twine(seed) + " " + purpose).str());
}

/// In [-1, 1).
inline double drawUniform(std::mt19937_64 &generator) {
  return std::ldexp(static_cast<double>(generator() >> 11), -52) - 1;
}

inline void shuffle(llvm::MutableArrayRef<int64_t> items, uint64_t seed) {
  std::mt19937_64 generator(seed);
  for (size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[generator() % left]);
}

} // namespace ingot

#endif
