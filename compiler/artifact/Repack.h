// New weights for compiled code.

#ifndef INGOT_COMPILER_ARTIFACT_REPACK_H
#define INGOT_COMPILER_ARTIFACT_REPACK_H

#include "compiler/artifact/GivenWeights.h"
#include "compiler/artifact/Weights.h"

namespace ingot {

/// What became of the source's tensors before they were arguments of the graph.
struct WeightOrigins {
  /// Those whose values are part of the code.
  NamedTensors compiledIn;
  /// The weights' names by those in their file, where they differ.
  std::map<std::string, std::string> renamed;
  /// As `GivenWeights::graphDigest`.
  std::string graphDigest;
  /// Whether the graph has scales that suit these weights alone.
  bool areCalibrated = false;
};

/// Prints the artifact's `recipeFileName`.
std::string printRecipe(const WeightsFile &weights, const WeightOrigins &origins);

/// Replaces the weights of the artifact in `directory` by those in the files `params`, of which
/// the later win.
Error repack(StringRef directory, ArrayRef<GivenWeights> params,
             function_ref<void(StringRef)> note);

} // namespace ingot

#endif
