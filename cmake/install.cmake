# `cmake --install` gives the command, the library and a package for find_package(breakeven), which
# can be moved. In a wheel the same folders lie inside the Python package.
include(CMakePackageConfigHelpers)
include(cmake/notices.cmake)

set(programs breakeven_cli breakeven-worker)
set(own_folders "$ORIGIN/../lib:$ORIGIN/../lib/breakeven")
# CMake pads a path that it will rewrite with empty entries, which mean the user's current folder.
set_target_properties(breakeven ${programs} PROPERTIES
  INSTALL_RPATH "${own_folders}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)

if(BREAKEVEN_CUDA)
  install(TARGETS breakeven-observer DESTINATION $<IF:$<BOOL:${SKBUILD}>,breakeven/lib,lib>)
endif()

if(SKBUILD)
  # The dependencies stay where they are, unless auditwheel then puts them in the wheel.
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS breakeven ${programs} LIBRARY DESTINATION breakeven/lib RUNTIME DESTINATION breakeven/bin)
  install(TARGETS _core DESTINATION breakeven)
  install(FILES python/_breakeven_command.py DESTINATION .)
  install_notices(${SKBUILD_METADATA_DIR}/licenses dlpack nanobind)
  return()
endif()

if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
install(TARGETS breakeven EXPORT breakeven RUNTIME_DEPENDENCY_SET needed LIBRARY DESTINATION lib)
install(TARGETS ${programs} RUNTIME DESTINATION bin)
# What is not part of every Linux system goes along, in a folder of its own.
install(RUNTIME_DEPENDENCY_SET needed DESTINATION lib/breakeven
  PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|m|dl|rt|pthread|stdc\\+\\+|gcc_s)\\.so)" POST_EXCLUDE_REGEXES "^/(usr/)?lib")
foreach(binary IN ITEMS lib/libbreakeven.so bin/breakeven bin/breakeven-worker)
  install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${binary}\" NEW_RPATH \"${own_folders}\")")
endforeach()
install(FILES LICENSE DESTINATION share/licenses/breakeven)
install_notices(share/licenses/breakeven)
install(DIRECTORY include/ DESTINATION include)
install(EXPORT breakeven NAMESPACE breakeven:: FILE breakevenConfig.cmake DESTINATION lib/cmake/breakeven)
write_basic_package_version_file(breakevenConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/breakevenConfigVersion.cmake DESTINATION lib/cmake/breakeven)
