// What GCC 13's headers and oneDNN want from a newer libstdc++. With this in each binary, that of
// Ubuntu 22.04 or Debian 12 serves too, as it must when another module has loaded it first.
#include <exception>
#include <ios>
#include <string>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 13
template void std::string::_M_replace_cold(char*, size_type, const char*, size_type, size_type);

extern "C" [[gnu::visibility("hidden")]] void streams_are_ready() asm(
    "_ZSt21ios_base_library_initv");
void streams_are_ready() {}
static const std::ios_base::Init ready_streams;
#endif

extern "C" [[gnu::weak]] void end_in_noexcept(void* /*exception*/) asm("__cxa_call_terminate");
void end_in_noexcept(void* /*exception*/) { std::terminate(); }
