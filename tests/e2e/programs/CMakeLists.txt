# Tests build these programs against real models. Here they are compiled against stand-ins with the
# same signatures, so that clang-tidy sees them.
function(ingot_stand_in name)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${folder}/${name}.h
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${folder}
    COMMAND ingot compile ${CMAKE_CURRENT_SOURCE_DIR}/stand-in.json --name ${name} -o ${folder} ${ARGN}
    DEPENDS ingot stand-in.json)
  target_sources(ClientPrograms PRIVATE ${folder}/${name}.h)
  target_include_directories(ClientPrograms SYSTEM PRIVATE ${folder})
endfunction()

set(examples ${PROJECT_SOURCE_DIR}/examples)
add_library(ClientPrograms OBJECT conversations.cpp measured.cpp stress.cpp two_calls.cpp
            wrapper.cpp ${examples}/faces/main.cpp ${examples}/server/main.cpp
            ${examples}/server/Protocol.cpp)
target_include_directories(ClientPrograms PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_compile_options(ClientPrograms PRIVATE -O0)
ingot_stand_in(model)
ingot_stand_in(net)
ingot_stand_in(step --grad-add w)
foreach(stage propose refine output)
  ingot_stand_in(${stage} --output x --output x)
endforeach()
ingot_stand_in(encoder)
ingot_stand_in(decoder)
ingot_stand_in(voice)
ingot_stand_in(positive)

# Each is compiled as one file, since most of its time goes to its libraries' headers.
foreach(name chat speak transcribe)
  file(GLOB sources CONFIGURE_DEPENDS ${examples}/${name}/*.cpp ${examples}/common/*.cpp)
  add_library(${name}-example OBJECT ${sources})
  add_dependencies(${name}-example ClientPrograms)
  set_target_properties(${name}-example PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(${name}-example PRIVATE DEFAULT_FOLDER="" DEFAULT_SETTINGS=""
                             DEFAULT_TOKENIZER="")
  target_compile_options(${name}-example PRIVATE -O0)
  target_include_directories(${name}-example PRIVATE ${examples}/${name} ${examples}/common
                             $<TARGET_PROPERTY:ClientPrograms,INCLUDE_DIRECTORIES>)
endforeach()
