#include "report/html/page_xids.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "model/xid_lines.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {

std::string xids_html(const Run& run) {
  constexpr std::size_t most_rows = 200;
  if (run.xids.empty()) return "";
  std::string html =
      R"(<section id="xids"><h2>Xids</h2><div class="card"><div class="scroll"><table class="list"><thead><tr>)"
      R"(<th class="number">After</th><th>Where</th><th>Error</th><th>During or after</th><th>Kernel log</th></tr></thead><tbody>)";
  for (const Xid& xid : std::span{run.xids}.first(std::min(run.xids.size(), most_rows))) {
    html +=
        fmt::format(R"(<tr><td class="number">{}</td><td class="place">{}</td><td class="tight">{} {}</td>)"
                    R"(<td class="names">{}</td><td class="names">{}</td></tr>)",
                    format_time(xid.after), markup(place_of(run.inventory, source_of(run.inventory, xid))),
                    xid.from_switch ? "SXid" : "Xid", xid.number,
                    xid.task ? markup(run.tasks[*xid.task].test->name) : "", markup(xid.text));
  }
  html += "</tbody></table></div>";
  if (run.xids.size() > most_rows)
    html +=
        fmt::format(R"(<p class="note">The other {} are in report.json.</p>)", run.xids.size() - most_rows);
  return html + "</div></section>";
}

}  // namespace shakedown::report
