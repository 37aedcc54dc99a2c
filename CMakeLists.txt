cmake_minimum_required(VERSION 3.24)
project(ingot VERSION 0.1.0 LANGUAGES C CXX)

option(INGOT_BUILD_TESTS "Build the lit, unit and end-to-end tests" ON)
option(INGOT_UNITY_BUILD "Compile the sources of each folder as one file" ON)
set(INGOT_ARM_TRIPLE "" CACHE STRING "Clang's name for aarch64 Linux; if empty, no --target for it")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(MLIR 21.1 REQUIRED CONFIG)
find_package(LLD REQUIRED CONFIG)
find_package(CLI11 REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(ONNX 1.22 REQUIRED CONFIG)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl_threadpool.h REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
# Not FindCUDAToolkit, which insists on nvcc.
find_path(CUDA_INCLUDE_DIR nvrtc.h REQUIRED
  PATHS /usr/local/cuda PATH_SUFFIXES targets/x86_64-linux/include)
find_library(NVRTC_LIBRARY nvrtc REQUIRED PATHS /usr/local/cuda/lib64)
find_path(MPI_INCLUDE_DIR mpi.h REQUIRED PATH_SUFFIXES openmpi) # Open MPI's, which is never linked.
find_library(ZIP_LIBRARY zip REQUIRED)

include(cmake/Ingot.cmake)

add_subdirectory(ops)
add_subdirectory(passes)
add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(tools)
include(cmake/Install.cmake)
if(INGOT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
