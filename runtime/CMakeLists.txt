# The runtime goes into every artifact, and needs only libc: no C++ library, no exceptions.
function(ingot_runtime_library target)
  # Each file is an object of its own, so that an artifact links only the bridges that it uses.
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/*/*.cpp)
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  # After the target's own headers, and not dropped for being among the host's.
  foreach(folder ${NVIDIA_INCLUDE_DIRS} ${DLPACK_INCLUDE_DIR} ${DNNL_INCLUDE_DIR})
    target_compile_options(${target} PRIVATE -idirafter${folder})
  endforeach()
  # Unoptimised code would keep references to the C++ library that inlining removes.
  target_compile_options(${target} PRIVATE
    -O2 -g0 -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections ${ARGN})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# The runtime for one architecture, and what `ingot` links it against in place of a system compiler.
function(ingot_link_inputs architecture loader)
  set(folder ${INGOT_RESOURCE_DIR}/${architecture})
  ingot_runtime_library(ingot_runtime_${architecture} ${ARGN})
  set_target_properties(ingot_runtime_${architecture} PROPERTIES
    OUTPUT_NAME ingot_runtime
    ARCHIVE_OUTPUT_DIRECTORY ${folder})
  ingot_precompile(ingot_runtime_${architecture} <algorithm> <atomic> <span> <utility>)
  add_dependencies(ingot_runtime ingot_runtime_${architecture})
  # It may be linked beside the runtime of an earlier release, as base/Exports.h explains.
  foreach(name runtime ingot_model ingot_context ingot_state)
    target_compile_definitions(ingot_runtime_${architecture} PRIVATE ${name}=${name}_v5)
  endforeach()

  foreach(name libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 ${loader} libc_nonshared.a)
    execute_process(COMMAND ${CMAKE_C_COMPILER} ${ARGN} -print-file-name=${name}
                    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    if(NOT EXISTS "${path}")
      message(FATAL_ERROR "${CMAKE_C_COMPILER} ${ARGN} cannot find ${name}")
    endif()
    configure_file(${path} ${folder}/${name} COPYONLY)
  endforeach()
  set(clang ${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}/lib)
  find_file(INGOT_BUILTINS_${architecture} REQUIRED
    NAMES libclang_rt.builtins-${architecture}.a libclang_rt.builtins.a
    HINTS ${clang}/linux ${clang}/${architecture}-unknown-linux-gnu ${clang}/${architecture}-pc-linux-gnu)
  configure_file(${INGOT_BUILTINS_${architecture}} ${folder}/builtins.a COPYONLY)
endfunction()

add_custom_target(ingot_runtime)
ingot_link_inputs(x86_64 ld-linux-x86-64.so.2)
set_target_properties(ingot_runtime_x86_64 PROPERTIES EXPORT_COMPILE_COMMANDS ON)
if(INGOT_ARM_TRIPLE)
  ingot_link_inputs(aarch64 ld-linux-aarch64.so.1 --target=${INGOT_ARM_TRIPLE} -mno-outline-atomics)
endif()

foreach(name ingot.h ingot.hpp ingot_dlpack.h Version5.h)
  configure_file(include/${name} ${INGOT_RESOURCE_DIR}/include/${name} COPYONLY)
endforeach()
configure_file(${DLPACK_INCLUDE_DIR}/dlpack/dlpack.h ${INGOT_RESOURCE_DIR}/include/dlpack/dlpack.h
               COPYONLY)
