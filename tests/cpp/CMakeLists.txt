find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(breakeven_tests ${sources})
target_link_libraries(breakeven_tests PRIVATE stand_ins GTest::gmock_main)
target_compile_options(breakeven_tests PRIVATE -O0)
add_test(NAME breakeven_tests COMMAND breakeven_tests)
embed(stored_test.cpp tests/stored/profile-1.json tests/stored/journal-1.jsonl)
