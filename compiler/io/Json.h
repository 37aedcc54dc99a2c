#ifndef INGOT_COMPILER_IO_JSON_H
#define INGOT_COMPILER_IO_JSON_H

#include "ops/base/Support.h"

#include <nlohmann/json.hpp>

namespace ingot {

using Json = nlohmann::json;
/// For files that people read.
using OrderedJson = nlohmann::ordered_json;

/// Takes UTF-8 or UTF-16. A syntax error names its line, and a repeated key is an error too.
Expected<Json> parseJson(StringRef text);

/// A line for each member of the outer `levels` of objects and lists.
std::string formatJson(const OrderedJson &value, unsigned levels, unsigned indent = 0);

/// The start of `value`, for a message.
std::string quote(const Json &value);

/// The member `key`; null if `object` lacks it or is not an object.
const Json &member(const Json &object, const char *key);

/// None unless `value` is a whole number that fits.
std::optional<int64_t> asInteger(const Json &value);

} // namespace ingot

#endif
