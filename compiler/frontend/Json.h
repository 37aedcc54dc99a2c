#ifndef INGOT_COMPILER_FRONTEND_JSON_H
#define INGOT_COMPILER_FRONTEND_JSON_H

#include "ops/Support.h"

#include <nlohmann/json.hpp>

namespace ingot {

using Json = nlohmann::json;

/// Takes UTF-8 or, with a byte-order mark, UTF-16. A syntax error names its line.
Expected<Json> parseJson(StringRef text);

/// The member `key`; null if `object` lacks it or is not an object.
const Json &member(const Json &object, const char *key);

/// None unless `value` is a whole number that fits.
std::optional<int64_t> asInteger(const Json &value);

} // namespace ingot

#endif
