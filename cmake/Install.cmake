# `cmake --install` lays out what the build folder has in bin/ and lib/.

include(CMakePackageConfigHelpers)
set(package_folder ${PROJECT_BINARY_DIR}/lib/cmake/ingot)
configure_file(cmake/ingotConfig.cmake ${package_folder}/ingotConfig.cmake COPYONLY)
write_basic_package_version_file(${package_folder}/ingotConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

# Without BUILD_WITH_INSTALL_RPATH, CMake pads the path with empty entries, which mean "here".
# The last is where pip puts NVRTC, seen from the wheel's folder.
set(search_path "$ORIGIN/../lib/ingot/libraries:$ORIGIN/../lib:$ORIGIN/../../nvidia/cuda_nvrtc/lib")
set_target_properties(ingot ingot-opt PROPERTIES INSTALL_RPATH ${search_path}
  BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS ingot ingot-opt)
# Conda's compilers add the toolchain's folder to the search path, unknown to CMake.
install(CODE "
  foreach(program ingot ingot-opt)
    file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/\${program}\" NEW_RPATH [[${search_path}]])
  endforeach()")
install(DIRECTORY ${INGOT_RESOURCE_DIR} DESTINATION lib PATTERN libingot_dnnl.* EXCLUDE)
# `--component Unspecified` installs all but this.
install(FILES ${INGOT_RESOURCE_DIR}/libingot_dnnl.so.3 DESTINATION lib/ingot COMPONENT onednn)
install(DIRECTORY ${package_folder} DESTINATION lib/cmake)
install(FILES LICENSE README.md DESTINATION share/ingot)
install(DIRECTORY docs examples runtime/python DESTINATION share/ingot PATTERN __pycache__ EXCLUDE)

# `--component libraries` adds the toolchain's libraries, for a prefix that has none of its own.
install(CODE "
  set(program [[$<TARGET_FILE:ingot>]])
  set(toolchain [[${LLVM_LIBRARY_DIR}]])
  set(nvrtc [[${NVRTC_LIBRARY}]])
  include([[${PROJECT_SOURCE_DIR}/cmake/InstallLibraries.cmake]])"
  COMPONENT libraries EXCLUDE_FROM_ALL)
