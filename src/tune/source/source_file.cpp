#include "tune/source/source_file.hpp"

#include <fmt/format.h>

#include <breakeven/errors.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include <utility>
#include "core/files.hpp"
#include "core/text.hpp"
#include "io/encoding.hpp"
#include "tune/source/tokens.hpp"

namespace breakeven::tuning {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_bytes = size_t{32} << 20;

std::string line_directive(int64_t line, const std::string& name) {
  std::string escaped;
  for (const char letter : name)
    escaped += letter == '"' || letter == '\\'
                   ? std::string{'\\', letter}
                   : std::string(1, letter == '\n' || letter == '\r' ? ' ' : letter);
  return fmt::format("#line {} \"{}\"\n", line, escaped);
}

/// Puts local headers in place, so that they are cleaned and pruned as the file itself is.
class Assembler {
 public:
  explicit Assembler(const std::vector<std::string>& folders) : folders_(folders) {}

  std::string assemble(std::string_view code, const std::string& name, const fs::path& folder,
                       int first_line) {
    append(code, name, folder, first_line);
    return std::move(source_);
  }

 private:
  void append(std::string_view code, const std::string& name, const fs::path& folder,
              int64_t line) {
    const std::string text = without_comments(code);
    source_ += line_directive(line, name);
    const char* done = text.data();
    const auto copy_until = [&](const char* end) {
      line += std::count(done, end, '\n');
      source_.append(std::exchange(done, end), end);
    };
    for (const Token& token : tokenize(text)) {
      if (token.kind != Token::Kind::directive) continue;
      const std::vector<Token> words = inside(token);
      if (words.size() == 2 && words[0] == "pragma" && words[1] == "once") {
        copy_until(token.text.begin());
        done = token.text.end();
        if (!open_.empty()) once_.insert(open_.back());
      } else if (words.size() >= 2 && words[0] == "include" && words[1].kind != Token::Kind::word) {
        copy_until(token.text.begin());
        done = token.text.end();
        include(text_of(Tokens(words).subspan(1)), folder);
        source_ += line_directive(line, name);
      }
    }
    copy_until(text.data() + text.size());
    if (source_.size() > max_bytes)
      throw FileError(
          fmt::format("{}: with its headers the source is over {} MiB", name, max_bytes >> 20));
  }

  void include(const std::string& spelling, const fs::path& folder) {
    std::string relative = spelling.substr(1, spelling.size() - 2);
    std::ranges::replace(relative, '\\', '/');
    for (size_t i = 0; spelling[0] == '"' && i <= folders_.size(); ++i) {
      const fs::path path =
          ((i == 0 ? folder : fs::path(folders_[i - 1])) / relative).lexically_normal();
      std::error_code error;
      if (!fs::is_regular_file(path, error)) continue;
      const fs::path identity = fs::canonical(path, error);
      if (once_.contains(identity) || std::ranges::count(open_, identity) > 0) return;
      open_.push_back(identity);
      append(io::as_utf8(read_file(path)), path, path.parent_path(), 1);
      open_.pop_back();
      return;
    }
    // The compiler knows the system's folders. What it cannot find either matters only if it is
    // used.
    source_ += fmt::format(
        "#if __has_include({0})\n#include {0}\n#else\n#warning breakeven_absent {1}\n#endif\n",
        spelling, relative);
  }

  const std::vector<std::string>& folders_;
  std::string source_;
  std::vector<fs::path> open_;
  std::set<fs::path> once_;
};

/// Each code cell's text.
std::vector<std::string> cells_of(const std::string& path, std::string_view json) try {
  std::vector<std::string> cells;
  const nlohmann::json notebook = nlohmann::json::parse(json);
  for (const auto& cell : notebook.at("cells")) {
    std::string& text = cells.emplace_back();
    if (cell.at("cell_type") != "code") continue;
    for (const auto& line : cell.at("source")) text += line.get<std::string>();
  }
  return cells;
} catch (const nlohmann::json::exception& error) {
  throw FileError(fmt::format("{} is not a notebook: {}", path, error.what()));
}

}  // namespace

std::vector<std::string> find_sources(const std::string& path, std::string_view bytes,
                                      const std::vector<std::string>& include_folders) {
  const std::string text = io::as_utf8(std::string(bytes));
  std::vector<std::string> sources;
  const auto add = [&](std::string_view code, const std::string& name, int line) {
    sources.push_back(
        Assembler(include_folders).assemble(code, name, fs::path(path).parent_path(), line));
  };
  const auto add_python = [&](std::string_view script, const std::string& name) {
    for (const auto& [line, code] : kernels_in_python(script)) add(code, name, line);
  };
  if (path.ends_with(".py")) {
    add_python(text, path);
  } else if (path.ends_with(".ipynb")) {
    int number = 0;
    for (const std::string& cell : cells_of(path, text)) {
      const std::string name = fmt::format("{}, cell {}", path, ++number);
      const std::string_view code = trimmed(cell);
      const std::string_view magic = trimmed(first_line(code));
      const bool is_cuda = magic.starts_with("%%cu") ||
                           (magic.starts_with("%%") && magic.find(".cu") != std::string_view::npos);
      is_cuda ? add(code.substr(magic.size()), name, 1) : add_python(cell, name);
    }
  } else {
    add(text, path, 1);
  }
  return sources;
}

}  // namespace breakeven::tuning
