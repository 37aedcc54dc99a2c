# cmake -S . -B build -DGRAPH=$PWD/net.onnx -DOPTIONS=--dim=batch=1 && cmake --build build
cmake_minimum_required(VERSION 3.21)
project(server LANGUAGES CXX)

set(GRAPH "" CACHE FILEPATH "The model to serve")
set(PARAMS "" CACHE FILEPATH "Its weights, unless it holds them")
set(OPTIONS "" CACHE STRING "A list of flags for `ingot compile`")

find_package(ingot REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
# The header alone, since its CMake package brings TLS and compression.
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

ingot_add_model(model GRAPH ${GRAPH} PARAMS ${PARAMS} OPTIONS ${OPTIONS})

add_executable(server main.cpp Protocol.cpp)
target_compile_features(server PRIVATE cxx_std_20)
target_include_directories(server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
target_link_libraries(server PRIVATE model nlohmann_json::nlohmann_json Threads::Threads)
