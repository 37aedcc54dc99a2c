# What scikit-build-core builds. `./dev` brings the toolchain and compiles Ingot, so a wheel shares
# the checkout's build. This picks from the installation what the wheel holds.
cmake_minimum_required(VERSION 3.24)
project(ingot_wheel LANGUAGES NONE)

set(CMAKE_INSTALL_MESSAGE NEVER)
set(prefix ${CMAKE_BINARY_DIR}/prefix)
# The Python of the build has the modules with which `./dev` can do without conda.
cmake_path(GET Python_EXECUTABLE PARENT_PATH python)
add_custom_target(ingot ALL
  COMMAND ${CMAKE_COMMAND} -E env "PATH=${python}:$ENV{PATH}" ./dev install ${prefix}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/..
  USES_TERMINAL VERBATIM)

if(SKBUILD_PROJECT_NAME MATCHES onednn)
  install(FILES ${prefix}/lib/ingot/libingot_dnnl.so.3 DESTINATION ingot/lib/ingot)
  return()
endif()

install(PROGRAMS ${prefix}/bin/ingot DESTINATION ingot/bin)
install(DIRECTORY ${prefix}/lib/ingot DESTINATION ingot/lib
  PATTERN libingot_dnnl.* EXCLUDE PATTERN libnvrtc* EXCLUDE)
install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME ingot)
# CMake looks for packages beside each folder of the PATH, so an active environment is enough.
install(DIRECTORY ${prefix}/lib/cmake DESTINATION ${SKBUILD_DATA_DIR}/lib)
