#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_ORDER_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_ORDER_H

#include "compiler/frontend/onnx/reader/Protos.h"

namespace ingot::onnx {

/// Its own, or else that of its first output.
std::string nameOf(const NodeProto &node);

/// The nodes that `outputs` depend on, each after those it reads and otherwise in the file's order.
Expected<SmallVector<const NodeProto *>> orderLiveNodes(const Repeated<NodeProto> &nodes,
                                                        ArrayRef<StringRef> outputs);

} // namespace ingot::onnx

#endif
