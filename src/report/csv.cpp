#include "report/csv.hpp"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "report/json.hpp"

namespace breakeven::report {
namespace {

using Json = nlohmann::ordered_json;

void flatten(const Json& value, const std::string& name, Json& cells) {
  if (!value.is_object()) {
    if (!value.is_null()) cells[name] = value;
    return;
  }
  for (const auto& [key, inner] : value.items())
    flatten(inner, name.empty() ? key : fmt::format("{}_{}", name, key), cells);
}

std::string cell_of(const Json& value) {
  if (value.is_array()) return fmt::format("{}", fmt::join(value.get<std::vector<int64_t>>(), "x"));
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  const auto& text = value.get_ref<const std::string&>();
  // A spreadsheet would run what starts with one of these as a formula.
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

std::string to_csv(const Report& report) {
  const Json document = Json::parse(to_json(report));
  std::vector<Json> rows;
  Json columns = Json::object();
  for (const Json& result : document["results"]) {
    Json& cells = rows.emplace_back();
    cells["question"] = document["sections"][result["section"].get<size_t>()]["title"];
    flatten(result, "", cells);
    for (const auto& cell : cells.items()) columns[cell.key()] = cell.key();
  }
  std::string text;
  const auto add_line = [&](const Json& cells) {
    std::vector<std::string> line;
    for (const auto& column : columns.items())
      line.push_back(cell_of(cells.value(column.key(), Json())));
    text += fmt::format("{}\r\n", fmt::join(line, ","));
  };
  add_line(columns);
  std::ranges::for_each(rows, add_line);
  return text;
}

}  // namespace breakeven::report
