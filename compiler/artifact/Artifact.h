// The folder that `ingot compile` writes.

#ifndef INGOT_COMPILER_ARTIFACT_ARTIFACT_H
#define INGOT_COMPILER_ARTIFACT_ARTIFACT_H

#include "compiler/artifact/Program.h"
#include "compiler/codegen/cpu/Lowering.h"

namespace ingot {

/// Each variant's graph after inference and differentiation, which `ingot check` interprets.
constexpr llvm::StringLiteral graphFileName = "graph.mlir";
/// How the weights file follows from the source's weights, which `ingot repack` interprets.
constexpr llvm::StringLiteral recipeFileName = "prepare.mlir";

inline std::string sharedLibraryName(StringRef name) { return ("lib" + name + ".so").str(); }
inline std::string staticLibraryName(StringRef name) { return ("lib" + name + ".a").str(); }

struct Artifact {
  /// One for each CPU.
  std::vector<Program> programs;
  /// The last has the place for embedded weights.
  std::vector<cpu::Code> objects;
  WeightsFile weights;
  std::string graph, recipe;
  /// The files that `--link` names.
  std::vector<std::string> linked;
};

/// Fails unless `name` can be a file stem and a prefix of C symbols.
Error checkArtifactName(StringRef name);

/// Into an empty folder that nothing else looks at.
Error writeArtifact(StringRef directory, Artifact artifact);
/// Replaces an earlier artifact in `directory` all at once, and touches no other file there. Tells
/// `note` if that was another model.
Error installArtifact(StringRef directory, Artifact artifact, function_ref<void(StringRef)> note);

} // namespace ingot

#endif
