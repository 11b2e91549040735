#include "io/content.hpp"

#include <fmt/ranges.h>

#include "core/shape.hpp"
#include "core/units.hpp"
#include "io/encoding.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"

namespace breakeven::io {
namespace {

void refuse_other_formats(const Content& content) {
  constexpr std::array<std::pair<std::string_view, const char*>, 8> formats{
      {{"PK\x03\x04", "a zip archive, such as .xlsx, .ods or .npz"},
       {"\xD0\xCF\x11\xE0", "an Excel workbook"},
       {"MATLAB 5.0", "a MATLAB .mat file"},
       {"MATLAB 7.3", "a MATLAB .mat file"},
       {"\x89HDF", "HDF5"},
       {"PAR1", "Parquet"},
       {"BZh", "packed with bzip2"},
       {"\xFD"
        "7zXZ",
        "packed with xz"}}};
  for (const auto& [magic, name] : formats) {
    if (content.bytes.starts_with(magic))
      content.refuse(fmt::format("it is {}; save it as CSV or .npy", name));
  }
  if (content.bytes.substr(0, 4096).find('\0') != std::string_view::npos)
    content.refuse("it is neither text, .npy nor gzip");
}

/// Pasting from a web page leaves no-break spaces between numbers, where a delimiter does not. They
/// also mark thousands.
void replace_no_break_spaces(std::string_view bytes) {
  constexpr std::string_view space = "\u00A0";
  const std::string_view head = bytes.substr(0, 1 << 16);
  const size_t first = head.find(space);
  if (first == std::string_view::npos || head.find_first_of(";\t,") != std::string_view::npos)
    return;
  if (is_number(Lines(head.substr(head.find_last_of("\r\n", first) + 1)).next().value_or(""), ','))
    return;
  for (size_t at = 0; (at = bytes.find(space, at)) != std::string_view::npos;)
    std::fill_n(const_cast<char*>(&bytes[at]), space.size(), ' ');
}

/// A quoted name may span lines. With spaces for those ends, each row is one line.
void join_quoted_lines(std::string_view bytes) {
  for (size_t at = 0; (at = bytes.find('"', at)) != std::string_view::npos; ++at) {
    if (at > 0 && !is_blank(bytes[at - 1]) && std::strchr(",;|", bytes[at - 1]) == nullptr)
      continue;
    const std::string_view cell =
        bytes.substr(at, closing_quote(bytes.substr(at, 4096)).value_or(0));
    at += cell.size();
    if (cell.find_first_of("\r\n") == std::string_view::npos) continue;
    // A stray quote in a comment must not swallow the rows below.
    const size_t line = bytes.find_last_of("\r\n", at - cell.size()) + 1;
    if (std::strchr("#%/", bytes[line]) != nullptr) continue;
    std::replace_if(const_cast<char*>(cell.begin()), const_cast<char*>(cell.end()), is_blank, ' ');
  }
}

}  // namespace

void Content::refuse(const std::string& cause) const {
  throw FileError(fmt::format("{}: {}", name, cause));
}

void Content::refuse(const char* place, const std::string& cause) const {
  const std::string_view before(bytes.data(), place);
  const std::string_view whole_lines = before.substr(0, before.find_last_of("\r\n") + 1);
  int64_t line = 1;
  for (Lines lines(whole_lines); lines.next();) ++line;
  const auto column = std::ranges::count_if(before.substr(whole_lines.size()),
                                            [](char byte) { return (byte & 0xC0) != 0x80; });
  throw FileError(fmt::format("{}:{}:{}: {}", name, line, column + 1, cause));
}

void Content::skip_comment(std::string_view comment) {
  ++comments;
  if (has_digit(comment)) ++comments_with_digits;
}

Array Content::allocate(const Dims& shape, DType dtype, bool is_column_major) const {
  double size = size_of(dtype);
  for (const int64_t extent : shape) size *= static_cast<double>(greater<int64_t>(extent, 1));
  const int64_t most =
      size < mebibyte ? options.max_bytes : lesser(options.max_bytes, available_host_memory());
  if (size > static_cast<double>(most)) {
    throw MemoryError(fmt::format("{}: a {} matrix of {} needs {}, and there is room for {}", name,
                                  fmt::join(shape, " x "), name_of(dtype),
                                  format_bytes(static_cast<int64_t>(lesser(size, 0x1p62))),
                                  format_bytes(most)));
  }
  const Buffer memory = allocate_host(element_count(shape) * size_of(dtype));
  return {{memory.get(), dtype, shape,
           is_column_major ? column_major_strides(shape) : row_major_strides(shape)},
          memory};
}

void Content::replace_with(std::string text) {
  const auto kept = std::make_shared<std::string>(std::move(text));
  bytes = *kept;
  owner = kept;
}

Array read_matrix(Content& content) {
  if (is_gzip(content.bytes)) unpack_gzip(content);
  if (content.bytes.starts_with(npy_magic) && !content.options.is_strict) return read_npy(content);
  if (content.bytes.starts_with("\xEF\xBB\xBF")) content.bytes.remove_prefix(3);
  if (content.bytes.starts_with("\xFF\xFE") || content.bytes.starts_with("\xFE\xFF"))
    content.replace_with(as_utf8(std::string(content.bytes)));
  refuse_other_formats(content);
  if (content.bytes.ends_with('\x1A')) content.bytes.remove_suffix(1);  // DOS's end of file
  replace_no_break_spaces(content.bytes);
  if (content.options.is_strict) return read_text(content);
  if (is_matrix_market(content.bytes)) return read_matrix_market(content);
  join_quoted_lines(content.bytes);
  return read_text(content);
}

}  // namespace breakeven::io
