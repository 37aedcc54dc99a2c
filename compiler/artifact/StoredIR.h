// The IR that artifacts hold, in `graph.mlir` and `prepare.mlir`. A file begins with its version:
//
//   // ingot-ir 2
//
// Files of version 1 have no such line. A change to how an op or an attribute is written, or to
// what it means, adds a migration to StoredIR.cpp, and that raises the version.

#ifndef INGOT_COMPILER_ARTIFACT_STOREDIR_H
#define INGOT_COMPILER_ARTIFACT_STOREDIR_H

#include "ops/dialect/Dialect.h"

#include "mlir/IR/OwningOpRef.h"

namespace ingot {

/// Between the variants' modules, as `ingot-opt --split-input-file` expects.
constexpr llvm::StringLiteral moduleSeparator = "\n// -----\n";

/// With the locations, which name the source's nodes.
void printWithLocations(llvm::raw_ostream &out, Operation *op);
std::string printStoredIR(ArrayRef<Operation *> parts);

using StoredModules = std::vector<mlir::OwningOpRef<ModuleOp>>;
/// Reads a file of this version or of any earlier one. There is at least one module.
Expected<StoredModules> readStoredIR(StringRef path, MLIRContext &context);

} // namespace ingot

#endif
