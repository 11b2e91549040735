# `cmake --install` gives the command, the library and a package for find_package(breakeven).
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/breakeven)
set_target_properties(breakeven PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(breakeven_cli breakeven-worker PROPERTIES
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}" INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS breakeven EXPORT breakeven)
install(TARGETS breakeven_cli breakeven-worker)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT breakeven NAMESPACE breakeven:: FILE breakevenConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(breakevenConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/breakevenConfigVersion.cmake DESTINATION ${package_dir})
