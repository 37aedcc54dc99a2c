// The little that the runtime needs in place of a C++ library.

#ifndef INGOT_RUNTIME_BASE_SUPPORT_H
#define INGOT_RUNTIME_BASE_SUPPORT_H

#include "runtime/base/Exports.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <memory>
#include <new>
#include <span>
#include <utility>

// A pointer to a library's function, under the function's own name, and its look-up in `library`.
#define INGOT_DECLARE_FUNCTION(name) std::add_pointer_t<decltype(::name)>(name) = nullptr;
#define INGOT_QUOTE(text) #text
#define INGOT_RESOLVE_FUNCTION(name)                                                               \
  (name) = reinterpret_cast<decltype(name)>(dlsym(library, INGOT_QUOTE(name)));                    \
  if (!(name))                                                                                     \
    return fail(INGOT_ERROR_LIBRARY, "%s", dlerror());

namespace ingot::runtime {

constexpr size_t cacheLine = 64, longestError = 2048;

/// Records the message for `ingot_last_error`, and returns `status`.
[[gnu::format(printf, 2, 3), gnu::cold]] ingot_status fail(ingot_status status, const char *format,
                                                           ...);
inline ingot_status outOfMemory() { return fail(INGOT_ERROR_RESOURCE, "out of memory"); }

/// In seconds, on a clock that never goes back.
double now();

/// Uninitialised memory on a cache line, or on a huge page if it fills one. Freed with `free`.
void *allocate(size_t bytes);

/// Owns value-initialised elements; null if memory ran out.
template <typename T>
class Array {
public:
  Array() = default;
  Array(const Array &) = delete;
  Array &operator=(const Array &) = delete;
  ~Array() { clear(); }

  void clear() {
    std::destroy_n(elements, std::exchange(count, 0));
    std::free(static_cast<void *>(std::exchange(elements, nullptr)));
  }

  /// May be called once. Memory for bytes is left untouched.
  [[nodiscard]] bool allocate(size_t size) {
    elements = static_cast<T *>(runtime::allocate(size * sizeof(T)));
    count = elements ? size : 0;
    if constexpr (!std::is_same_v<T, char>)
      std::uninitialized_value_construct_n(elements, count);
    return elements != nullptr;
  }

  T *begin() const { return elements; }
  T *end() const { return elements + count; }
  T &operator[](size_t i) const { return elements[i]; }

private:
  T *elements = nullptr;
  size_t count = 0;
};

template <typename T>
void destroy(T *object) {
  if (object)
    std::destroy_at(object);
  std::free(object);
}

/// Makes a `T`, and hands it over if its `initialize(args...)` succeeds.
template <typename T, typename Handle, typename... Args>
ingot_status create(Handle **handle, const Args &...args) {
  if (!handle)
    return fail(INGOT_ERROR_ARGUMENT, "the pointer to the new handle is null");
  *handle = nullptr;
  void *memory = allocate(sizeof(T));
  if (!memory)
    return outOfMemory();
  T *object = ::new (memory) T();
  ingot_status status = object->initialize(args...);
  if (status == INGOT_OK)
    *handle = object;
  else
    destroy(object);
  return status;
}

/// Reads a size-prefixed struct from an older or newer header.
template <typename Options>
ingot_status readOptions(const Options *given, Options &options) {
  options = {};
  if (!given)
    return INGOT_OK;
  if (given->size < sizeof(size_t))
    return fail(INGOT_ERROR_ARGUMENT, "the options' size is not set");
  const auto *bytes = reinterpret_cast<const char *>(given);
  size_t known = std::min(given->size, sizeof(Options));
  if (std::any_of(bytes + known, bytes + given->size, [](char byte) { return byte != 0; }))
    return fail(INGOT_ERROR_VERSION, "an option is set that this runtime does not know");
  std::memcpy(&options, given, known);
  return INGOT_OK;
}

} // namespace ingot::runtime

#endif
