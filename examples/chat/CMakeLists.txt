# cmake -S . -B build -DGRAPH=$PWD/smollm2/model.onnx && cmake --build build
cmake_minimum_required(VERSION 3.21)
set(CMAKE_BUILD_TYPE Release CACHE STRING "")
project(chat LANGUAGES CXX)

set(GRAPH "" CACHE FILEPATH "The decoder, with its tokenizer.json beside it")
set(CAPACITY 1024 CACHE STRING "The most tokens that the cache holds")
set(PART 256 CACHE STRING "The most tokens that one run reads")
set(OPTIONS "--dim=batch_size=1;--dim=kv_cache_dim=64" CACHE STRING
    "A list of further flags for `ingot compile`")

find_package(ingot REQUIRED)
find_package(CLI11 REQUIRED)
find_package(ICU REQUIRED COMPONENTS i18n uc)
find_package(nlohmann_json REQUIRED)

math(EXPR longest_past "${CAPACITY} - 1")
ingot_add_model(model GRAPH ${GRAPH} STATE present.*=past_key_values.* LAST logits
  DIM sequence_length=1..${PART} past_sequence_length=0..${longest_past}
      total_sequence_length=1..${CAPACITY}
  OPTIONS ${OPTIONS})

add_executable(chat main.cpp Conversation.cpp Decoder.cpp Sampler.cpp Tokenizer.cpp
               ../common/Vocabulary.cpp)
cmake_path(REPLACE_FILENAME GRAPH tokenizer.json OUTPUT_VARIABLE tokenizer)
target_compile_definitions(chat PRIVATE DEFAULT_TOKENIZER="${tokenizer}")
target_compile_features(chat PRIVATE cxx_std_20)
target_include_directories(chat PRIVATE ../common)
target_link_libraries(chat PRIVATE model CLI11::CLI11 ICU::i18n ICU::uc nlohmann_json::nlohmann_json)
