#include "compiler/host/LoadedState.h"

namespace ingot {

Error LoadedState::write(size_t output, const Tensor &value) {
  ingot_shape shape{std::ssize(value.shape()), {}};
  llvm::copy(value.shape(), shape.sizes);
  return api.check(api.ingot_state_write_shaped(handle, output, value.data(), &shape));
}

Error LoadedState::writeStart() {
  if (Error error = api.check(api.ingot_state_reset(handle)))
    return error;
  for (const auto &[output, value] : start)
    if (Error error = write(output, value))
      return error;
  startLength = api.ingot_state_length(handle);
  return Error::success();
}

Error LoadedState::startFrom(std::map<size_t, Tensor> values) {
  start = std::move(values);
  return writeStart();
}

/// Shortening costs nothing, which matters to a benchmark.
Error LoadedState::rewind() {
  return api.ingot_state_truncate(handle, startLength) == INGOT_OK ? Error::success()
                                                                   : writeStart();
}

void LoadedState::poison(uint8_t byte) {
  for (auto [output, info] : llvm::enumerate(api.outputs)) {
    if (!(info->flags & INGOT_TENSOR_CACHE))
      continue;
    Tensor room(static_cast<DType>(info->dtype), ArrayRef(info->shape, info->rank));
    std::memset(room.data(), byte, room.byteSize());
    llvm::cantFail(write(output, room));
  }
  llvm::cantFail(writeStart());
}

} // namespace ingot
