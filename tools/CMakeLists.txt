# The page's parts are joined here, and split where its data goes.
foreach(part page.html page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ingot/${part})
  file(READ ingot/${part} ${part})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
string(REGEX REPLACE "PLANS_GO_HERE.*" "" INGOT_PAGE_HEAD "${page}")
string(REGEX REPLACE ".*PLANS_GO_HERE" "" INGOT_PAGE_TAIL "${page}")
configure_file(ingot/Template.h.in ${PROJECT_BINARY_DIR}/generated/tools/ingot/Template.h @ONLY)

add_executable(ingot)
ingot_add_folders(ingot ingot)
ingot_use_mlir(ingot)
target_link_libraries(ingot PRIVATE IngotCompiler CLI11::CLI11)

add_executable(ingot-opt ingot-opt/Main.cpp)
ingot_use_mlir(ingot-opt)
target_link_libraries(ingot-opt PRIVATE IngotCompiler)

add_executable(adapt-onednn dev/AdaptOneDnn.cpp)
set_target_properties(adapt-onednn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(adapt-onednn PRIVATE IngotMLIR)
add_custom_command(OUTPUT ${INGOT_RESOURCE_DIR}/libingot_dnnl.so.3
  COMMAND adapt-onednn ${DNNL_LIBRARY} ${INGOT_RESOURCE_DIR}/libingot_dnnl.so.3
  DEPENDS adapt-onednn ${DNNL_LIBRARY})
add_custom_target(ingot_onednn DEPENDS ${INGOT_RESOURCE_DIR}/libingot_dnnl.so.3)
