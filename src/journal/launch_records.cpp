#include "journal/launch_records.hpp"

#include "model/fields.hpp"

namespace shakedown {

static void fields(Resumption& value, auto visit) {
  FIELD(command), FIELD(started), visit("at_s", value.after), FIELD(ranks);
}

namespace journal {

static void fields(Loss& value, auto visit) { FIELD(host), FIELD(kind), FIELD(message), FIELD(fix); }
static void fields(Rejoining& value, auto visit) {
  FIELD(host), FIELD(boot_id), FIELD(readings), FIELD(carried);
}

Json body_of(const Loss& loss) { return write_fields(loss); }
Json body_of(const Rejoining& rejoining) { return write_fields(rejoining); }
Json body_of(const Resumption& resumption) { return write_fields(resumption); }

void add_launch_record(History& history, const std::string& type, const Json& record) {
  const auto require_known = [&](std::size_t host) {
    if (host >= history.run.inventory.hosts.size()) throw std::out_of_range{"there is no such host"};
  };
  if (type == "ready") {
    history.become_ready(decode<int>(record.at("retest_passes")));
  } else if (type == "lost") {
    Loss loss;
    read_fields(record, loss);
    history.add_loss(std::move(loss));
  } else if (type == "launch") {
    Resumption resumption;
    read_fields(record, resumption);
    for (const Rank& rank : resumption.ranks) require_known(rank.host);
    history.run.resumptions.push_back(std::move(resumption));
  } else if (type == "rejoin") {
    Rejoining rejoining;
    read_fields(record, rejoining);
    require_known(rejoining.host);
    history.rejoinings[rejoining.host] = rejoining;
  }
}

}  // namespace journal
}  // namespace shakedown
