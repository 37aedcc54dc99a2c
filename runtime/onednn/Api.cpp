#include "runtime/onednn/Api.h"

#include <climits>
#include <cstdio>

namespace ingot::runtime {

ingot_status check(dnnl_status_t status, const char *action) {
  if (status == dnnl_success)
    return INGOT_OK;
  return fail(status == dnnl_out_of_memory ? INGOT_ERROR_RESOURCE : INGOT_ERROR_LIBRARY,
              "oneDNN cannot %s (status %d)", action, static_cast<int>(status));
}

ingot_status DnnlApi::load(const char *directory) {
  char path[2 * PATH_MAX];
  std::snprintf(path, sizeof(path), "%s/%s", directory, abi::oneDnnFile);
  // Never closed: it leaves destructors of thread-local objects on the threads that called it.
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(INGOT_ERROR_LIBRARY, "cannot load oneDNN: %s", dlerror());
  INGOT_DNNL_FUNCTIONS(INGOT_RESOLVE_FUNCTION)

  dnnl_status_t status = dnnl_engine_create(&engine, dnnl_cpu, 0);
  if (status == dnnl_success)
    status = dnnl_primitive_attr_create(&attributes);
  // With scratch space from the caller, one primitive can run on many threads at once.
  if (status == dnnl_success)
    status = dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user);
  // An environment variable could otherwise lower the precision.
  if (status == dnnl_success)
    status = dnnl_primitive_attr_set_fpmath_mode(attributes, dnnl_fpmath_mode_strict);
  return check(status, "start");
}

DnnlApi::~DnnlApi() {
  if (attributes)
    dnnl_primitive_attr_destroy(attributes);
  if (engine)
    dnnl_engine_destroy(engine);
}

} // namespace ingot::runtime
