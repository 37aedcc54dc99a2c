find_package(Catch2 3 REQUIRED CONFIG)
find_program(INGOT_LIT lit REQUIRED)
find_program(INGOT_FILECHECK FileCheck REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR}/../libexec/llvm)
find_program(INGOT_TEST_PYTHON python3 REQUIRED DOC "A Python with pytest, NumPy and MXNet")
# MXNet needs an older NumPy than the current onnx allows.
find_program(INGOT_ONNX_PYTHON python3 REQUIRED DOC "A Python with pytest, onnx and ONNX Runtime")
set(INGOT_TORCH_PYTHON ${PROJECT_SOURCE_DIR}/.peers/torch/bin/python CACHE FILEPATH
  "A Python with pytest, PyTorch, torchvision, timm and transformers")

configure_file(${PROJECT_SOURCE_DIR}/cmake/lit.site.cfg.py.in lit/lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${INGOT_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}/lit)

add_subdirectory(stand-in)
add_subdirectory(fuzz)
add_subdirectory(e2e/programs)
set(emulated LD_LIBRARY_PATH=$<TARGET_FILE_DIR:StandInDriver>)

# Every test of a C or C++ program runs it again with each of these.
ingot_runtime_library(AsanRuntime -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
ingot_runtime_library(TsanRuntime -g1 -fsanitize=thread)
# Programs link these two whole, so each can be one object.
set_target_properties(AsanRuntime TsanRuntime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(ingot-unit-tests)
ingot_add_folders(ingot-unit-tests unit)
ingot_use_mlir(ingot-unit-tests)
target_link_libraries(ingot-unit-tests PRIVATE IngotCompiler Catch2::Catch2WithMain)
add_test(NAME unit COMMAND ingot-unit-tests WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/unit)
set_tests_properties(unit PROPERTIES ENVIRONMENT ${emulated})

# Without a cache, each suite would spend seconds on compiling NumPy, MXNet and pytest again.
set(bytecode PYTHONDONTWRITEBYTECODE= PYTHONPYCACHEPREFIX=${CMAKE_CURRENT_BINARY_DIR}/bytecode)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS compat/test_*.py e2e/test_*.py)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  string(REPLACE test_ e2e- name ${name})
  set(python ${INGOT_TEST_PYTHON})
  if(suite MATCHES "/e2e/(onnx_models|host)/[^/]*$")
    set(python ${INGOT_ONNX_PYTHON})
  elseif(suite MATCHES "/e2e/torch_models/[^/]*$")
    set(python ${INGOT_TORCH_PYTHON})
  endif()
  add_test(NAME ${name} COMMAND ${python} -m pytest -q ${suite}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "INGOT=$<TARGET_FILE:ingot>;CUDA_INCLUDE_DIR=${CUDA_INCLUDE_DIR};${emulated};\
${bytecode};OMP_NUM_THREADS=1;OPENBLAS_NUM_THREADS=1"
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
endforeach()

# These take longest, and start first so that no core idles at the end.
set_tests_properties(e2e-models e2e-cases e2e-conformance e2e-cuda_kernels e2e-random_graphs
  e2e-optimizers e2e-train_command PROPERTIES COST 1000)
