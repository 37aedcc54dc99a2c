# An ordinary build only compiles the fuzzer's entry points; `./dev fuzz-readers` links them.
add_library(ReaderFuzzer OBJECT ReaderFuzzer.cpp)
ingot_use_mlir(ReaderFuzzer)
target_link_libraries(ReaderFuzzer PUBLIC IngotCompiler)

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(ingot-fuzz-readers)
  target_link_libraries(ingot-fuzz-readers PRIVATE ReaderFuzzer)
  target_link_options(ingot-fuzz-readers PRIVATE -fsanitize=fuzzer)
endif()
