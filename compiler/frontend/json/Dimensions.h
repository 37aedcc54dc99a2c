// The named sizes of a graph's file, their ranges, and what the graph needs of them.

#ifndef INGOT_COMPILER_FRONTEND_JSON_DIMENSIONS_H
#define INGOT_COMPILER_FRONTEND_JSON_DIMENSIONS_H

#include "compiler/frontend/json/Attributes.h"

namespace ingot::json {

/// If `declared` is a multiple of a new name plus a number, that name gets the value that makes it
/// `actual`.
void bindDimension(const Json &declared, const Size &actual, Dimensions &dimensions);
/// Adds the file's own size or range for each name that has none yet. Errors go to `b`.
void addDefaultDimensions(const Json &file, Dimensions &dimensions, ExprBuilder &b);
/// Holds `dimensions` to the file's ranges and requirements, now or else in each run. Those about
/// a size that `isNeeded` rejects are left out.
void requireSizes(const Json &file, const Dimensions &dimensions, ExprBuilder &b,
                  function_ref<bool(const Size &)> isNeeded);

/// The ranges and requirements of `main`, as those two read them.
void writeRanges(func::FuncOp main, OrderedJson &file);

} // namespace ingot::json

#endif
