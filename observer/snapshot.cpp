#include "snapshot.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace breakeven::observing {
namespace {

namespace fs = std::filesystem;

constexpr int64_t mebibyte = 1 << 20;
constexpr size_t most_regions = 4096;

std::string in_mebibytes(uint64_t bytes) { return std::to_string(bytes / mebibyte + 1) + " MiB"; }

}  // namespace

void Snapshot::read(const Region& region, const std::function<void(Part, int64_t)>& take) {
  constexpr int64_t part = 8 * mebibyte;
  for (int64_t first = 0; first < region.bytes; first += part) {
    buffer_.resize(std::min(part, region.bytes - first));
    if (BE_CUDA(cuMemcpyDtoHAsync)(buffer_.data(), region.address + first, buffer_.size(),
                                   stream_) != CUDA_SUCCESS ||
        BE_CUDA(cuStreamSynchronize)(stream_) != CUDA_SUCCESS)
      throw Unrecordable("its memory could not be read");
    take(buffer_, first);
  }
}

/// Whether it is an address in CUDA's memory.
bool Snapshot::follow(uint64_t word) {
  const auto known = ends_.upper_bound(word);
  if (known != ends_.begin() && word < std::prev(known)->second) return true;
  CUdeviceptr start = 0;
  size_t bytes = 0;
  if (BE_CUDA(cuMemGetAddressRange)(&start, &bytes, word) != CUDA_SUCCESS) return false;
  CUmemorytype type = CU_MEMORYTYPE_DEVICE;
  BE_CUDA(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word);
  if (type == CU_MEMORYTYPE_HOST && bytes > mebibyte)
    throw Unrecordable("it reaches into host memory, which a replay would not time truly");
  if (ends_.size() == most_regions)
    throw Unrecordable("it reaches more than " + std::to_string(most_regions) + " allocations");
  ends_[start] = start + bytes;
  recording_.regions.push_back({start, static_cast<int64_t>(bytes)});
  return true;
}

void Snapshot::find_regions() {
  std::vector<Region>& regions = recording_.regions;
  for (const std::vector<uint8_t>& argument : recording_.arguments)
    for_each_word(argument, [&](uint64_t word, size_t) { follow(word); });
  for (size_t i = 0; i < regions.size(); ++i) {
    // A process's allocations lie within a few TiB, which spares the driver nearly every word.
    constexpr uint64_t reach = uint64_t{1} << 41;
    Region region = regions[i];
    const uint64_t lowest = std::max(region.address, reach + (uint64_t{1} << 32)) - reach;
    read(region, [&](Part part, int64_t first) {
      region.before += digest_of(part, first);
      for_each_word(part, [&](uint64_t word, size_t) {
        if (word - lowest < 2 * reach) [[unlikely]]
          region.holds_pointers |= follow(word);
      });
    });
    regions[i] = region;
  }
}

void Snapshot::store() {
  const fs::path store = recording_.store;
  uint64_t needed = 0;
  for (const Region& region : recording_.regions)
    needed += fs::exists(store / region.file()) ? 0 : region.bytes;
  // The program may need the rest.
  if (const uint64_t room = fs::space(store).available / 2; needed > room) {
    throw Unrecordable(
        "its memory of " + in_mebibytes(needed) + " is more than half of what is free in " +
        store.parent_path().parent_path().string() + "; TMPDIR names another folder");
  }
  for (const Region& region : recording_.regions) {
    if (fs::exists(store / region.file())) continue;
    const fs::path partial = store / std::to_string(getpid());
    std::ofstream file(partial, std::ios::binary);
    read(region, [&](Part part, int64_t) {
      file.write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
    });
    if (!file.flush()) throw Unrecordable("its memory could not be written to " + store.string());
    fs::rename(partial, store / region.file());
  }
}

void Snapshot::digest_results() {
  for (Region& region : recording_.regions)
    read(region, [&](Part part, int64_t first) { region.after += digest_of(part, first); });
}

}  // namespace breakeven::observing
