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
  /// Only for a cache. The lengths end the memory, since another runtime may know this struct.
  int64_t &lengthOf(size_t output) const {
    return *(reinterpret_cast<int64_t *>(memory.end()) - 1 - output);
  }

  /// What an output that is state holds: `runs` of `bytes`, each `pitch` after the last.
  struct Contents {
    int64_t allBytes() const { return runs * bytes; }

    int64_t runs, bytes, pitch;
    /// -1 and 0 unless it is a cache.
    int64_t axis = -1, length = 0;
  };
  /// A cache's, at `length` or by default as it is now.
  Contents contentsOf(size_t output, int64_t length = -1) const;
  /// Each of these two takes dense data.
  ingot_status read(size_t output, void *data) const;
  ingot_status write(size_t output, const void *data, const Contents &contents);
  ingot_status reset();
  ingot_status copyFrom(const ingot_state &other);

  const ingot_model *model = nullptr;

private:
  struct Place {
    char *data = nullptr;
    /// -1 for the host's memory.
    int64_t gpu = -1;
  };

  int64_t bytesOf(size_t output) const;
  int64_t roomOf(size_t output) const;
  ingot_status moveToGpu(size_t output);
  ingot_status copy(size_t output, char *to, int64_t toPitch, const char *from, int64_t fromPitch,
                    const Contents &contents) const;

  ingot::runtime::Array<char> memory;
  ingot::runtime::Array<Place> places;
};

namespace ingot::runtime {
inline ingot_status refuseNullState() { return fail(INGOT_ERROR_ARGUMENT, "the state is null"); }
} // namespace ingot::runtime

#endif
