# Copies what `program` loads from the folder `toolchain`, each under the name that it is asked for.

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" DIRECTORIES "${toolchain}"
  RESOLVED_DEPENDENCIES_VAR needed CONFLICTING_DEPENDENCIES_PREFIX twice)
# The program opens NVRTC only when it needs it, and NVRTC opens its builtins.
file(REAL_PATH "${nvrtc}" nvrtc)
cmake_path(GET nvrtc PARENT_PATH cuda)
file(GLOB builtins "${cuda}/libnvrtc-builtins.so.*")
list(FILTER builtins INCLUDE REGEX "so\\.[0-9]+\\.[0-9]+$")
string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" nvrtc "${nvrtc}")

set(folder "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/ingot/libraries")
file(REMOVE_RECURSE "${folder}")
file(MAKE_DIRECTORY "${folder}")
foreach(library IN LISTS needed twice_FILENAMES nvrtc builtins)
  cmake_path(GET library FILENAME name)
  if(EXISTS "${toolchain}/${name}")
    file(COPY_FILE "${toolchain}/${name}" "${folder}/${name}")
  endif()
endforeach()
