// Attributes between their JSON form and MLIR's.

#ifndef INGOT_COMPILER_FRONTEND_JSON_ATTRIBUTES_H
#define INGOT_COMPILER_FRONTEND_JSON_ATTRIBUTES_H

#include "compiler/frontend/json/Operators.h"
#include "compiler/io/Json.h"

namespace ingot::json {

/// A number, or a multiple of a named dimension: `3`, `"batch"` or `"12*batch"`.
struct Size {
  static Expected<Size> parse(const Json &value);

  int64_t factor = 1;
  std::string dimension;
};

using Dimensions = std::map<std::string, int64_t>;

Expected<Shape> readSizes(const Json &list, const Dimensions &dimensions);
/// JSON has no infinity and no NaN, so those are the strings `inf`, `-inf` and `nan`.
std::optional<double> readReal(const Json &value);

/// A word becomes its place among the choices, and a flag that is false becomes null.
Expected<Attribute> readAttribute(mlir::Builder b, const Parameter &parameter, const Json &value,
                                  const Dimensions &dimensions);
Json writeAttribute(const Parameter &parameter, Attribute value);

} // namespace ingot::json

#endif
