#ifndef INGOT_RUNTIME_CORE_STATE_H
#define INGOT_RUNTIME_CORE_STATE_H

#include "runtime/base/Support.h"
#include "runtime/core/Model.h"

struct ingot_state {
  ingot_state() = default;
  ingot_state(const ingot_state &) = delete;
  ingot_state &operator=(const ingot_state &) = delete;
  ~ingot_state();
  ingot_status initialize(const ingot_model *loaded);

  /// Null unless that output is state.
  void *find(size_t output) const {
    return output < ingot_output_count(model->program) ? places[output].data : nullptr;
  }
  /// One of the two is the output's own memory.
  ingot_status copy(size_t output, void *to, const void *from) const;

  const ingot_model *model = nullptr;

private:
  struct Place {
    char *data = nullptr;
    /// -1 for the host's memory.
    int64_t gpu = -1;
  };

  int64_t bytesOf(size_t output) const;
  ingot_status moveToGpu(size_t output);

  ingot::runtime::Array<char> memory;
  ingot::runtime::Array<Place> places;
};

#endif
