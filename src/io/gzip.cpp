#include "io/gzip.hpp"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>

#include "core/units.hpp"
#include "io/content.hpp"

namespace breakeven::io {
namespace {

constexpr int gzip_window = 16 + MAX_WBITS;
/// Between two chances to hear Ctrl-C.
constexpr size_t most_at_once = size_t{1} << 26;

}  // namespace

bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

void unpack_gzip(Content& content) {
  z_stream stream{};
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ending(&stream, inflateEnd);
  // Half the memory at most, since the matrix is still to come.
  const auto most =
      static_cast<size_t>(lesser(content.options.max_bytes, available_host_memory() / 2));
  std::unique_ptr<char, decltype(&std::free)> text(nullptr, std::free);
  size_t capacity = 0;
  size_t filled = 0;
  for (std::string_view rest = content.bytes;;) {
    content.poll();
    if (filled == capacity) {
      if (capacity >= most)
        throw MemoryError(fmt::format("{}: it unpacks to over {}, for which there is no room",
                                      content.name, format_bytes(static_cast<int64_t>(most))));
      capacity = lesser(most, 2 * capacity + 65536);
      // realloc moves a large block's pages, where a vector would copy them.
      auto* grown = static_cast<char*>(std::realloc(text.get(), capacity));
      if (grown == nullptr) throw std::bad_alloc();
      std::ignore = text.release();
      text.reset(grown);
    }
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = lesser(rest.size(), most_at_once);
    stream.next_out = reinterpret_cast<Bytef*>(text.get() + filled);
    stream.avail_out = lesser(capacity - filled, most_at_once);
    const int status = inflate(&stream, Z_NO_FLUSH);
    rest = {reinterpret_cast<const char*>(stream.next_in), rest.end()};
    filled = reinterpret_cast<char*>(stream.next_out) - text.get();
    if (status == Z_STREAM_END && rest.find_first_not_of('\0') == std::string_view::npos) break;
    if (status == Z_STREAM_END) inflateReset(&stream);
    if (status != Z_STREAM_END && status != Z_OK)
      content.refuse(stream.msg != nullptr ? fmt::format("its gzip data is damaged: {}", stream.msg)
                                           : "its gzip data is cut short");
  }
  content.bytes = {text.get(), filled};
  content.owner = std::move(text);
}

std::string gzipped(std::string_view bytes) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, gzip_window, MAX_MEM_LEVEL - 1,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> ending(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  return packed;
}

}  // namespace breakeven::io
