# cmake -S . -B build -DVOICE=$PWD/en_US-ljspeech-medium.onnx && cmake --build build
cmake_minimum_required(VERSION 3.21)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(speak LANGUAGES CXX)

set(VOICE "" CACHE FILEPATH "A Piper voice of one speaker, with its .onnx.json beside it")

find_package(ingot REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The model decides how many frames a sentence takes. 4,096 of them last 47 seconds.
ingot_add_model(voice GRAPH ${VOICE} DIM batch_size=1 phonemes=1..1024 LIMIT 4096)

add_executable(speak main.cpp Phonemes.cpp ../common/Vocabulary.cpp)
target_compile_definitions(speak PRIVATE DEFAULT_SETTINGS="${VOICE}.json")
target_compile_features(speak PRIVATE cxx_std_20)
target_include_directories(speak PRIVATE ../common)
target_link_libraries(speak PRIVATE voice CLI11::CLI11 nlohmann_json::nlohmann_json)
