// Sizes as graph files write them.

#ifndef INGOT_COMPILER_FRONTEND_COMMON_SIZEEXPRESSION_H
#define INGOT_COMPILER_FRONTEND_COMMON_SIZEEXPRESSION_H

#include "ops/base/Size.h"

namespace ingot {

/// Reads numbers and names under `+ - * / // % **`, `min`, `max`, `mod`, `floor` and `ceil`, with
/// Python's precedence. `/` rounds down as `//` does, except inside `floor` and `ceil`, where it is
/// exact, as in SymPy's `floor(h/2 + 1/2)`.
///
/// A name is like `past_length` or `data[2]`; any other stands in single quotes, and doubles its
/// own. `lookUp` gives none for one that it does not know, which is an error.
Expected<Size> parseSizeExpression(StringRef text,
                                   function_ref<std::optional<Size>(StringRef name)> lookUp);

/// As `Size::str`, with quotes around the names that need them to be read back.
std::string formatSizeExpression(const Size &size);

} // namespace ingot

#endif
