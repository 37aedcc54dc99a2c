#ifndef INGOT_COMPILER_IO_JSON_H
#define INGOT_COMPILER_IO_JSON_H

#include "ops/base/Support.h"

#include <nlohmann/json.hpp>

namespace ingot {

using Json = nlohmann::json;
/// For files that people read.
using OrderedJson = nlohmann::ordered_json;

constexpr size_t maxJsonBytes = 256 << 20;

/// Takes UTF-8 or UTF-16. A syntax error names its line, and a repeated key is an error too.
Expected<Json> parseJson(StringRef text);

/// A line for each member of the outer `levels` of objects and lists.
std::string formatJson(const OrderedJson &value, unsigned levels, unsigned indent = 0);

/// The start of `value`, for a message.
std::string quote(const Json &value);

/// `name` as UTF-8 without NUL, which a name in a file need not be.
std::string printable(StringRef name);

/// The member `key`; null if `object` lacks it or is not an object.
const Json &member(const Json &object, const char *key);

/// What lies behind several keys, likewise.
const Json &member(const Json &object, std::initializer_list<const char *> path);
/// These are empty unless `value` is a string, or a list.
StringRef asText(const Json &value);
ArrayRef<Json> asList(const Json &value);

/// None unless `value` is a whole number that fits.
std::optional<int64_t> asInteger(const Json &value);

} // namespace ingot

#endif
