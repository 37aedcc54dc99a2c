# Stand-ins for the driver, cuBLASLt and cuDNN, under the real ones' names. Only tests ever load them.
add_library(StandInDriver SHARED Contexts.cpp Memory.cpp Modules.cpp Streams.cpp Threads.cpp)
set_target_properties(StandInDriver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD ON)
target_include_directories(StandInDriver PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(StandInDriver SYSTEM PUBLIC ${NVIDIA_INCLUDE_DIRS})
target_link_libraries(StandInDriver PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

find_program(INGOT_CLANGXX clang++ REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})
find_program(INGOT_LLD ld.lld REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})
target_compile_definitions(StandInDriver PRIVATE
  STANDIN_COMPILER="${INGOT_CLANGXX}"
  STANDIN_LINKER="${INGOT_LLD}"
  STANDIN_BUILTINS="${CMAKE_CURRENT_SOURCE_DIR}/Builtins.h")

add_library(StandInBlas SHARED Blas.cpp)
set_target_properties(StandInBlas PROPERTIES OUTPUT_NAME cublasLt SOVERSION 12)
target_link_libraries(StandInBlas PRIVATE StandInDriver)

add_library(StandInDnn SHARED Dnn.cpp DnnConvolution.cpp DnnGraph.cpp)
set_target_properties(StandInDnn PROPERTIES OUTPUT_NAME cudnn SOVERSION 9 UNITY_BUILD ON)
target_link_libraries(StandInDnn PRIVATE StandInDriver)

add_custom_target(stand-in DEPENDS StandInBlas StandInDnn)

add_executable(stand-in-rules RulesTest.cpp)
target_compile_options(stand-in-rules PRIVATE -O0)
target_link_libraries(stand-in-rules PRIVATE StandInBlas StandInDnn StandInDriver
                      Catch2::Catch2WithMain)
add_test(NAME stand-in-rules COMMAND stand-in-rules)
