ingot_library(IngotFrontend
  Files.cpp
  frontend/Import.cpp
  frontend/Json.cpp
  frontend/arrays/ArrayFile.cpp
  frontend/arrays/MxnetParams.cpp
  frontend/arrays/Npz.cpp
  frontend/arrays/Safetensors.cpp
  frontend/mxnet/Elementwise.cpp
  frontend/mxnet/Importer.cpp
  frontend/mxnet/Indexing.cpp
  frontend/mxnet/Linear.cpp
  frontend/mxnet/Loss.cpp
  frontend/mxnet/Normalization.cpp
  frontend/mxnet/Operator.cpp
  frontend/mxnet/Pooling.cpp
  frontend/mxnet/Reduction.cpp
  frontend/mxnet/Reshape.cpp
  frontend/mxnet/Settings.cpp
  frontend/mxnet/Slicing.cpp
  frontend/mxnet/Symbol.cpp
  LINK IngotOps nlohmann_json::nlohmann_json ${ZIP_LIBRARY})

ingot_tablegen(generated codegen/cpu/Select.td codegen/cpu/Select.h.inc -gen-pass-decls -name Cpu)

ingot_library(IngotCompiler
  Compiler.cpp
  LoadedModel.cpp
  Reference.cpp
  artifact/Artifact.cpp
  artifact/Descriptor.cpp
  artifact/Header.cpp
  artifact/Linker.cpp
  artifact/Manifest.cpp
  artifact/Program.cpp
  artifact/Weights.cpp
  codegen/cpu/DepthwiseSchedule.cpp
  codegen/cpu/ElementSchedule.cpp
  codegen/cpu/Intrinsics.cpp
  codegen/cpu/LoopBuilder.cpp
  codegen/cpu/LoopNest.cpp
  codegen/cpu/Lowering.cpp
  codegen/cpu/MachineCode.cpp
  codegen/cpu/MathFunctions.cpp
  codegen/cpu/MatmulSchedule.cpp
  codegen/cpu/OneDnn.cpp
  codegen/cpu/RegisterTile.cpp
  codegen/cpu/ScatterSchedule.cpp
  codegen/cpu/Schedule.cpp
  codegen/cpu/Select.cpp
  codegen/cpu/Target.cpp
  codegen/cpu/TiledProducts.cpp
  codegen/cpu/Winograd.cpp
  codegen/cpu/WinogradSchedule.cpp
  GENERATED ${generated}
  LINK IngotFrontend IngotPasses lldELF lldCommon ${CMAKE_DL_LIBS})
add_dependencies(IngotCompiler ingot_runtime ingot_onednn)
