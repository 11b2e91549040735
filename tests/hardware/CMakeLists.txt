add_library(stand_ins STATIC
  simulated_backend.cpp simulated_gpu.cpp simulated_instruments.cpp steering.cpp)
target_include_directories(stand_ins PUBLIC ..)
target_link_libraries(stand_ins PUBLIC breakeven_internal)

if(BREAKEVEN_PYTHON)
  nanobind_add_module(stand_in_hardware STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS module.cpp)
  target_link_libraries(stand_in_hardware PRIVATE stand_ins python_calls)
  set_target_properties(stand_in_hardware PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
endif()
