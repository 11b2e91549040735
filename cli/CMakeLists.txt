find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(breakeven_cli ${sources})
set_target_properties(breakeven_cli PROPERTIES OUTPUT_NAME breakeven)
target_link_libraries(breakeven_cli PRIVATE breakeven_internal CLI11::CLI11)
# Parsing arguments takes no time, and CLI11 takes long to optimise.
target_compile_options(breakeven_cli PRIVATE -O1)

add_executable(breakeven-worker worker/main.cpp)
target_link_libraries(breakeven-worker PRIVATE breakeven_internal)
add_dependencies(breakeven_cli breakeven-worker)
