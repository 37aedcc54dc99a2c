# cmake -S . -B build -DMODEL=$PWD/whisper-tiny && cmake --build build
cmake_minimum_required(VERSION 3.21)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(transcribe LANGUAGES CXX)

set(MODEL "" CACHE PATH "The folder with encoder.onnx, decoder.onnx and their JSON files")
set(OPTIONS "" CACHE STRING "A list of further flags for `ingot compile`")

find_package(ingot REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

ingot_add_model(encoder GRAPH ${MODEL}/encoder.onnx OPTIONS ${OPTIONS})
# The decoder has 448 positions, and reads up to three tokens of its prompt at once.
ingot_add_model(decoder GRAPH ${MODEL}/decoder.onnx STATE present.*=past_key_values.* LAST logits
  DIM sequence_length=1|2..3 past_sequence_length=0..447 OPTIONS ${OPTIONS})

add_executable(transcribe main.cpp LogMel.cpp Resample.cpp Wav.cpp Whisper.cpp
               ../common/Vocabulary.cpp)
target_compile_definitions(transcribe PRIVATE DEFAULT_FOLDER="${MODEL}")
target_compile_features(transcribe PRIVATE cxx_std_20)
target_include_directories(transcribe PRIVATE ../common)
target_link_libraries(transcribe PRIVATE encoder decoder CLI11::CLI11 nlohmann_json::nlohmann_json)
