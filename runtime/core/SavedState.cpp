// A state as bytes, in the format of `abi::SavedStateHeader`.

#include "runtime/core/Program.h"
#include "runtime/core/State.h"

#include <bit>

using namespace ingot;
using namespace ingot::runtime;

namespace {

constexpr size_t wordBytes = sizeof(int64_t);

size_t bytesOfEntry(const ingot_state::Contents &contents) {
  return wordBytes + (contents.allBytes() + wordBytes - 1) / wordBytes * wordBytes;
}

/// The caller's bytes need no alignment.
int64_t readWord(const char *at) {
  int64_t word = 0;
  std::memcpy(&word, at, wordBytes);
  return word;
}

/// Each step is one to one, so a change to a single word always shows.
uint64_t computeChecksum(const char *at, const char *end) {
  constexpr uint64_t odd = 0x9E3779B97F4A7C15;
  uint64_t sum = odd;
  for (; at < end; at += wordBytes)
    sum = std::rotl((sum ^ static_cast<uint64_t>(readWord(at))) * odd, 29);
  return sum;
}

/// Calls `visit` on each entry. Fails unless the entries end at `end`.
template <typename Visit>
ingot_status forEachEntry(const ingot_state &state, const char *at, const char *end, Visit visit) {
  auto damaged = [] {
    return fail(INGOT_ERROR_ARGUMENT, "the saved state is damaged or cut short");
  };
  for (size_t i = 0; const ingot_tensor_info *info = ingot_output(state.model->program, i); ++i) {
    if (!state.find(i))
      continue;
    int64_t axis = state.contentsOf(i).axis;
    int64_t length = std::cmp_less(end - at, wordBytes) ? -1 : readWord(at);
    if (length < 0 || length > (axis < 0 ? 0 : info->shape[axis]))
      return damaged();
    ingot_state::Contents contents = state.contentsOf(i, length);
    if (std::cmp_less(end - at, bytesOfEntry(contents)))
      return damaged();
    if (ingot_status status = visit(i, at + wordBytes, contents))
      return status;
    at += bytesOfEntry(contents);
  }
  return at == end ? INGOT_OK : damaged();
}

} // namespace

size_t ingot_state_saved_bytes(const ingot_state *state) {
  size_t bytes = sizeof(abi::SavedStateHeader);
  for (size_t i = 0; state && i < ingot_output_count(state->model->program); ++i)
    bytes += state->find(i) ? bytesOfEntry(state->contentsOf(i)) : 0;
  return bytes;
}

ingot_status ingot_state_save(const ingot_state *state, void *data, size_t bytes) {
  if (!state)
    return refuseNullState();
  if (!data || bytes < ingot_state_saved_bytes(state))
    return fail(INGOT_ERROR_ARGUMENT, "saving the state needs %zu bytes, not %zu",
                ingot_state_saved_bytes(state), data ? bytes : 0);
  char *start = static_cast<char *>(data) + sizeof(abi::SavedStateHeader), *at = start;
  for (size_t i = 0; i < ingot_output_count(state->model->program); ++i) {
    if (!state->find(i))
      continue;
    ingot_state::Contents contents = state->contentsOf(i);
    std::memset(at + bytesOfEntry(contents) - wordBytes, 0, wordBytes);
    std::memcpy(at, &contents.length, wordBytes);
    if (ingot_status status = state->read(i, at + wordBytes))
      return status;
    at += bytesOfEntry(contents);
  }
  abi::SavedStateHeader header{abi::savedStateMagic, abi::savedStateVersion,
                               state->model->program->fingerprint, computeChecksum(start, at)};
  std::memcpy(data, &header, sizeof(header));
  return INGOT_OK;
}

ingot_status ingot_state_restore(ingot_state *state, const void *data, size_t bytes) {
  if (!state)
    return refuseNullState();
  abi::SavedStateHeader header{};
  if (data && bytes >= sizeof(header))
    std::memcpy(&header, data, sizeof(header));
  if (header.magic != abi::savedStateMagic)
    return fail(INGOT_ERROR_ARGUMENT, "this is not a saved state, or is cut short");
  if (header.version != abi::savedStateVersion)
    return fail(INGOT_ERROR_VERSION, "the state was saved by a newer Ingot");
  const ingot_program &program = *state->model->program;
  if (header.fingerprint != program.fingerprint)
    return fail(INGOT_ERROR_ARGUMENT, "the state was saved by another compile than that of %s",
                program.name);

  const char *start = static_cast<const char *>(data) + sizeof(header),
             *end = start + (bytes - sizeof(header));
  if (ingot_status status = forEachEntry(*state, start, end, [](auto &&...) { return INGOT_OK; }))
    return status;
  if (computeChecksum(start, end) != header.checksum)
    return fail(INGOT_ERROR_ARGUMENT, "the saved state is damaged: its checksum is wrong");
  return forEachEntry(*state, start, end,
                      [&](size_t output, const char *held, const auto &contents) {
                        return state->write(output, held, contents);
                      });
}
