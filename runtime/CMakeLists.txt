# The runtime goes into every artifact, and needs only libc: no C++ library, no exceptions.
add_library(ingot_runtime STATIC
  Context.cpp
  Cpu.cpp
  DLPack.cpp
  Model.cpp
  Pool.cpp
  Program.cpp
  State.cpp
  Support.cpp
  Variants.cpp
  cuda/Blas.cpp
  cuda/Bridge.cpp
  cuda/Driver.cpp
  cuda/Gpu.cpp
  cuda/Queue.cpp
  cuda/Staging.cpp
  onednn/Api.cpp
  onednn/Bridge.cpp
  onednn/Primitive.cpp)
target_include_directories(ingot_runtime PUBLIC ${PROJECT_SOURCE_DIR} include)
target_include_directories(ingot_runtime SYSTEM PRIVATE
  ${CUDA_INCLUDE_DIR} ${DLPACK_INCLUDE_DIR} ${DNNL_INCLUDE_DIR})
# Unoptimised code would keep references to the C++ library that inlining removes.
target_compile_options(ingot_runtime PRIVATE
  -O2 -g0 -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)
set_target_properties(ingot_runtime PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  ARCHIVE_OUTPUT_DIRECTORY ${INGOT_RESOURCE_DIR})
target_link_libraries(ingot_runtime INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

configure_file(include/ingot.h ${INGOT_RESOURCE_DIR}/include/ingot.h COPYONLY)
configure_file(include/ingot_dlpack.h ${INGOT_RESOURCE_DIR}/include/ingot_dlpack.h COPYONLY)
configure_file(${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h ${INGOT_RESOURCE_DIR}/include/dlpack/dlpack.h
               COPYONLY)

# What shared libraries are linked against, so that `ingot` needs no system compiler.
function(ingot_link_input name)
  execute_process(COMMAND ${CMAKE_C_COMPILER} ${ARGN}
                  OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  if(NOT EXISTS "${path}")
    message(FATAL_ERROR "${CMAKE_C_COMPILER} ${ARGN} does not name a file")
  endif()
  configure_file(${path} ${INGOT_RESOURCE_DIR}/link/${name} COPYONLY)
endfunction()
foreach(name libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 ld-linux-x86-64.so.2 libc_nonshared.a)
  ingot_link_input(${name} -print-file-name=${name})
endforeach()
find_file(INGOT_BUILTINS NAMES libclang_rt.builtins-x86_64.a libclang_rt.builtins.a REQUIRED
  HINTS ${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}/lib
  PATH_SUFFIXES linux x86_64-unknown-linux-gnu x86_64-pc-linux-gnu)
configure_file(${INGOT_BUILTINS} ${INGOT_RESOURCE_DIR}/link/builtins.a COPYONLY)
