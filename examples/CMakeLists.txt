cmake_minimum_required(VERSION 3.20)
project(product CXX)

find_package(breakeven REQUIRED)
add_executable(product product.cpp)
target_link_libraries(product breakeven::breakeven)
add_executable(measure measure.cpp)
target_link_libraries(measure breakeven::breakeven)
