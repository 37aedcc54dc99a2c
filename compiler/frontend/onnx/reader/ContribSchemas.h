// The inputs, outputs and attributes of ONNX Runtime's own operators, which the ONNX library does
// not know.
#ifndef INGOT_COMPILER_FRONTEND_ONNX_READER_CONTRIBSCHEMAS_H
#define INGOT_COMPILER_FRONTEND_ONNX_READER_CONTRIBSCHEMAS_H

#include "compiler/frontend/onnx/reader/Protos.h"

namespace ingot::onnx {

struct ContribSchema {
  /// By qualified name. Null if there is none.
  static const ContribSchema *find(StringRef name);

  /// Refuses what is missing, unknown or unsupported. `types` are the inputs', null where left out.
  Error verify(const NodeProto &node, ArrayRef<Type> types) const;

  StringRef name;
  /// Words of the form `name:kind`. After one, `?` means optional, `!` unsupported, and `=value`
  /// supported only with that value, which is also the default.
  ///
  /// An input's kind is `T` for the one type of floats that all such inputs share, `float` or `int`
  /// for any such type, `byte` or `any`. The last input repeats if `...` follows it. An attribute's
  /// is its type in ONNX. An output has none.
  StringRef inputs, outputs, attributes;
};

} // namespace ingot::onnx

#endif
