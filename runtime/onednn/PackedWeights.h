#ifndef INGOT_RUNTIME_ONEDNN_PACKEDWEIGHTS_H
#define INGOT_RUNTIME_ONEDNN_PACKEDWEIGHTS_H

#include "runtime/onednn/Api.h"

#include <atomic>

namespace ingot::runtime {

/// Room for weights in one of oneDNN's layouts.
struct Packing {
  Packing() = default;
  Packing(const Packing &) = delete;
  Packing &operator=(const Packing &) = delete;
  ~Packing();
  ingot_status initialize(const DnnlApi *library, const_dnnl_memory_desc_t wanted);

  const DnnlApi *api = nullptr;
  dnnl_memory_desc_t layout = nullptr;
  Array<char> bytes;
  Packing *next = nullptr;
};

/// The constant weights of one step, in each of the few layouts that oneDNN has asked for. All
/// contexts share them. They take no lock, which a `fork` might leave taken.
class PackedWeights {
public:
  PackedWeights() = default;
  PackedWeights(const PackedWeights &) = delete;
  PackedWeights &operator=(const PackedWeights &) = delete;
  ~PackedWeights();

  /// Null if there is no such layout yet.
  char *find(const_dnnl_memory_desc_t layout) const;
  /// Keeps `made`, or frees it if another thread was quicker. Returns the bytes to use.
  char *adopt(Packing *made);

private:
  std::atomic<Packing *> first = nullptr;
};

} // namespace ingot::runtime

#endif
