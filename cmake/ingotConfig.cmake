# find_package(ingot) gives the program ingot::ingot, and:
#
#   ingot_add_model(<target> GRAPH <file> [PARAMS <file>] [SHAPE <name>=<sizes>...]
#                   [DIM <name>=<size>...] [STATE <output>=<input>...] [LAST <output>...]
#                   [LIMIT [<node>=]<number>...] [DEFINE <op>=<file>...] [LINK <file or target>...]
#                   [WEIGHTS <type>] [PRECISION <type>] [CALIBRATE <file>] [MAX_ERROR <x>]
#                   [TUNING <file>] [NAME <name>] [STATIC] [EMBED_WEIGHTS] [NO_INSTALL]
#                   [OPTIONS <flag>...] [DEPENDS <file>...])
#
# A size may be a range, as in DIM length=1..512.
# <target> is a library with the header <name>.h. It is compiled again when a file, an argument or
# Ingot changes. STATIC implies EMBED_WEIGHTS. The property INGOT_DIRECTORY is the artifact's folder.
# Unless NO_INSTALL is given, `cmake --install` puts a shared library and what it opens beside the
# project's other libraries, where the project's installed programs find it.

if(CMAKE_VERSION VERSION_LESS 3.21)
  message(FATAL_ERROR "Ingot needs CMake 3.21 or later")
endif()
cmake_policy(VERSION 3.21...4.0)

if(NOT TARGET ingot::ingot)
  get_filename_component(ingot_EXECUTABLE "${CMAKE_CURRENT_LIST_DIR}/../../../bin/ingot" ABSOLUTE)
  add_executable(ingot::ingot IMPORTED GLOBAL)
  set_target_properties(ingot::ingot PROPERTIES IMPORTED_LOCATION "${ingot_EXECUTABLE}")
endif()

function(ingot_install_model target name folder)
  include(GNUInstallDirs)
  install(FILES "${folder}/lib${name}.so" TYPE LIB)
  install(FILES "${folder}/${name}.weights" "${folder}/libingot_dnnl.so.3" TYPE LIB OPTIONAL)
  file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
  # A file keeps the generators from quoting $ORIGIN, each in its own way.
  file(CONFIGURE OUTPUT "${folder}.rpath" CONTENT "-rpath $ORIGIN/${libraries}:$ORIGIN\n")
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES "-Wl,@\"${folder}.rpath\"")
endfunction()

function(ingot_add_model target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "STATIC;EMBED_WEIGHTS;NO_INSTALL"
                        "GRAPH;PARAMS;NAME;WEIGHTS;PRECISION;CALIBRATE;MAX_ERROR;TUNING"
                        "SHAPE;DIM;STATE;LAST;LIMIT;DEFINE;LINK;OPTIONS;DEPENDS")
  if(NOT DEFINED ARG_GRAPH)
    message(FATAL_ERROR "ingot_add_model(${target}) needs GRAPH <file>")
  elseif(DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ingot_add_model(${target}) does not know: ${ARG_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT DEFINED ARG_NAME)
    string(MAKE_C_IDENTIFIER ${target} ARG_NAME)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.ingot")
  set(shared "${folder}/lib${ARG_NAME}.so")
  set(static "${folder}/lib${ARG_NAME}.a")
  set(outputs "${shared}" "${static}" "${folder}/${ARG_NAME}.h")
  cmake_path(ABSOLUTE_PATH ARG_GRAPH)
  set(flags --name ${ARG_NAME})
  foreach(file ARG_CALIBRATE ARG_TUNING)
    if(DEFINED ${file})
      cmake_path(ABSOLUTE_PATH ${file})
    endif()
  endforeach()
  foreach(keyword SHAPE DIM STATE LAST LIMIT WEIGHTS PRECISION CALIBRATE MAX_ERROR TUNING)
    string(TOLOWER ${keyword} flag)
    string(REPLACE _ - flag ${flag})
    list(TRANSFORM ARG_${keyword} PREPEND --${flag}=)
    list(APPEND flags ${ARG_${keyword}})
  endforeach()
  foreach(definition ${ARG_DEFINE})
    string(REGEX MATCH "^([^=]*)=?(.*)$" definition "${definition}")
    cmake_path(ABSOLUTE_PATH CMAKE_MATCH_2 OUTPUT_VARIABLE file)
    list(APPEND flags "--define=${CMAKE_MATCH_1}=${file}")
  endforeach()
  foreach(file ${ARG_LINK})
    if(TARGET ${file})
      list(APPEND flags "--link=$<TARGET_FILE:${file}>")
    else()
      cmake_path(ABSOLUTE_PATH file)
      list(APPEND flags "--link=${file}")
    endif()
    list(APPEND ARG_DEPENDS ${file})
  endforeach()
  list(APPEND flags ${ARG_OPTIONS})
  if(NOT "${ARG_PARAMS}" STREQUAL "")
    cmake_path(ABSOLUTE_PATH ARG_PARAMS)
    list(APPEND flags --params "${ARG_PARAMS}")
  endif()
  if(ARG_STATIC OR ARG_EMBED_WEIGHTS)
    list(APPEND flags --embed-weights)
  endif()

  add_custom_command(OUTPUT ${outputs}
    COMMAND ingot::ingot compile "${ARG_GRAPH}" ${flags} -o "${folder}" --depfile "${folder}.d"
    DEPENDS ingot::ingot "${ARG_GRAPH}" ${ARG_PARAMS} ${ARG_DEPENDS}
    DEPFILE "${folder}.d"
    COMMENT "Compiling the model ${target}"
    VERBATIM)
  add_custom_target(${target}-compile ALL DEPENDS ${outputs})

  if(ARG_STATIC)
    add_library(${target} STATIC IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${static}" INTERFACE_LINK_LIBRARIES "pthread;dl;m")
  else()
    add_library(${target} SHARED IMPORTED GLOBAL)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${shared}" IMPORTED_SONAME lib${ARG_NAME}.so)
    if(NOT ARG_NO_INSTALL)
      ingot_install_model(${target} ${ARG_NAME} "${folder}")
    endif()
  endif()
  file(MAKE_DIRECTORY "${folder}") # CMake refuses an imported include folder that is not there yet.
  set_target_properties(${target} PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${folder}" INGOT_DIRECTORY "${folder}")
  add_dependencies(${target} ${target}-compile)
endfunction()
