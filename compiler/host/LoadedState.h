// The `ingot_state` of a loaded artifact, which one with caches cannot run without.

#ifndef INGOT_COMPILER_HOST_LOADEDSTATE_H
#define INGOT_COMPILER_HOST_LOADEDSTATE_H

#include "compiler/host/LoadedLibrary.h"

namespace ingot {

class LoadedState {
public:
  explicit LoadedState(const LoadedLibrary &api) : api(api) {}
  LoadedState(const LoadedState &) = delete;
  LoadedState &operator=(const LoadedState &) = delete;
  ~LoadedState() { api.ingot_state_destroy(handle); }
  Error create() { return api.check(api.ingot_state_create(api.model, &handle)); }

  /// Every run is to start from these values, by the number of their outputs. Others start afresh.
  Error startFrom(std::map<size_t, Tensor> values);
  /// Takes back the latest run.
  Error rewind();
  /// Fills the caches' unused room with `byte`.
  void poison(uint8_t byte);

  ingot_state *handle = nullptr;

private:
  Error write(size_t output, const Tensor &value);
  Error writeStart();

  const LoadedLibrary &api;
  std::map<size_t, Tensor> start;
  int64_t startLength = 0;
};

} // namespace ingot

#endif
