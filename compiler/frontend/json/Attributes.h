// Attributes between their JSON form and MLIR's.

#ifndef INGOT_COMPILER_FRONTEND_JSON_ATTRIBUTES_H
#define INGOT_COMPILER_FRONTEND_JSON_ATTRIBUTES_H

#include "compiler/frontend/json/Operators.h"
#include "compiler/io/Json.h"

namespace ingot::json {

/// What each name in a size stands for.
using Dimensions = std::map<std::string, Size>;

/// A number, or an expression such as `"(height + 1) / 2"`. The names that it has go to `used`.
Expected<Size> readSize(const Json &value, const Dimensions &dimensions,
                        Dimensions *used = nullptr);
/// None is negative, but for the number -1.
Expected<Sizes> readSizes(const Json &list, const Dimensions &dimensions);
Json writeSize(const Size &size);

/// JSON has no infinity and no NaN, so those are the strings `inf`, `-inf` and `nan`.
std::optional<double> readReal(const Json &value);
Json writeReal(double value);

/// A word becomes its place among the choices, and a flag that is false becomes null.
Expected<Attribute> readAttribute(mlir::Builder b, const Parameter &parameter, const Json &value,
                                  const Dimensions &dimensions);
Json writeAttribute(const Parameter &parameter, Attribute value);

} // namespace ingot::json

#endif
