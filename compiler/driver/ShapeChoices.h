// The shapes that `--shape` and `--dim` ask for.

#ifndef INGOT_COMPILER_DRIVER_SHAPECHOICES_H
#define INGOT_COMPILER_DRIVER_SHAPECHOICES_H

#include "compiler/frontend/common/Import.h"

namespace ingot {

class ShapeChoices {
public:
  /// `text` is as `1|4,3,side,32..640`, or whole shapes as `(1,3,64,64)|(1,3,45,45)`. A second call
  /// for an input adds to its shapes.
  Error addShapes(StringRef input, StringRef text);
  /// `text` is as `1|4|16` or `1|2..512`.
  Error addDimension(StringRef name, StringRef text);

  /// `base` with every combination of the choices, starting with the first of each.
  Expected<std::vector<ImportOptions>> combine(const ImportOptions &base) const;

private:
  /// A size, or if `name` is set a named dimension.
  struct Entry {
    Size size;
    std::string name;
  };
  using Pattern = std::vector<Entry>;

  std::map<std::string, std::vector<Pattern>> patterns;
  std::map<std::string, std::vector<Size>> dimensions;
};

} // namespace ingot

#endif
