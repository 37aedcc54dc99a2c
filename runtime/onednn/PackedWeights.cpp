#include "runtime/onednn/PackedWeights.h"

namespace ingot::runtime {

ingot_status Packing::initialize(const DnnlApi *library, const_dnnl_memory_desc_t wanted) {
  api = library;
  if (!bytes.allocate(api->dnnl_memory_desc_get_size(wanted)))
    return outOfMemory();
  return check(api->dnnl_memory_desc_clone(&layout, wanted), "copy a layout");
}

Packing::~Packing() {
  if (layout)
    api->dnnl_memory_desc_destroy(layout);
}

PackedWeights::~PackedWeights() {
  for (Packing *packing = first; packing;)
    destroy(std::exchange(packing, packing->next));
}

char *PackedWeights::find(const_dnnl_memory_desc_t layout) const {
  for (Packing *packing = first; packing; packing = packing->next)
    if (packing->api->dnnl_memory_desc_equal(packing->layout, layout))
      return packing->bytes.begin();
  return nullptr;
}

char *PackedWeights::adopt(Packing *made) {
  made->next = first;
  do {
    if (char *known = find(made->layout)) {
      destroy(made);
      return known;
    }
  } while (!first.compare_exchange_weak(made->next, made));
  return made->bytes.begin();
}

} // namespace ingot::runtime
