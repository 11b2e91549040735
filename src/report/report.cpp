#include <fmt/ranges.h>

#include <ranges>

#include "core/files.hpp"
#include "core/text.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven {

std::string Report::verdict() const {
  return fmt::format("{}", fmt::join(sections | std::views::transform(&Section::verdict), "\n"));
}

const Record* Report::best() const {
  for (const Section& section : sections) {
    for (const Group& group : section.groups) {
      const auto found = std::ranges::find(group.records, Rank::best, &Record::rank);
      if (found != group.records.end()) return &*found;
    }
  }
  return nullptr;
}

std::string Report::text() const { return report::to_text(*this, false); }
std::string Report::json() const { return report::to_json(*this); }
std::string Report::csv() const { return report::to_csv(*this); }
std::string Report::html() const { return report::to_html(*this); }

void Report::save(const std::string& path) const {
  const std::string extension = lowered(std::filesystem::path(path).extension().string());
  for (const auto& [name, render] :
       {std::pair{".json", &Report::json}, {".csv", &Report::csv}, {".html", &Report::html}}) {
    if (extension == name) return write_file(path, (this->*render)());
  }
  throw ValueError(fmt::format("a report is saved as one of .json, .csv, .html, not as {}", path));
}

}  // namespace breakeven
