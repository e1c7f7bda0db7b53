#include "suites/soak/nic_load.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "suites/rdma/tests.hpp"

namespace shakedown::suites::soak {
namespace {

using raw_rdma::Adapter;

// One NIC alone writes to itself.
Test test_of(std::span<const Adapter> adapters, const Options& options) {
  Test test{.unit = "GB/s",
            .execution = Execution::worker_per_nic,
            .duration = options.duration,
            .metric = "soak/nics",
            .resource = Resource::nic,
            .bytes = std::min(options.size().value_or(MiB), MiB)};
  Json params;
  for (const Adapter& adapter : adapters) {
    test.nics.push_back(adapter.nic->index);
    test.parts.push_back(nic_part(adapter.nic->index));
    params["ends"].push_back(raw_rdma::describe_end(adapter));
  }
  test.name = "soak_" + join(test.parts, "_");
  test.cell = {"RDMA writes beside the other loads, slower direction", "mean", join(test.parts, " ")};
  test.params = params;
  return test;
}

}  // namespace

Step plan_nic_loads(const Inventory& inventory, const std::vector<std::size_t>& hosts,
                    const Options& options) {
  Step step;
  std::map<std::string, std::shared_ptr<const Test>> alike;
  for (const std::size_t host : hosts) {
    std::vector<Adapter> adapters = raw_rdma::adapters_of(inventory, inventory.hosts[host]);
    std::erase_if(adapters,
                  [](const Adapter& adapter) { return adapter.is_secondary || !adapter.left_out.empty(); });
    for (std::span rest{adapters}; !rest.empty();) {
      const std::size_t count = rest.size() > 1 && rest[0].link_layer == rest[1].link_layer ? 2 : 1;
      Test test = test_of(rest.first(count), options);
      std::shared_ptr<const Test>& shared = alike[test.name + std::string{test.params.text()}];
      if (!shared) shared = std::make_shared<const Test>(std::move(test));
      step.push_back({shared, {host}});
      rest = rest.subspan(count);
    }
  }
  return step;
}

#if !SHAKEDOWN_HAS_VERBS
Measurement measure_nics(TaskContext& /*context*/) { throw NotApplicable{"this build lacks libibverbs"}; }
#endif

}  // namespace shakedown::suites::soak
