#include <fmt/format.h>

#include <charconv>
#include <vector>

#include "core/matrix.hpp"
#include "core/visit.hpp"
#include "io/text.hpp"

namespace breakeven::io {
namespace {

constexpr int longest_element = 32;

template <class Element>
char* put(char* at, Element element) {
  char* end = std::to_chars(at, at + longest_element, value_of(element)).ptr;
  // Without a point, a whole float would read back as an integer.
  if (std::is_floating_point_v<Element> &&
      std::string_view(at, end).find_first_of(".en") == std::string_view::npos) {
    *end++ = '.';
    *end++ = '0';
  }
  return end;
}

}  // namespace

void write_text(const ConstView& view, const std::function<void(std::string_view)>& write) {
  if (view.shape.empty()) return write(format_element(view, {}) + "\n");
  const ConstMatrix matrix = matrix_of(view);
  write(fmt::format("{} {}\n", matrix.rows, matrix.cols));
  std::vector<char> buffer(256 * kibibyte);
  char* at = buffer.data();
  const auto end_with = [&](char separator) {
    *at++ = separator;
    if (buffer.data() + buffer.size() - at > longest_element + 3) return;
    write({buffer.data(), at});
    at = buffer.data();
  };
  visit(matrix.dtype, [&](auto tag) {
    for (int64_t row = 0; row < matrix.rows; ++row) {
      for (int64_t col = 0; col < matrix.cols; ++col) {
        at = put(at, *matrix.at<BE_TYPE(tag)>(row, col));
        end_with(' ');
      }
      end_with('\n');
    }
  });
  write({buffer.data(), at});
}

std::string format_element(const ConstView& array, const Dims& index) {
  std::array<char, longest_element + 2> text{};
  return {text.data(), visit(array.dtype, [&](auto tag) {
            return put(text.data(), static_cast<const BE_TYPE(tag)*>(
                                        array.data)[offset_of(index, array.strides)]);
          })};
}

}  // namespace breakeven::io
