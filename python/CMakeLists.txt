find_package(dlpack REQUIRED)

nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  devices.cpp files.cpp module.cpp operations.cpp questions.cpp totals.cpp)

# From Python's objects to a call, which the tests' module needs too.
add_library(python_calls STATIC arrays.cpp call.cpp gil.cpp scalars.cpp)
set_target_properties(python_calls PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(python_calls PUBLIC breakeven_internal dlpack::dlpack nanobind-static-abi3)
target_include_directories(python_calls INTERFACE .)
target_include_directories(python_calls SYSTEM PUBLIC ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(_core PRIVATE python_calls)

# build/python is importable: the module, beside links to the package's sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/breakeven)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/breakeven
  breakeven/*.py breakeven/*.pyi breakeven/py.typed)
foreach(name IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/breakeven/${name} ${package}/${name} SYMBOLIC)
endforeach()
add_custom_target(python_package DEPENDS _core)
