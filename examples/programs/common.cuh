// What these programs share. Nothing in them knows of breakeven.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

inline std::vector<float> random_floats(size_t count) {
  std::vector<float> values(count);
  unsigned state = count;
  for (float& value : values)
    value = static_cast<float>((state = state * 1664525 + 1013904223) >> 8) / (1 << 24);
  return values;
}

template <class T>
T* on_gpu(size_t count) {
  T* array = nullptr;
  check(cudaMalloc(&array, count * sizeof(T)));
  return array;
}

template <class T>
T* on_gpu(const std::vector<T>& values) {
  T* array = on_gpu<T>(values.size());
  check(cudaMemcpy(array, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return array;
}

template <class T>
void print_first(const T* array) {
  T first;
  check(cudaMemcpy(&first, array, sizeof first, cudaMemcpyDeviceToHost));
  std::printf("the first entry is %g\n", static_cast<float>(first));
}
