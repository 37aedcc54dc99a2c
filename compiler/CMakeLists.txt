ingot_library(IngotFrontend
  Files.cpp
  frontend/Einsum.cpp
  frontend/GraphBuilder.cpp
  frontend/Idioms.cpp
  frontend/Import.cpp
  frontend/Json.cpp
  frontend/Trigonometry.cpp
  frontend/arrays/ArrayFile.cpp
  frontend/arrays/MxnetParams.cpp
  frontend/arrays/Npz.cpp
  frontend/arrays/Safetensors.cpp
  frontend/json/Attributes.cpp
  frontend/json/Operators.cpp
  frontend/json/Reader.cpp
  frontend/json/Schema.cpp
  frontend/json/Writer.cpp
  frontend/mxnet/Anchors.cpp
  frontend/mxnet/Box.cpp
  frontend/mxnet/ControlFlow.cpp
  frontend/mxnet/Coverage.cpp
  frontend/mxnet/Detection.cpp
  frontend/mxnet/Elementwise.cpp
  frontend/mxnet/Functions.cpp
  frontend/mxnet/GluonNames.cpp
  frontend/mxnet/Images.cpp
  frontend/mxnet/Importer.cpp
  frontend/mxnet/Indexing.cpp
  frontend/mxnet/Linear.cpp
  frontend/mxnet/Loss.cpp
  frontend/mxnet/Normalization.cpp
  frontend/mxnet/Numpy.cpp
  frontend/mxnet/Operator.cpp
  frontend/mxnet/Ordering.cpp
  frontend/mxnet/Pooling.cpp
  frontend/mxnet/Products.cpp
  frontend/mxnet/Recurrent.cpp
  frontend/mxnet/Reduction.cpp
  frontend/mxnet/Regions.cpp
  frontend/mxnet/Reshape.cpp
  frontend/mxnet/Sampling.cpp
  frontend/mxnet/Sequences.cpp
  frontend/mxnet/Settings.cpp
  frontend/mxnet/Slicing.cpp
  frontend/mxnet/Sources.cpp
  frontend/mxnet/Symbol.cpp
  frontend/onnx/Constants.cpp
  frontend/onnx/Expander.cpp
  frontend/onnx/Importer.cpp
  frontend/onnx/Node.cpp
  frontend/onnx/Operators.cpp
  frontend/onnx/Order.cpp
  frontend/onnx/Protos.cpp
  frontend/onnx/Schemas.cpp
  frontend/onnx/Weights.cpp
  frontend/onnx/operators/Attention.cpp
  frontend/onnx/operators/ControlFlow.cpp
  frontend/onnx/operators/Convolution.cpp
  frontend/onnx/operators/Elementwise.cpp
  frontend/onnx/operators/Indexing.cpp
  frontend/onnx/operators/Logic.cpp
  frontend/onnx/operators/Normalization.cpp
  frontend/onnx/operators/Pooling.cpp
  frontend/onnx/operators/Products.cpp
  frontend/onnx/operators/Quantization.cpp
  frontend/onnx/operators/Recurrent.cpp
  frontend/onnx/operators/Reduction.cpp
  frontend/onnx/operators/Reshape.cpp
  frontend/onnx/operators/Resize.cpp
  frontend/onnx/operators/Sampling.cpp
  frontend/onnx/operators/Scatter.cpp
  frontend/onnx/operators/Sequences.cpp
  frontend/onnx/operators/Signal.cpp
  frontend/onnx/operators/Slicing.cpp
  frontend/onnx/operators/Sources.cpp
  frontend/onnx/operators/Windows.cpp
  LINK IngotOps nlohmann_json::nlohmann_json ${ZIP_LIBRARY})
target_link_libraries(IngotFrontend PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

ingot_tablegen(generated codegen/cpu/Select.td codegen/cpu/Select.h.inc -gen-pass-decls -name Cpu)
ingot_tablegen(generated codegen/cuda/Passes.td codegen/cuda/Passes.h.inc -gen-pass-decls -name Cuda)
ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Dialect.h.inc -gen-dialect-decls)
ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Dialect.cpp.inc -gen-dialect-defs)
ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Ops.h.inc -gen-op-decls)
ingot_tablegen(generated codegen/cuda/Dialect.td codegen/cuda/Ops.cpp.inc -gen-op-defs)

foreach(name Elements Teams Matmul)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS codegen/cuda/device/${name}.cuh)
  file(READ codegen/cuda/device/${name}.cuh text)
  string(APPEND INGOT_DEVICE_CODE "\n${text}")
endforeach()
configure_file(codegen/cuda/DeviceCode.h.in
               ${PROJECT_BINARY_DIR}/generated/compiler/codegen/cuda/DeviceCode.h @ONLY)

ingot_library(IngotCompiler
  Compiler.cpp
  Emit.cpp
  LoadedLibrary.cpp
  LoadedModel.cpp
  Reference.cpp
  ShapeChoices.cpp
  Variants.cpp
  artifact/Artifact.cpp
  artifact/BuildFiles.cpp
  artifact/Dataflow.cpp
  artifact/Descriptor.cpp
  artifact/Header.cpp
  artifact/Linker.cpp
  artifact/Manifest.cpp
  artifact/Program.cpp
  artifact/Repack.cpp
  artifact/Weights.cpp
  codegen/BodyBuilder.cpp
  codegen/LibraryCall.cpp
  codegen/LoopNest.cpp
  codegen/cpu/Attention.cpp
  codegen/cpu/AttentionSchedule.cpp
  codegen/cpu/Bands.cpp
  codegen/cpu/DepthwiseSchedule.cpp
  codegen/cpu/ElementSchedule.cpp
  codegen/cpu/Intrinsics.cpp
  codegen/cpu/LoopBuilder.cpp
  codegen/cpu/Lowering.cpp
  codegen/cpu/MachineCode.cpp
  codegen/cpu/MathFunctions.cpp
  codegen/cpu/MatmulSchedule.cpp
  codegen/cpu/OrderingSchedule.cpp
  codegen/cpu/RegisterTile.cpp
  codegen/cpu/RowSchedule.cpp
  codegen/cpu/ScatterSchedule.cpp
  codegen/cpu/Schedule.cpp
  codegen/cpu/Select.cpp
  codegen/cpu/Target.cpp
  codegen/cpu/TiledProducts.cpp
  codegen/cpu/TransposeSchedule.cpp
  codegen/cpu/Winograd.cpp
  codegen/cpu/WinogradSchedule.cpp
  codegen/cuda/Dialect.cpp
  codegen/cuda/ElementSchedule.cpp
  codegen/cuda/Expressions.cpp
  codegen/cuda/FallBack.cpp
  codegen/cuda/MatmulSchedule.cpp
  codegen/cuda/MatmulTile.cpp
  codegen/cuda/Nvrtc.cpp
  codegen/cuda/Printer.cpp
  codegen/cuda/RowSchedule.cpp
  codegen/cuda/ScatterSchedule.cpp
  codegen/cuda/Schedule.cpp
  codegen/cuda/Select.cpp
  codegen/cuda/Source.cpp
  codegen/cuda/ThreadBuilder.cpp
  GENERATED ${generated}
  LINK IngotFrontend IngotPasses lldELF lldCommon ${NVRTC_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(IngotCompiler SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
add_dependencies(IngotCompiler ingot_runtime ingot_onednn)
