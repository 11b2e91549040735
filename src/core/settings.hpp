// What the environment sets.
#pragma once

#include <optional>
#include <string_view>

#include <filesystem>
#include "core/portable.hpp"

namespace breakeven {

/// Reads "1073741824", "512M", "1.5 GiB" and the like. K, M, G and T are powers of 1024.
std::optional<int64_t> parse_bytes(std::string_view text);

/// The folder above that of this library: it has bin/, and in a wheel lies beside nvidia/.
const std::filesystem::path& install_folder();

/// Whether BREAKEVEN_INT8 asks for cuBLAS, also where breakeven has a kernel of its own.
bool prefers_cublas_int8();

/// Where breakeven stores what it has measured. It may not exist yet.
std::filesystem::path cache_folder();

/// BREAKEVEN_GPU_MEMORY, read at each call. Throws ValueError where it is not a size.
std::optional<int64_t> gpu_memory_setting();

}  // namespace breakeven
