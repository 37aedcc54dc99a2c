// Operators that the user defines. docs/custom-operators.md describes their files.

#ifndef INGOT_COMPILER_FRONTEND_JSON_DEFINITION_H
#define INGOT_COMPILER_FRONTEND_JSON_DEFINITION_H

#include "compiler/frontend/common/GraphBuilder.h"
#include "compiler/io/Json.h"
#include "ops/dialect/Frontend.h"

namespace ingot::json {

constexpr llvm::StringLiteral definedFrontendName = "defined";

/// Checks what can be told of a definition without a node.
Error checkDefinition(StringRef text);
/// The text that defines the operator `name`, or else what follows one of its dots. Null if none.
const std::string *findDefinition(const ImportOptions &options, StringRef name);

/// Builds a node of the operator `name`, whose `attributes` are an object. Nothing if `b` fails.
SmallVector<Expr> expandDefinition(ExprBuilder &b, StringRef name, StringRef text,
                                   ValueRange inputs, const Json &attributes, RandomSource &random);

/// The same for a frontend whose types are not known yet. `ingot-infer` then expands the node.
ValueRange addDefinedNode(GraphBuilder &builder, StringRef node, StringRef name, StringRef text,
                          ValueRange inputs, const Json &attributes,
                          const std::optional<std::string> &group);
size_t countDefinedOutputs(StringRef text);
const Frontend &getDefinedFrontend();

} // namespace ingot::json

#endif
