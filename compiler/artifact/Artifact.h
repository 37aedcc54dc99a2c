// The folder that `ingot compile` writes.

#ifndef INGOT_COMPILER_ARTIFACT_ARTIFACT_H
#define INGOT_COMPILER_ARTIFACT_ARTIFACT_H

#include "ops/Support.h"

namespace ingot {

struct Program;
class WeightsFile;

/// Each variant's graph after inference and differentiation, which `ingot check` interprets.
constexpr llvm::StringLiteral graphFileName = "graph.mlir";

inline std::string sharedLibraryName(StringRef name) { return ("lib" + name + ".so").str(); }

/// Fails unless `name` can be a file stem and a prefix of C symbols.
Error checkArtifactName(StringRef name);

/// Replaces an earlier artifact in `directory` only once every new file is complete, and touches
/// no other file there.
Error writeArtifact(StringRef directory, const Program &program, StringRef object,
                    const WeightsFile &weights, StringRef graph);

} // namespace ingot

#endif
