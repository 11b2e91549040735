#include "tune/replay/memory_image.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <regex>

#include "core/files.hpp"
#include "observe/symbols.hpp"

namespace breakeven::tuning {
namespace {

using observing::Recording;
using observing::Region;

char* pointer_to(uint64_t address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr): the program's own
}

/// The first argument that holds each word.
std::map<uint64_t, int> argument_words(const Recording& recording) {
  std::map<uint64_t, int> words;
  for (int number = 0; const std::vector<uint8_t>& argument : recording.arguments) {
    observing::for_each_word(argument,
                             [&](uint64_t word, size_t) { words.try_emplace(word, number); });
    ++number;
  }
  return words;
}

void add_allocation(const Region& region, int number, const std::map<uint64_t, int>& words,
                    std::vector<Segment>& segments) {
  const uint64_t end = region.address + region.bytes;
  for (uint64_t first = region.address; first < end;) {
    const auto next = words.upper_bound(first);
    const uint64_t last = next == words.end() ? end : lesser(end, next->first);
    const auto own = words.find(first);
    const int argument = own == words.end() ? -1 : own->second;
    segments.push_back({argument < 0 ? "memory that no argument points to"
                                     : fmt::format("argument {}", argument + 1),
                        number, argument, pointer_to(first), static_cast<int64_t>(last - first)});
    first = last;
  }
}

std::vector<Segment> segments_of(const Recording& recording, const std::vector<char*>& places) {
  const std::map<uint64_t, int> words = argument_words(recording);
  std::vector<Segment> segments;
  std::map<char*, char*> taken;
  for (int number = 0; number < std::ssize(places); ++number) {
    const Region& region = recording.regions[number];
    if (region.variable.empty()) {
      add_allocation(region, number, words, segments);
      taken[places[number]] = places[number] + region.bytes;
    } else if (!region.is_constant) {
      segments.push_back({region.variable, number, -1, places[number], region.bytes});
    }
  }
  for (const auto& [first, end] : pages_of(recording.regions, cuda::ReplayDevice::page)) {
    for (char* at = pointer_to(first); at < pointer_to(end);) {
      const auto next = taken.lower_bound(at);
      const bool is_last = next == taken.end() || next->first >= pointer_to(end);
      if (const int64_t bytes = (is_last ? pointer_to(end) : next->first) - at; bytes > 0)
        segments.push_back({.name = "memory outside every allocation",
                            .live = at,
                            .bytes = bytes,
                            .role = Segment::Role::unused});
      at = is_last ? pointer_to(end) : next->second;
    }
  }
  return segments;
}

}  // namespace

std::vector<cuda::Addresses> pages_of(const std::vector<Region>& regions, int64_t page) {
  std::vector<cuda::Addresses> each;
  for (const Region& region : regions) {
    if (region.variable.empty())
      each.emplace_back(region.address / page * page,
                        round_up(static_cast<int64_t>(region.address) + region.bytes, page));
  }
  std::ranges::sort(each);
  std::vector<cuda::Addresses> runs;
  for (const auto& [first, end] : each) {
    if (runs.empty() || runs.back().second < first) runs.emplace_back(first, end);
    runs.back().second = greater(runs.back().second, end);
  }
  return runs;
}

MemoryImage::MemoryImage(cuda::ReplayDevice& device, const Recording& recording) {
  for (const cuda::Addresses& run : pages_of(recording.regions, cuda::ReplayDevice::page))
    pages.push_back(device.map(run));
  for (const Region& region : recording.regions) {
    regions.push_back(region.variable.empty()
                          ? pointer_to(region.address)
                          : static_cast<char*>(device.variable(region.variable)));
    std::string_view bytes;
    const std::string path = std::filesystem::path(recording.store) / region.file();
    const Buffer file = map_file(path, bytes, false);
    if (std::ssize(bytes) != region.bytes) throw ValueError(fmt::format("{} is incomplete", path));
    device.copy(bytes.data(), regions.back(), region.bytes);
  }

  segments = segments_of(recording, regions);
  constexpr int64_t alignment = 256;
  int64_t total = alignment;
  for (const Segment& segment : segments) total += round_up(segment.bytes, alignment);
  copies = device.allocate(2 * total);
  const std::vector<std::string> types = observing::Signature::of(recording.entry).parameters;
  for (char* next = static_cast<char*>(copies.get()); Segment& segment : segments) {
    segment.start = next;
    segment.answer = next + total;
    next += round_up(segment.bytes, alignment);
    device.copy(segment.live, segment.start, segment.bytes);
    const bool has_type = segment.argument >= 0 && types.size() == recording.arguments.size();
    const std::optional<ElementFormat> format =
        has_type ? format_of(types[segment.argument]) : std::nullopt;
    segment.is_type_guessed = !format && segment.region >= 0;
    segment.format = format.value_or(ElementFormat());
    while ((reinterpret_cast<uintptr_t>(segment.live) | segment.bytes) % segment.format.bytes != 0)
      segment.format = {segment.format.bytes / 2};
  }
}

std::optional<ElementFormat> format_of(std::string type) {
  static const std::regex qualifiers(
      R"( ?\b(const|volatile|restrict|__restrict__|unsigned|signed)\b ?)");
  type = std::regex_replace(type, qualifiers, "");
  static const std::vector<std::pair<std::regex, ElementFormat>> formats = {
      {std::regex(R"((float[234]?|\S*complex<float>)\*)"), {4, 8}},
      {std::regex(R"((double[234]?|\S*complex<double>)\*)"), {8, 11}},
      {std::regex(R"((__half2?|c10::Half)\*)"), {2, 5}},
      {std::regex(R"((__nv_bfloat162?|c10::BFloat16)\*)"), {2, 8}},
      {std::regex(R"((u?char[234]?|bool)\*)"), {1}},
      {std::regex(R"(u?short[234]?\*)"), {2}},
      {std::regex(R"((u?int[234]?|long|long long)\*)"), {4}},
  };
  for (const auto& [pattern, format] : formats) {
    if (type.size() < 100 && std::regex_match(type, pattern)) return format;
  }
  return std::nullopt;
}

std::string name_of(const ElementFormat& format) {
  if (!format.is_float()) return "integers";
  return format.bytes == 2 && format.exponent_bits == 8 ? "bfloat16"
                                                        : fmt::format("float{}", 8 * format.bytes);
}

}  // namespace breakeven::tuning
