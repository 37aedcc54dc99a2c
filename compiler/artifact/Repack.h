// New weights for compiled code.

#ifndef INGOT_COMPILER_ARTIFACT_REPACK_H
#define INGOT_COMPILER_ARTIFACT_REPACK_H

#include "compiler/artifact/Weights.h"

namespace ingot {

/// What became of the source's tensors before they were arguments of the graph.
struct WeightOrigins {
  /// Those whose values are part of the code.
  NamedTensors compiledIn;
  /// The weights' names by those in their file, where they differ.
  std::map<std::string, std::string> renamed;
};

/// Prints the artifact's `recipeFileName`.
std::string printRecipe(const WeightsFile &weights, const WeightOrigins &origins);

/// Gives the weights in a file, and adds the values that are part of its graph to `literals`.
using WeightsReader = function_ref<Expected<NamedTensors>(StringRef path, NamedTensors *literals)>;

/// Replaces the weights of the artifact in `directory` by those in the files `params`, of which
/// the later win.
Error repack(StringRef directory, ArrayRef<std::string> params, WeightsReader readWeights);

} // namespace ingot

#endif
