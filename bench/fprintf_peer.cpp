// The usual way to write a matrix as text.
#include <cstdint>
#include <cstdio>

template <class T>
void write_rows(const char* path, const T* values, std::int64_t n, const char* format) {
  std::FILE* file = std::fopen(path, "w");
  std::fprintf(file, "%ld %ld\n", n, n);
  for (std::int64_t row = 0; row < n; ++row) {
    for (std::int64_t col = 0; col < n; ++col) std::fprintf(file, format, values[row * n + col]);
    std::fputc('\n', file);
  }
  std::fclose(file);
}

extern "C" void write_int64(const char* path, const std::int64_t* values, std::int64_t n) {
  write_rows(path, values, n, "%ld ");
}
extern "C" void write_float64(const char* path, const double* values, std::int64_t n) {
  write_rows(path, values, n, "%.17g ");
}
