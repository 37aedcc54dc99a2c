# Helpers shared by every folder.

# What `ingot` links into artifacts and copies beside them; found at ../lib/ingot from the program.
set(INGOT_RESOURCE_DIR ${PROJECT_BINARY_DIR}/lib/ingot)

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)

add_library(IngotMLIR INTERFACE)
target_include_directories(IngotMLIR INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(IngotMLIR SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/generated ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_link_libraries(IngotMLIR INTERFACE MLIR LLVM)
configure_file(${PROJECT_SOURCE_DIR}/cmake/Version.h.in generated/Version.h)

add_library(IngotPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_link_libraries(IngotPrecompiled PRIVATE IngotMLIR)
target_precompile_headers(IngotPrecompiled PRIVATE
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/OpImplementation.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <map>)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  # ccache can reuse a precompiled header only if it holds no timestamp.
  target_compile_options(IngotPrecompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endif()

function(ingot_use_mlir target)
  target_link_libraries(${target} PUBLIC IngotMLIR)
  target_precompile_headers(${target} REUSE_FROM IngotPrecompiled)
endfunction()

# ingot_library(<name> <sources>... [LINK <libraries>...] [GENERATED <files>...])
function(ingot_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "LINK;GENERATED")
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS} ${ARG_GENERATED})
  ingot_use_mlir(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
endfunction()

# Runs mlir-tblgen on <input> and appends the result's path to the list <files>.
function(ingot_tablegen files input output)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(path ${PROJECT_BINARY_DIR}/generated/${folder}/${output})
  get_filename_component(parent ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${MLIR_TABLEGEN_EXE} ${ARGN} -I${PROJECT_SOURCE_DIR} ${includes} --write-if-changed
            ${CMAKE_CURRENT_SOURCE_DIR}/${input} -o ${path} -d ${path}.d
    DEPENDS ${input}
    DEPFILE ${path}.d)
  set(${files} ${${files}} ${path} PARENT_SCOPE)
endfunction()
