#ifndef INGOT_COMPILER_TRAIN_DATASET_H
#define INGOT_COMPILER_TRAIN_DATASET_H

#include "ops/base/Size.h"
#include "ops/base/Tensor.h"

#include <set>

namespace ingot {

/// Arrays in memory with one number of samples, which lie along `axis`, or along the last axis of
/// an array with fewer.
class Dataset {
public:
  /// Each of `sources` is a file of named arrays, or `NAME=FILE.npy`. Of a file, only the arrays
  /// with `wanted` names count.
  static Expected<Dataset> read(ArrayRef<std::string> sources, unsigned axis,
                                const std::set<std::string> &wanted);

  int64_t size() const { return samples; }
  bool contains(const std::string &name) const { return arrays.contains(name); }
  /// The arrays that no input has the name of.
  ArrayRef<std::string> unread() const { return unreadNames; }
  void rename(const std::string &from, const std::string &to);
  std::map<std::string, Sizes> shapesFor(const Size &batch) const;
  uint64_t hash() const;

  /// Fails if there is no such array, or if it has values that `dtype` cannot hold.
  Error convert(const std::string &name, DType dtype);
  /// Writes a batch of one array.
  void gather(const std::string &name, ArrayRef<int64_t> chosen, char *batch) const;

private:
  Error add(StringRef source, const std::set<std::string> &wanted);
  size_t axisOf(const Tensor &array) const {
    return std::min<size_t>(axis, array.shape().size() - 1);
  }

  NamedTensors arrays;
  std::vector<std::string> unreadNames;
  /// The sources, for errors.
  std::string description;
  unsigned axis = 0;
  int64_t samples = 0;
};

uint64_t hashArrays(const NamedTensors &arrays);

} // namespace ingot

#endif
