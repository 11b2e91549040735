# CUDA loads this into a user's program. It links to nothing that the program might have in another
# version, and finds the driver and CUPTI as it runs.
find_package(CUDAToolkit 13 REQUIRED)
set(wheel lib/python3.12/site-packages/nvidia/cu13 nvidia/cu13)
list(TRANSFORM wheel APPEND /include)
find_path(CUPTI_HEADERS cupti.h REQUIRED HINTS ${CUDAToolkit_INCLUDE_DIRS}
  ${CUDAToolkit_LIBRARY_ROOT}/extras/CUPTI/include PATH_SUFFIXES ${wheel})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(breakeven-observer MODULE ${sources} ../src/observe/symbols.cpp)
set_target_properties(breakeven-observer PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_include_directories(breakeven-observer PRIVATE ../src)
target_include_directories(breakeven-observer SYSTEM PRIVATE
  ${CUPTI_HEADERS} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(breakeven-observer PRIVATE
  nlohmann_json::nlohmann_json pthread ${CMAKE_DL_LIBS})
target_link_options(breakeven-observer PRIVATE -static-libstdc++ LINKER:--no-undefined
  LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(breakeven_cli breakeven-observer)

# So that the command finds it in a checkout.
if(EXISTS ${CUPTI_HEADERS}/../lib/libcupti.so.13)
  file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  file(CREATE_LINK ${CUPTI_HEADERS}/../lib/libcupti.so.13
    ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libcupti.so.13 SYMBOLIC)
endif()
