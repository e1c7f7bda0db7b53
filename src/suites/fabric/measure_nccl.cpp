#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gpu/nccl_log.hpp"
#include "model/names.hpp"
#include "suites/fabric/batches.hpp"
#include "suites/fabric/checked_collective.hpp"
#include "suites/fabric/fabric.hpp"

namespace shakedown::suites::fabric {
namespace {

// The result keeps the slowest member's details, so each member adds what member 0 saw, and in a pair what
// the other did. Offers from all members of a large communicator would grow with the square of its size.
Json choices_of_nccl(TaskContext& context, Collective collective) {
  const NcclChoices own = gpu::NcclLog::of_this_process().choices();
  Json seen{{"transports", own.transports}, {"without_gpudirect", Json::array()}};
  if (own.receives_through_host_memory) seen["without_gpudirect"].push_back(context.host.name);
  // For these two, the last algorithm in the log is the barrier's.
  if (!own.algorithm.empty() && collective != Collective::sendrecv && collective != Collective::alltoall)
    seen.update({{"algorithm", own.algorithm}, {"protocol", own.protocol}});
  const bool offers = context.member.index == 0 || context.member.count == 2;
  std::vector<std::string> all = context.all_gather(offers ? dump(seen) : "");
  all.push_back(dump(seen));

  Json details = Json::object();
  std::map<std::string, std::set<std::string>> lists;
  for (const std::string& offer : all) {
    const Json other = offer.empty() ? Json::object() : Json::parse(offer);
    for (const auto& [key, value] : other.items()) {
      if (value.is_string()) details[key] = value;
      if (value.is_array() && !value.empty()) lists[key].merge(value.get<std::set<std::string>>());
    }
  }
  for (const auto& [key, list] : lists) details[key] = list;
  return details;
}

}  // namespace

Measurement measure_collective(TaskContext& context) {
  const auto collective =
      from_name<Collective>(context.test.params.parse().at("collective").get<std::string>());
  const Gpu& own = context.gpus.front();
  const gpu::Stream stream{gpu::open(own)};
  const CheckedCollective work{stream, collective, context.test.bytes, context.member};
  const CheckedCollective barrier{stream, Collective::all_reduce, sizeof(float), context.member};
  const gpu::Communicator& communicator = connect(context, stream.device());

  const gpu::Event start{stream.device()};
  const gpu::Event end{stream.device()};
  // Wrong data is reported only at the end, or the other members would wait for this one.
  std::string wrong;
  const auto time_batch = [&](int repeats) {
    // Without the barrier, the first member to start would time its wait for the last.
    barrier.enqueue(communicator);
    start.record(stream);
    for (int done = 0; done < repeats; ++done) work.enqueue(communicator);
    end.record(stream);
    communicator.wait(stream);
    // On a shared GPU, the next barrier's kernel would take time from a member that is not yet done.
    if (context.options.ranks_per_gpu > 1) context.all_gather("");
    if (std::string found = work.find_wrong(); wrong.empty()) wrong = std::move(found);
    return end.since(start) / repeats;
  };

  time_batch(1);  // NCCL makes its connections on first use.
  const Json choices = choices_of_nccl(context, collective);
  context.start_together();
  // Every member must make the same calls, so member 0's pace fixes the counts.
  const std::string pace = fmt::format("{}", std::max(time_batch(1).count(), 1e-9));
  const Seconds one{std::stod(context.all_gather(context.member.index == 0 ? pace : "").front())};
  const Batches batches{one};
  const std::size_t count = batches.count;
  const Sampling fixed{.warm_ups = 0, .least = count, .most = count, .least_at_cap = count};
  Samples samples = sample(fixed, [&] { return time_batch(batches.repeats); });
  if (!wrong.empty())
    throw WrongData{fmt::format("in the output of {} on {}, {}", name_of(collective), own.uuid, wrong)};

  const double algorithm = gb_per_s(work.size(), median(samples));
  Json details{{"collective", name_of(collective)}, {"ranks", context.member.count},
               {"size_bytes", work.size()},         {"count", work.count()},
               {"algorithm_gb_per_s", algorithm},   {"nccl", gpu::Communicator::version()}};
  details.update(choices);
  if (context.options.ranks_per_gpu > 1) details["ranks_share_a_gpu"] = true;
  return {.value = algorithm * bus_factor(collective, context.member.count),
          .samples = std::move(samples),
          .details = details};
}

}  // namespace shakedown::suites::fabric
