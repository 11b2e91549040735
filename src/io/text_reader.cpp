#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/portable.hpp"
#include "core/units.hpp"
#include "io/text.hpp"

namespace breakeven::io {
namespace {

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

bool is_whole(std::string_view word) {
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  return !word.empty() && std::ranges::all_of(word, [](char c) { return c >= '0' && c <= '9'; });
}

/// The words of a text, with the line that each is on.
class Words {
 public:
  explicit Words(std::string_view text) : at_(text.begin()), end_(text.end()), line_start_(at_) {}

  /// Empty at the end.
  std::string_view next() {
    for (; at_ != end_ && is_space(*at_); ++at_) {
      const bool is_lone_return = *at_ == '\r' && (at_ + 1 == end_ || at_[1] != '\n');
      if (*at_ != '\n' && !is_lone_return) continue;
      ++line_;
      line_start_ = at_ + 1;
    }
    const char* first = at_;
    while (at_ != end_ && !is_space(*at_)) ++at_;
    return {first, at_};
  }

  int64_t line() const { return line_; }
  int64_t column(std::string_view word) const { return word.data() - line_start_ + 1; }

 private:
  const char* at_;
  const char* end_;
  const char* line_start_;
  int64_t line_ = 1;
};

template <class Number>
Number parse_number(std::string_view word, const Words& words, const std::string& name) {
  std::string_view digits = word;
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  Number value{};
  const auto [end, status] = fast_float::from_chars(digits.begin(), digits.end(), value);
  const bool underflows =
      status == std::errc::result_out_of_range && !std::is_integral_v<Number> && value == 0;
  if (end == digits.end() && (status == std::errc{} || underflows)) return value;
  const std::string fault =
      end == digits.end() ? fmt::format("is out of the range of {}", name_of(dtype_of<Number>()))
                          : "is not a number";
  throw FileError(fmt::format("{}:{}:{}: {:?} {}", name, words.line(), words.column(word),
                              word.substr(0, 40), fault));
}

/// How the words of a text fall into lines.
struct Layout {
  int64_t values = 0;
  int64_t lines = 0;  ///< that are not blank
  int64_t first_width = 0;
  int64_t odd_line = 0;  ///< the first with another width
  int64_t odd_width = 0;
  bool has_reals = false;
  std::optional<Dims> size;  ///< the first two words, where they could be one
};

Layout survey(std::string_view text, const std::string& name) {
  Layout layout;
  Dims leading;
  Words words(text);
  for (std::string_view word = words.next(); !word.empty(); ++layout.lines) {
    const int64_t line = words.line();
    int64_t width = 0;
    for (; !word.empty() && words.line() == line; word = words.next(), ++width) {
      if (!is_whole(word)) {
        parse_number<double>(word, words, name);
        layout.has_reals = true;
      } else if (layout.values + width < 2 && word[0] != '-' && word.size() < 15) {
        leading.push_back(parse_number<int64_t>(word, words, name));
      }
    }
    layout.values += width;
    if (layout.lines == 0) layout.first_width = width;
    if (width != layout.first_width && layout.odd_line == 0) {
      layout.odd_line = line;
      layout.odd_width = width;
    }
  }
  if (leading.size() == 2) layout.size = leading;
  return layout;
}

bool size_matches(const Layout& layout) {
  return layout.size && Int128{(*layout.size)[0]} * (*layout.size)[1] == layout.values - 2;
}

bool has_size_line(const Layout& layout, const std::string& name) {
  if (!layout.size) return false;
  const bool is_rectangle = layout.odd_line == 0;
  if (!is_rectangle) return layout.first_width == 2 || size_matches(layout);
  // The lines also read as a matrix. That is the likely meaning, unless the first two numbers
  // count the values, or the second is the width of two that the rows have.
  if (size_matches(layout) && layout.first_width == 2 && layout.lines != 2) return true;
  if (!size_matches(layout) && (layout.first_width != 2 || (*layout.size)[1] != 2)) return false;
  throw FileError(fmt::format(
      "{}: '{} {}' could be the size or the first values; add --size-line yes or --size-line no",
      name, (*layout.size)[0], (*layout.size)[1]));
}

Dims shape_of(const Layout& layout, bool is_sized, const std::string& name) {
  if (!is_sized) {
    if (layout.odd_line == 0) return {layout.lines, layout.first_width};
    throw FileError(fmt::format("{}:{}: this row has {} but the first has {}", name,
                                layout.odd_line, count_of(layout.odd_width, "value"),
                                layout.first_width));
  }
  if (!layout.size) {
    throw FileError(
        fmt::format("{}: the file must start with two whole numbers, 'rows cols'", name));
  }
  if (size_matches(layout)) return *layout.size;
  const Dims& size = *layout.size;
  throw FileError(
      fmt::format("{}: the size line says {} x {}, which is {} values, but the file holds {}", name,
                  size[0], size[1], Int128{size[0]} * size[1], layout.values - 2));
}

template <class Number>
Array read_values(Words words, const Dims& shape, const std::string& name) {
  Array matrix(shape, dtype_of<Number>());
  std::generate_n(matrix.data<Number>(), element_count(shape),
                  [&] { return parse_number<Number>(words.next(), words, name); });
  return matrix;
}

}  // namespace

Scalar parse_scalar(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
  const auto reads_as = [&](auto& value) {
    const auto [end, status] = fast_float::from_chars(digits.begin(), digits.end(), value);
    return status == std::errc{} && end == digits.end();
  };
  if (int64_t value = 0; reads_as(value)) return value;
  if (uint64_t value = 0; reads_as(value)) return value;
  if (double value = 0; !is_whole(text) && reads_as(value)) return value;
  throw ValueError(fmt::format("{:?} is not a number of at most 64 bits", text));
}

Array parse_text(std::string_view text, const std::string& name, SizeLine size_line) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    throw FileError(fmt::format("{}: the file is UTF-16; save it as UTF-8", name));
  }
  const Layout layout = survey(text, name);
  if (layout.values == 0) throw FileError(fmt::format("{}: the file holds no numbers", name));
  const bool is_sized =
      size_line == SizeLine::detect ? has_size_line(layout, name) : size_line == SizeLine::yes;
  const Dims shape = shape_of(layout, is_sized, name);
  Words words(text);
  if (is_sized) {
    words.next();
    words.next();
  }
  return layout.has_reals ? read_values<double>(words, shape, name)
                          : read_values<int64_t>(words, shape, name);
}

}  // namespace breakeven::io
