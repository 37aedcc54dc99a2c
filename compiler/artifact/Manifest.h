// `manifest.json`: what an artifact holds, for people, tools and bindings.

#ifndef INGOT_COMPILER_ARTIFACT_MANIFEST_H
#define INGOT_COMPILER_ARTIFACT_MANIFEST_H

#include "compiler/io/Json.h"

namespace ingot {

struct Program;

constexpr llvm::StringLiteral manifestFileName = "manifest.json";

Json makeManifest(ArrayRef<Program> programs);
/// Fails unless `directory` holds an artifact whose manifest has all that tools read.
Expected<Json> readManifest(StringRef directory);
/// The manifest itself describes the first CPU, and a CPU's manifest its first variant.
std::vector<Json> listCpus(const Json &manifest);
std::vector<Json> listVariants(const Json &manifest);
bool hasRanges(const Json &variant);

} // namespace ingot

#endif
