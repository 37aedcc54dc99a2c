// A file of weights, and whether a model has really taken them.

#ifndef INGOT_COMPILER_ARTIFACT_GIVENWEIGHTS_H
#define INGOT_COMPILER_ARTIFACT_GIVENWEIGHTS_H

#include "compiler/io/ArrayFile.h"

#include <set>

namespace ingot {

/// The names that a model has for weights.
struct WeightNames {
  /// Those that it reads.
  std::set<std::string> used;
  /// Those of them that have a value without the file.
  std::set<std::string> preset;
  /// Whether it has this name for something that it does not read.
  std::function<bool(const std::string &)> isIdle;
};

struct GivenWeights {
  /// Fails if this is an ONNX model whose graph has another digest. An empty digest is not known.
  Error checkGraph(StringRef digest) const;
  /// Fails if the model takes nothing from the file, or reads an array that was skipped. Otherwise
  /// gives a note on what was unused and what kept its value, which is empty if there is neither.
  Expected<std::string> checkUse(const WeightNames &model) const;

  std::string path;
  /// Those that the file had, even if `weights` has been moved elsewhere.
  std::set<std::string> names;
  NamedTensors weights;
  SkippedArrays skipped;
  /// Only an ONNX model has these: the values that are part of its graph, and a hash of the rest.
  NamedTensors literals;
  std::string graphDigest;
};

} // namespace ingot

#endif
