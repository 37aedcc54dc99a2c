# Helpers shared by every folder.

# What `ingot` links into artifacts and copies beside them; found at ../lib/ingot from the program.
set(INGOT_RESOURCE_DIR ${PROJECT_BINARY_DIR}/lib/ingot)

add_compile_options(-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers)

# Loading the shared MLIR and LLVM takes a fifth of a second, so the programs link their archives.
# The archives' CMake targets would bring the shared libraries back, and so they go by path.
file(GLOB archives
  ${LLVM_LIBRARY_DIR}/liblld*.a ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
# lld starts every back end of LLVM, for optimising at link time. Those that Ingot has no use for
# are half of the program, so their entry points all stand for one that may be called again.
set(unused_back_ends ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_back_ends X86 AArch64)
foreach(name ${unused_back_ends})
  list(FILTER archives EXCLUDE REGEX "/libLLVM${name}(AsmParser|CodeGen|Desc|Info)\\.a$")
  foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
    list(APPEND stubs LINKER:--defsym=LLVMInitialize${name}${part}=LLVMInitializeX86TargetInfo)
  endforeach()
endforeach()
list(JOIN archives , archives)

add_library(IngotMLIR INTERFACE)
target_include_directories(IngotMLIR INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(IngotMLIR SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/generated ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_link_libraries(IngotMLIR INTERFACE "$<LINK_GROUP:RESCAN,${archives}>"
  ZLIB::ZLIB zstd::libzstd_shared Threads::Threads ${CMAKE_DL_LIBS} rt)
# A start is quicker with no tables to relocate, and with few libraries to search before libc.
target_link_options(IngotMLIR INTERFACE -no-pie LINKER:--gc-sections,--as-needed ${stubs})
configure_file(${PROJECT_SOURCE_DIR}/cmake/Version.h.in generated/Version.h)

# ingot_precompile(<target> <headers>...)
function(ingot_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
    # ccache can reuse a precompiled header only if it holds no timestamp.
    target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  endif()
endfunction()

add_library(IngotPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_link_libraries(IngotPrecompiled PRIVATE IngotMLIR)
ingot_precompile(IngotPrecompiled
  ${PROJECT_SOURCE_DIR}/ops/dialect/Ops.h
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/OpImplementation.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <map>
  <set>)

# Adds the sources of some folders to <target>. Each folder's are compiled as one file, since most of
# a file's time goes to the headers that they share. So their private names must differ.
function(ingot_add_folders target)
  foreach(folder ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    target_sources(${target} PRIVATE ${sources})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INGOT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
endfunction()

function(ingot_use_mlir target)
  target_link_libraries(${target} PUBLIC IngotMLIR)
  target_precompile_headers(${target} REUSE_FROM IngotPrecompiled)
endfunction()

# ingot_library(<name> <folders>... [LINK <libraries>...] [GENERATED <files>...])
function(ingot_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "LINK;GENERATED")
  add_library(${name} STATIC ${ARG_GENERATED})
  ingot_add_folders(${name} ${ARG_UNPARSED_ARGUMENTS})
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
