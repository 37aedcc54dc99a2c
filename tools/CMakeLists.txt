# The page's parts are joined here, and split where its data goes.
foreach(part page.html page.css page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ingot/page/${part})
  file(READ ingot/page/${part} ${part})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
string(REGEX REPLACE "PLANS_GO_HERE.*" "" INGOT_PAGE_HEAD "${page}")
string(REGEX REPLACE ".*PLANS_GO_HERE" "" INGOT_PAGE_TAIL "${page}")
configure_file(ingot/page/Template.h.in ${PROJECT_BINARY_DIR}/generated/tools/ingot/page/Template.h @ONLY)

add_executable(ingot
  ingot/Bench.cpp
  ingot/Check.cpp
  ingot/Commands.cpp
  ingot/Convert.cpp
  ingot/GraphFlags.cpp
  ingot/Inspect.cpp
  ingot/Job.cpp
  ingot/Main.cpp
  ingot/TrainFlags.cpp
  ingot/page/Page.cpp
  ingot/train/BatchRunner.cpp
  ingot/train/Checkpoint.cpp
  ingot/train/Dataset.cpp
  ingot/train/Initializer.cpp
  ingot/train/Log.cpp
  ingot/train/Plot.cpp
  ingot/train/Progress.cpp
  ingot/train/Ranks.cpp
  ingot/train/Schedule.cpp
  ingot/train/Setup.cpp
  ingot/train/Train.cpp)
target_include_directories(ingot SYSTEM PRIVATE ${MPI_INCLUDE_DIR})
ingot_use_mlir(ingot)
target_link_libraries(ingot PRIVATE IngotCompiler CLI11::CLI11)

add_executable(ingot-opt ingot-opt/Main.cpp)
ingot_use_mlir(ingot-opt)
target_link_libraries(ingot-opt PRIVATE IngotCompiler)

add_executable(adapt-onednn adapt-onednn/Main.cpp)
set_target_properties(adapt-onednn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(adapt-onednn PRIVATE IngotMLIR)
add_custom_command(OUTPUT ${INGOT_RESOURCE_DIR}/libingot_dnnl.so.3
  COMMAND adapt-onednn ${DNNL_LIBRARY} ${INGOT_RESOURCE_DIR}/libingot_dnnl.so.3
  DEPENDS adapt-onednn ${DNNL_LIBRARY})
add_custom_target(ingot_onednn DEPENDS ${INGOT_RESOURCE_DIR}/libingot_dnnl.so.3)
