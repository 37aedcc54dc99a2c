ingot_library(IngotFiles io LINK IngotOps nlohmann_json::nlohmann_json ${ZIP_LIBRARY})

ingot_library(IngotFrontend
  frontend/common
  frontend/json
  frontend/mxnet/operators
  frontend/mxnet/reader
  frontend/onnx/operators
  frontend/onnx/reader
  frontend/eager frontend/torch/operators frontend/torch/reader
  LINK IngotFiles ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Dialect.h.inc -gen-dialect-decls)
ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Dialect.cpp.inc -gen-dialect-defs)
ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Ops.h.inc -gen-op-decls)
ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Ops.cpp.inc -gen-op-defs)

foreach(name Elements ThreadGroups Matmul Attention Ordering)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS codegen/cuda/${name}.cuh)
  file(READ codegen/cuda/${name}.cuh INGOT_${name}_CODE)
endforeach()
configure_file(codegen/cuda/DeviceCode.h.in
               ${PROJECT_BINARY_DIR}/generated/compiler/codegen/cuda/DeviceCode.h @ONLY)

ingot_library(IngotCodegen codegen/body codegen/cpu codegen/cuda
  GENERATED ${generated} LINK IngotPasses)
target_include_directories(IngotCodegen SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})

ingot_library(IngotCompiler artifact calibrate driver host train tune LINK IngotCodegen IngotFrontend)
target_include_directories(IngotCompiler SYSTEM PRIVATE ${MPI_INCLUDE_DIR})
add_dependencies(IngotCompiler ingot_runtime ingot_onednn)
