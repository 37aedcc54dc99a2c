set(steps
  infer adapt differentiate simplify select/common select/cpu select/cuda hoist place fuse plan)
set(names
  Infer Adapt Differentiate Simplify SelectCommon SelectCpu SelectCuda Hoist Place Fuse Plan)
foreach(step name IN ZIP_LISTS steps names)
  ingot_tablegen(generated ${step}/Passes.td ${step}/Passes.h.inc -gen-pass-decls -name ${name})
endforeach()

ingot_library(IngotPasses analysis ${steps} GENERATED ${generated} LINK IngotOps)
