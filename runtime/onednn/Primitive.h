#ifndef INGOT_RUNTIME_ONEDNN_PRIMITIVE_H
#define INGOT_RUNTIME_ONEDNN_PRIMITIVE_H

#include "runtime/base/Support.h"
#include "runtime/onednn/PackedWeights.h"

namespace ingot::runtime {

/// One library call at one set of sizes, ready to run on any number of threads.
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
  /// Finds constant weights in the layout that it needs, or reorders them into `shared`.
  ingot_status useWeights(PackedWeights &shared, dnnl_stream_t stream, void *plain,
                          char *workspace);
  const abi::LibraryCall &described() const { return call; }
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
  bool writesWeights() const { return call.op == abi::LibraryOp::ConvFilter; }

  const DnnlApi *api = nullptr;
  abi::LibraryCall call{};
  dnnl_memory_desc_t source = nullptr, destination = nullptr;
  dnnl_memory_desc_t plainWeights = nullptr, anyWeights = nullptr;
  const_dnnl_memory_desc_t chosenWeights = nullptr;
  /// There is no reorder if the plain layout will do.
  Stage compute, reorder;
  /// Null unless constant weights are reordered already.
  char *packedWeights = nullptr;
  size_t scratchBytes = 0, stagingBytes = 0;
};

} // namespace ingot::runtime

#endif
