#include "run/messages.hpp"

#include "model/fields.hpp"

namespace shakedown {

static void fields(Membership& value, auto visit) { FIELD(index), FIELD(count), FIELD(group); }
static void fields(SetupAdvice& value, auto visit) { FIELD(cause), FIELD(fix); }

namespace run {

static void fields(MemberOutcome& value, auto visit) {
  FIELD(result), FIELD(remote), FIELD(spoils_worker), FIELD(setup);
}
static void fields(Offer& value, auto visit) { FIELD(member), FIELD(text); }

static void fields(Beat& /*value*/, auto /*visit*/) {}
static void fields(Busy& /*value*/, auto /*visit*/) {}
static void fields(RollCall& value, auto visit) { FIELD(number); }
static void fields(Dismiss& /*value*/, auto /*visit*/) {}
static void fields(Place& value, auto visit) { FIELD(host), FIELD(options), FIELD(binding); }
static void fields(Input& value, auto visit) { FIELD(suite), FIELD(text); }
static void fields(FindGpus& value, auto visit) { FIELD(on_bus), FIELD(only_starts); }
static void fields(RunTask& value, auto visit) {
  FIELD(worker), FIELD(task), FIELD(test), FIELD(member), FIELD(gpus), FIELD(binding), FIELD(keep_cache);
  FIELD(alone), FIELD(more_follow), FIELD(peer_rank), FIELD(earlier);
}
static void fields(Go& value, auto visit) { FIELD(worker), FIELD(offers); }
static void fields(Remove& value, auto visit) { FIELD(worker), FIELD(by_force); }
static void fields(EndXidWatch& /*value*/, auto /*visit*/) {}

static void fields(Hello& value, auto visit) { FIELD(report); }
static void fields(Placed& value, auto visit) { FIELD(cpus); }
static void fields(Present& value, auto visit) { FIELD(number); }
static void fields(Signalled& value, auto visit) { FIELD(signal); }
static void fields(FoundGpus& value, auto visit) { FIELD(probe), FIELD(withheld); }
static void fields(Started& value, auto visit) { FIELD(worker); }
static void fields(Ready& value, auto visit) { FIELD(worker); }
static void fields(Arrived& value, auto visit) { FIELD(worker), FIELD(offer); }
static void fields(Checkpoint& value, auto visit) { FIELD(worker), FIELD(result); }
static void fields(Done& value, auto visit) { FIELD(worker), FIELD(outcome), FIELD(task); }
static void fields(Gone& value, auto visit) {
  FIELD(worker), FIELD(how), FIELD(signal), FIELD(is_stuck), FIELD(was_absent);
}
static void fields(XidSeen& value, auto visit) { FIELD(xid); }
static void fields(XidWatchNews& value, auto visit) { FIELD(watch); }
static void fields(NvmlStuck& /*value*/, auto /*visit*/) {}
static void fields(XidsEnded& /*value*/, auto /*visit*/) {}

namespace {

// A message is [its place in the variant, its fields]. Every rank of a job runs the same build.
template <typename Message>
std::string write_message(const Message& message) {
  return dump(
      Json::array({message.index(), std::visit([](const auto& own) { return write_fields(own); }, message)}));
}

template <typename Message, std::size_t place = 0>
Message read_message(const Json& json) {
  if constexpr (place == std::variant_size_v<Message>) {
    throw std::out_of_range{"a message is of another build of Shakedown"};
  } else {
    if (json.at(0) != place) return read_message<Message, place + 1>(json);
    Message message{std::in_place_index<place>};
    read_fields(json.at(1), std::get<place>(message));
    return message;
  }
}

}  // namespace

std::string write_order(const Order& order) { return write_message(order); }
std::string write_report(const Report& report) { return write_message(report); }
Order read_order(std::string_view line) { return read_message<Order>(Json::parse(line)); }
Report read_report(std::string_view line) { return read_message<Report>(Json::parse(line)); }

}  // namespace run
}  // namespace shakedown
