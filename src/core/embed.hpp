#pragma once

#include <string_view>

/// Defines name(), which returns a file as it was at build time. CMake says where the assembler
/// looks for it, and that the source depends on it.
#define BE_EMBED(name, file)                                                                      \
  asm(".pushsection .rodata\n" #name "_begin: .incbin \"" file "\"\n" #name "_end: .popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char name##_begin[], name##_end[];               \
  static std::string_view name() { return {name##_begin, name##_end}; }
