find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(simdutf REQUIRED)
find_package(ZLIB REQUIRED)
find_package(FastFloat REQUIRED)
# A private copy, so that its threads and settings are not those of NumPy's or the program's own.
find_library(OPENBLAS_LIBRARY libopenblas.a REQUIRED)

set(folders core numeric cpu plan engine ops io measure observe tune tune/* report)
list(TRANSFORM folders APPEND /*.cpp)
file(GLOB sources CONFIGURE_DEPENDS ${folders})

add_library(breakeven SHARED ${sources} cuda/architecture.cpp cuda/requirements.cpp)
add_library(breakeven::breakeven ALIAS breakeven)
target_compile_features(breakeven PUBLIC cxx_std_20)
target_include_directories(breakeven
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE .)
target_include_directories(breakeven SYSTEM PRIVATE
  ${FOUND_inja_inja_hpp} ${FOUND_cblas_h})
target_compile_definitions(breakeven PRIVATE
  BREAKEVEN_VERSION="${PROJECT_VERSION}" EIGEN_DONT_PARALLELIZE
  # The kernels gain nothing from the targets between SSE2, AVX2 and AVX-512.
  "$<$<COMPILE_LANGUAGE:CXX>:HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|(HWY_AVX3-1))>")
target_compile_options(breakeven PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd;-fno-math-errno;-fno-semantic-interposition>")
target_link_options(breakeven PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined
  LINKER:--exclude-libs,libopenblas.a
  # The pool's threads outlive a dlclose.
  LINKER:-z,nodelete)
target_link_libraries(breakeven PRIVATE
  Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json FastFloat::fast_float hwy::hwy simdutf::simdutf ZLIB::ZLIB
  Threads::Threads
  ${OPENBLAS_LIBRARY} ${CMAKE_DL_LIBS})

# A linker with a sysroot does not look for the dependencies along the library's run path.
cmake_path(GET OPENBLAS_LIBRARY PARENT_PATH dependencies)
target_link_options(breakeven INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${dependencies}>)

# For BE_EMBED in `source`: the files that follow, each by its path from the project's root.
function(embed source)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ REGEX "^[^/]")
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${ARGN}"
    COMPILE_OPTIONS "-Wa,-I${PROJECT_SOURCE_DIR};-Wa,-I${PROJECT_BINARY_DIR}")
endfunction()
embed(plan/profile.cpp profiles/h100.json)
embed(tune/source/compiler.cpp src/tune/source/describe.cuh.in)

# The chart library of the HTML report comes from Python's plotly package.
find_file(PLOTLY_JS plotly.min.js REQUIRED
  PATH_SUFFIXES plotly/package_data lib/python3.12/site-packages/plotly/package_data)
configure_file(${PLOTLY_JS} ${PROJECT_BINARY_DIR}/plotly.min.js COPYONLY)
file(GLOB page_files report/page/*)
embed(report/html.cpp ${page_files} ${PROJECT_BINARY_DIR}/plotly.min.js)

# The command, the Python module and the tests also use the headers under src/.
add_library(breakeven_internal INTERFACE)
target_include_directories(breakeven_internal INTERFACE .)
target_link_libraries(breakeven_internal INTERFACE
  breakeven Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json)

if(NOT BREAKEVEN_CUDA)
  target_sources(breakeven PRIVATE cuda/absent.cpp)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # Machine code serves the later cards of its family; PTX serves those yet to come.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 90-real 100-real 110-real 120)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)
file(GLOB gpu_sources CONFIGURE_DEPENDS cuda/*.cpp cuda/*.cu)
list(FILTER gpu_sources EXCLUDE REGEX "absent|architecture|requirements|hopper")
target_sources(breakeven PRIVATE ${gpu_sources})
set_target_properties(breakeven PROPERTIES
  CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}" CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY None)
target_compile_options(breakeven PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--compress-mode=size>")
# cudart is static and cuBLAS is loaded on first use, so one binary runs with or without a driver.
target_link_libraries(breakeven PRIVATE CUDA::cudart_static)

# Hopper's own instructions compile for it alone.
add_library(hopper OBJECT cuda/hopper.cu)
set_target_properties(hopper PROPERTIES CUDA_ARCHITECTURES 90a-real CUDA_STANDARD 20)
target_include_directories(hopper PRIVATE . ../include)
target_include_directories(hopper SYSTEM PRIVATE ${FOUND_cute_tensor_hpp})
target_compile_options(hopper PRIVATE --expt-relaxed-constexpr)
target_link_libraries(breakeven PRIVATE hopper)
