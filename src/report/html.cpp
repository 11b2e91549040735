#include "report/html.hpp"

#include <inja/inja.hpp>

#include "core/embed.hpp"
#include "report/display.hpp"
#include "report/json.hpp"

BE_EMBED(page_template, "src/report/page/page.html")
BE_EMBED(tables_template, "src/report/page/tables.html")
BE_EMBED(charts_script, "src/report/page/charts.js")
BE_EMBED(plotly_script, "plotly.min.js")

namespace breakeven::report {
namespace {

using inja::json;

json tree(const Table& table) {
  json rows = json::array();
  for (const Row& row : table.rows) {
    json cells = json::array();
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t span = i + 1 == row.size() ? table.alignment.size() - i : 1;
      cells.push_back({{"text", row[i]},
                       {"span", span},
                       {"align", table.alignment[i] == 'r' && span == 1 ? "right" : "left"}});
    }
    rows.push_back(cells);
  }
  return {{"title", table.title}, {"rows", rows}};
}

json tree(const Report& report) {
  json sections = json::array();
  for (const Section& section : report.sections) {
    json tables = json::array();
    for (const Table& table : tables_of(section)) tables.push_back(tree(table));
    sections.push_back({{"heading", heading_of(section)},
                        {"tables", tables},
                        {"notes", section.notes},
                        {"verdict", section.verdict},
                        {"failed", section.has_failed}});
  }
  return {{"preamble", preamble_of(report)}, {"sections", sections}};
}

std::string render(std::string_view text, const json& data) {
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.include_template("tables", environment.parse(tables_template()));
  return environment.render(text, data);
}

}  // namespace

std::string to_html(const Report& report) {
  // The records travel in an attribute, where the template's escaping keeps them text.
  json data = tree(report);
  data["json"] = json::parse(to_json(report)).dump();
  std::string page = render(page_template(), data);
  for (const std::string_view script : {plotly_script(), charts_script()})
    page.append("<script>").append(script).append("</script>\n");
  return page;
}

std::string to_html_tables(const Report& report) {
  return render(
      R"({% for line in preamble %}<p>{{ line }}</p>{% endfor %}{% for section in sections %})"
      R"(<h4>{{ section.heading }}</h4>{% include "tables" %}<p><b>{{ section.verdict }}</b></p>{% endfor %})",
      tree(report));
}

}  // namespace breakeven::report
