ingot_tablegen(generated Dialect.td Dialect.h.inc -gen-dialect-decls -dialect=ingot)
ingot_tablegen(generated Dialect.td Dialect.cpp.inc -gen-dialect-defs -dialect=ingot)
ingot_tablegen(generated Dialect.td Enums.h.inc -gen-enum-decls)
ingot_tablegen(generated Dialect.td Enums.cpp.inc -gen-enum-defs)
ingot_tablegen(generated Dialect.td Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=ingot)
ingot_tablegen(generated Dialect.td Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=ingot)
ingot_tablegen(generated Dialect.td Types.h.inc -gen-typedef-decls -typedefs-dialect=ingot)
ingot_tablegen(generated Dialect.td Types.cpp.inc -gen-typedef-defs -typedefs-dialect=ingot)
ingot_tablegen(generated Interfaces.td Interfaces.h.inc -gen-op-interface-decls)
ingot_tablegen(generated Interfaces.td Interfaces.cpp.inc -gen-op-interface-defs)
ingot_tablegen(generated Ops.td Ops.h.inc -gen-op-decls)
ingot_tablegen(generated Ops.td Ops.cpp.inc -gen-op-defs)
ingot_tablegen(generated plan/Plan.td plan/Dialect.h.inc -gen-dialect-decls -dialect=plan)
ingot_tablegen(generated plan/Plan.td plan/Dialect.cpp.inc -gen-dialect-defs -dialect=plan)
ingot_tablegen(generated plan/Plan.td plan/Ops.h.inc -gen-op-decls)
ingot_tablegen(generated plan/Plan.td plan/Ops.cpp.inc -gen-op-defs)

ingot_library(IngotOps
  Arithmetic.cpp
  Convolution.cpp
  ConvViews.cpp
  Dialect.cpp
  DType.cpp
  ElementBuilder.cpp
  Expr.cpp
  Functions.cpp
  Index.cpp
  Indexing.cpp
  Interpreter.cpp
  Logic.cpp
  Losses.cpp
  Matmul.cpp
  Normalization.cpp
  Ops.cpp
  Ordering.cpp
  Reduction.cpp
  Signature.cpp
  Sources.cpp
  Structure.cpp
  Tensor.cpp
  Views.cpp
  plan/Plan.cpp
  GENERATED ${generated})
