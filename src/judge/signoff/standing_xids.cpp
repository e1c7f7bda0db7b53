#include "judge/signoff/standing_xids.hpp"

#include <algorithm>

#include "judge/xid_catalogue.hpp"
#include "model/xid_lines.hpp"

namespace shakedown::judge {

StandingXids::StandingXids(const Run& run, const Judgement& judgement, const std::vector<HostThen>& hosts) {
  for (Xid xid : run.xids) {
    const HostThen& host = hosts[xid.host];
    const Component part = source_of(run.inventory, xid);
    if (host.is_repeated || std::ranges::count(host.changed, part) > 0) continue;
    const bool has_failed = std::ranges::any_of(judgement.findings, [&](const Finding& finding) {
      return finding.severity == Severity::fail && finding.kind == Kind::errors && finding.host == xid.host &&
             (finding.part.empty() || finding.part == label_of(part));
    });
    // Only its test can excuse an application's Xid, and the joined run does not know whose job it was.
    const bool is_excused = look_up(xid).kind == XidClass::application && !has_failed;
    if (is_excused && run.info.options.in_service) continue;
    xid.host = host.id;
    xids_.push_back({std::move(xid), is_excused});
  }
  for (XidWatch watch : run.xid_watches) {
    const HostThen& host = hosts[watch.host];
    watch.host = host.id;
    if (!host.is_repeated) watches_.push_back(std::move(watch));
  }
}

void StandingXids::append_to(Run& joined, const std::vector<std::size_t>& index_of,
                             const std::vector<std::optional<std::size_t>>& places) const {
  for (auto [xid, needs_its_test] : xids_) {
    xid.host = index_of[xid.host];
    xid.task = xid.task && *xid.task < places.size() ? places[*xid.task] : std::nullopt;
    if (xid.task || !needs_its_test) joined.xids.push_back(std::move(xid));
  }
  for (XidWatch watch : watches_) {
    watch.host = index_of[watch.host];
    joined.xid_watches.push_back(std::move(watch));
  }
}

}  // namespace shakedown::judge
