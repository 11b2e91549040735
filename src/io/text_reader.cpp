// Tells a size line from data, and reads the rest.
#include <fmt/format.h>

#include "core/shape.hpp"
#include "core/units.hpp"
#include "io/dialect.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"

namespace breakeven::io {
namespace {

/// The first two values, as far as they could be sizes.
Dims leading_sizes(std::string_view body) {
  Dims sizes;
  for (Lines lines(body); const auto whole = lines.next();) {
    for (std::string_view line = content_of(*whole, ' ');
         count_cells(line.substr(0, 4096), ' ') > 0;) {
      const std::string_view cell = take_cell(line, ' ');
      if (cell.size() > 14 || cell.find_first_not_of("0123456789") != std::string_view::npos)
        return sizes;
      sizes.push_back(Number::parse(cell, '.').whole);
      if (sizes.size() == 2) return sizes;
    }
  }
  return sizes;
}

class SizeLine {
 public:
  SizeLine(const Content& content, std::string_view text, const Body& body)
      : content_(content), text_(text), body_(body), sizes_(leading_sizes(text)) {
    const bool pair_matches =
        sizes_.size() == 2 && Int128{sizes_[0]} * sizes_[1] == body.values() - 2;
    const bool is_single = !content.options.is_strict && body.width() == 1 && !sizes_.empty() &&
                           (Int128{sizes_[0]} * sizes_[0] == body.values() - 1 || !pair_matches);
    count_ = is_single ? 1 : 2;
    if (is_single) sizes_ = {sizes_[0], sizes_[0]};
  }

  int count() const { return count_; }

  bool is_present() const {
    if (sizes_.size() != 2) return false;
    const bool has_own_line = body_.width() == count_;
    if (!body_.is_rectangle()) {
      if (has_own_line || !matches()) return has_own_line;
    } else if (count_ == 1) {
      if (!matches() || body_.values() == 1) return false;
    } else if (body_.width() == 1) {
      return false;
    } else if (has_own_line && matches()) {
      if (body_.rows() != 2 || is_as_we_write_it()) return true;
    } else if (!matches() && !(has_own_line && sizes_[1] == 2 && body_.rows() > 1)) {
      // The lines read as a matrix, and the first is not the size of one that is cut short.
      return false;
    }
    content_.refuse(
        text_.data(),
        fmt::format(
            "'{}' could be the size or the first values; add --size-line yes or --size-line no",
            count_ == 1 ? fmt::format("{}", sizes_[0])
                        : fmt::format("{} {}", sizes_[0], sizes_[1])));
  }

  const Dims& shape() const {
    if (sizes_.size() != 2)
      content_.refuse("the file must start with two whole numbers, 'rows cols'");
    if (matches()) return sizes_;
    content_.refuse(
        fmt::format("the size line says {} x {}, which is {} values, but the file holds {}",
                    sizes_[0], sizes_[1], Int128{sizes_[0]} * sizes_[1], body_.values() - count_));
  }

 private:
  bool matches() const { return Int128{sizes_[0]} * sizes_[1] == body_.values() - count_; }

  /// With a space after each value, and none after the size.
  bool is_as_we_write_it() const {
    Lines lines(text_);
    return !lines.next().value_or("").ends_with(' ') && lines.next().value_or("").ends_with(' ');
  }

  const Content& content_;
  std::string_view text_;
  const Body& body_;
  Dims sizes_;
  int count_;
};

}  // namespace

Array read_text(Content& content) {
  const ReadOptions& options = content.options;
  const Layout layout = options.is_strict ? Layout{.body = content.bytes} : find_layout(content);
  const Body body(content, layout.body, layout.dialect,
                  layout.dialect.delimiter == ' ' ? Body::Count::cells : Body::Count::rows);
  if (body.values() == 0) content.refuse("the file holds no numbers");
  if (body.empty_rows() > 0) content.skipped.push_back(count_of(body.empty_rows(), "empty row"));

  const bool may_have_size = layout.dialect.delimiter == ' ' && !layout.dialect.has_labels;
  if (options.size_line == true && !may_have_size)
    content.refuse("a size line is read only above numbers that white space separates");
  if (may_have_size && options.size_line != false) {
    const SizeLine size(content, layout.body, body);
    const bool is_named_table = body.is_rectangle() && layout.named_columns == body.width();
    if (options.is_strict || options.size_line || (!is_named_table && size.is_present())) {
      std::ranges::replace(content.skipped, "a header row", "1 title line");
      return body.read(size.shape(), size.count());
    }
  }
  if (!body.is_rectangle()) body.refuse_odd_row();
  if (layout.dialect.delimiter != ' ' && layout.named_columns > body.width()) {
    content.refuse(
        Lines(layout.body).next().value_or(layout.body).end(),
        fmt::format("this row has {} but the header names {}; write 0 or NA in an empty cell",
                    count_of(body.width(), "value"), layout.named_columns));
  }
  // Each value takes a byte at least, so more of them can only mean rows that are too short.
  if (body.values() > std::ssize(layout.body))
    Body(content, layout.body, layout.dialect, Body::Count::cells).refuse_odd_row();
  return body.read({body.rows(), body.width()});
}

}  // namespace breakeven::io
