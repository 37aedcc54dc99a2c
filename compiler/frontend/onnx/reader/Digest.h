#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_DIGEST_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_DIGEST_H

#include "compiler/frontend/onnx/reader/Protos.h"

namespace ingot::onnx {

/// Equal for two models that compute alike from the tensors of the same names. It leaves out those
/// tensors' values, the names of nodes and of values between them, declared shapes, and comments.
/// Artifacts keep it, so it must never change.
std::string digestGraph(const ModelProto &model);

} // namespace ingot::onnx

#endif
