// What the ONNX library knows of the standard operators.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_SCHEMAS_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_SCHEMAS_H

#include "compiler/frontend/onnx/reader/Protos.h"

#include "llvm/ADT/StringMap.h"

namespace ingot::onnx {

constexpr int64_t firstOpset = 7, lastOpset = 29;

/// The version of each domain. The standard one's name is empty.
using Opsets = llvm::StringMap<int64_t>;

inline StringRef domainOf(StringRef name) { return name == "ai.onnx" ? "" : name; }
/// Of several imports of one domain, the highest binds.
void addOpsets(const Repeated<::onnx::OperatorSetIdProto> &imports, Opsets &opsets);

/// Checks the numbers of inputs and outputs, and the attributes' names and kinds.
Error verifyNode(const NodeProto &node, const Opsets &opsets);

/// By domain and name.
std::vector<std::pair<std::string, std::string>> listStandardOperators();
/// Whether the standard defines this operator by others.
bool hasStandardBody(StringRef domain, StringRef name);
/// That definition, for inputs of these types, which are null where left out.
Expected<FunctionProto> getStandardBody(const NodeProto &node, const Opsets &opsets,
                                        ArrayRef<Type> inputs);

/// The nodes of `function`, with the attributes of `call` in place of references to them.
Repeated<NodeProto> instantiate(const FunctionProto &function, const NodeProto &call);

} // namespace ingot::onnx

#endif
