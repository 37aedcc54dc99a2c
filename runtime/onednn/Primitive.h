#ifndef INGOT_RUNTIME_ONEDNN_PRIMITIVE_H
#define INGOT_RUNTIME_ONEDNN_PRIMITIVE_H

#include "runtime/base/Support.h"
#include "runtime/onednn/Api.h"

namespace ingot::runtime {

/// One library call, ready to run. Shared by all contexts of a model.
///
/// oneDNN's layout for weights depends on the CPU and the thread count, and given any other it
/// silently falls back to reference code. So weights are stored plain and reordered: constant
/// ones once, and others through the workspace on each call.
class Primitive {
public:
  Primitive() = default;
  Primitive(const Primitive &) = delete;
  Primitive &operator=(const Primitive &) = delete;
  ~Primitive();

  ingot_status initialize(const DnnlApi &library, const abi::LibraryCall &described,
                          bool hasConstantWeights);
  /// Reorders constant weights, once.
  ingot_status packWeights(dnnl_stream_t stream, void *weights, char *workspace);
  size_t workspaceBytes() const { return scratchBytes + stagingBytes; }
  ingot_status run(dnnl_stream_t stream, void *const *operands, char *workspace) const;

private:
  struct Stage {
    dnnl_primitive_desc_t description = nullptr;
    dnnl_primitive_t primitive = nullptr;
  };
  struct Argument {
    int id;
    const_dnnl_memory_desc_t layout;
    void *data;
  };

  dnnl_status_t describe();
  dnnl_status_t describeConvolution();
  dnnl_status_t build(Stage &stage);
  dnnl_status_t execute(const Stage &stage, dnnl_stream_t stream, char *workspace,
                        std::initializer_list<Argument> arguments) const;
  dnnl_status_t reorderWeights(dnnl_stream_t stream, void *plain, void *packed,
                               char *workspace) const;
  bool writesWeights() const { return call->op == abi::LibraryOp::ConvFilter; }

  const DnnlApi *api = nullptr;
  const abi::LibraryCall *call = nullptr;
  dnnl_memory_desc_t source = nullptr, destination = nullptr;
  dnnl_memory_desc_t plainWeights = nullptr, anyWeights = nullptr;
  const_dnnl_memory_desc_t chosenWeights = nullptr;
  /// There is no reorder if the plain layout will do.
  Stage compute, reorder;
  Array<char> packedWeights;
  size_t scratchBytes = 0, stagingBytes = 0;
};

} // namespace ingot::runtime

#endif
