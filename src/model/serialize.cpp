#include "model/serialize.hpp"

#include "model/discovery.hpp"
#include "model/fabric.hpp"
#include "model/fields.hpp"
#include "model/readings.hpp"

namespace shakedown {

void fields(NumaNode& value, auto visit) {
  FIELD(id), FIELD(cores), FIELD(memory), FIELD(holds_host_memory), FIELD(neighbours), FIELD(package);
}
void fields(Binding& value, auto visit) { FIELD(cpu_numa), FIELD(memory_numa), FIELD(cores); }
void pci_fields(PciDevice& value, auto visit) {
  FIELD(index), FIELD(pci), FIELD(model), FIELD(numa), FIELD(link_gb_per_s), FIELD(bridges);
}
void fields(Nic& value, auto visit) {
  pci_fields(value, visit), FIELD(device), FIELD(rdma), FIELD(active), FIELD(facts);
  FIELD(active_ports), FIELD(part_of);
}
void fields(UnseenGpu& value, auto visit) { pci_fields(value, visit), FIELD(withheld); }
void fields(PeerLink& value, auto visit) { FIELD(gpu), FIELD(accessible), FIELD(kind); }
void fields(Gpu& value, auto visit) {
  pci_fields(value, visit), FIELD(uuid), FIELD(rank), FIELD(visible_to), FIELD(binding), FIELD(memory);
  FIELD(l2_cache), FIELD(compute_capability), FIELD(mig), FIELD(peers), FIELD(nic), FIELD(facts);
  FIELD(extra_nics), FIELD(sm_count);
}
void fields(Host& value, auto visit) {
  FIELD(name), FIELD(cpu_model), FIELD(numa_nodes), FIELD(gpus), FIELD(unseen_gpus), FIELD(nics),
      FIELD(ranks);
  FIELD(no_gpu_reason), FIELD(versions), FIELD(boot_id), FIELD(slurm_node);
  FIELD(slurm_address), FIELD(slurm_address_pattern);
}
void fields(Rank& value, auto visit) {
  FIELD(rank), FIELD(host), FIELD(binding), FIELD(cpus), FIELD(inherited_cpus), FIELD(settings);
}
void fields(Switch& value, auto visit) { FIELD(name), FIELD(guid), FIELD(level), FIELD(ports); }
void fields(Adapter& value, auto visit) {
  FIELD(guid), FIELD(host_name), FIELD(device), FIELD(host), FIELD(nic);
}
void fields(Cable& value, auto visit) {
  FIELD(from_adapter), FIELD(from), FIELD(to), FIELD(from_port), FIELD(to_port), FIELD(width), FIELD(speed);
}
void fields(Fabric& value, auto visit) {
  FIELD(source), FIELD(origin), FIELD(switches), FIELD(adapters), FIELD(cables);
}
void fields(Probe& value, auto visit) { FIELD(gpus), FIELD(no_gpu_reason), FIELD(fault), FIELD(versions); }
void fields(RankReport& value, auto visit) {
  FIELD(rank), FIELD(first_on_host), FIELD(version), FIELD(inherited_cpus), FIELD(granted_cpus),
      FIELD(machine);
  FIELD(probe), FIELD(settings);
}
void fields(Options& value, auto visit) {
  FIELD(in_service), FIELD(test_flip), FIELD(test_handles);
  FIELD(profile), FIELD(suites), FIELD(filter), FIELD(sizes), FIELD(bars), FIELD(host_only), FIELD(telemetry),
      FIELD(ranks_per_gpu);
  FIELD(has_duration), FIELD(partial), FIELD(fabric), FIELD(gpus);
  visit("duration_s", value.duration), visit("deadline_s", value.deadline);
}
void fields(Cell& value, auto visit) { FIELD(table), FIELD(row), FIELD(column); }
void fields(Skip& value, auto visit) { FIELD(status), FIELD(reason); }
void fields(Test& value, auto visit) {
  FIELD(suite), FIELD(name), FIELD(unit), FIELD(lower_is_better), visit("crew", value.execution), FIELD(gpus),
      FIELD(nics), FIELD(cpu_numa);
  FIELD(elastic), visit("duration_s", value.duration), FIELD(skip), FIELD(parts), visit("like", value.metric),
      FIELD(resource);
  FIELD(tolerance), FIELD(bytes), FIELD(cell), FIELD(params), FIELD(environment);
  visit("expected_s", value.expected), FIELD(shares_nothing);
}
void fields(Suspect& value, auto visit) { FIELD(host), FIELD(part); }
void fields(Result& value, auto visit) {
  FIELD(status), FIELD(fault), FIELD(reduced), FIELD(reason), FIELD(value), FIELD(samples_s), FIELD(suspects);
  FIELD(role_values), FIELD(details);
}
void fields(Finding& value, auto visit) {
  FIELD(severity), FIELD(kind), FIELD(host), FIELD(part), FIELD(peer), FIELD(message), FIELD(fix),
      FIELD(results);
  FIELD(measured), FIELD(expected);
}
void fields(Origin& value, auto visit) {
  FIELD(name), FIELD(command), FIELD(started), visit("took_s", value.took), FIELD(hosts), FIELD(first_task);
  FIELD(task_count);
}
void fields(RunInfo& value, auto visit) {
  FIELD(source), FIELD(command), FIELD(started), FIELD(versions), FIELD(options), FIELD(expectations);
  FIELD(default_suites), FIELD(joined);
}
void fields(PcieLink& value, auto visit) { FIELD(generation), FIELD(width); }
void fields(PcieHop& value, auto visit) { FIELD(pci), FIELD(now), FIELD(capable); }
void fields(NvlinkFabric& value, auto visit) {
  FIELD(state), FIELD(status), FIELD(cluster), FIELD(clique), FIELD(health_mask), FIELD(health_summary);
}
void fields(RackPlace& value, auto visit) { FIELD(chassis_serial), FIELD(slot), FIELD(tray), FIELD(module); }
void fields(C2cLinks& value, auto visit) { FIELD(fitted), FIELD(up), FIELD(gb_per_s); }
void fields(GpuState& value, auto visit) {
  FIELD(serial), FIELD(vbios), FIELD(link_capable), FIELD(nvlinks_up), FIELD(nvlinks_fitted),
      FIELD(hbm_gb_per_s);
  FIELD(max_sm_mhz), FIELD(power_limit_w), FIELD(default_power_limit_w), FIELD(ecc_enabled),
      FIELD(other_processes), FIELD(counters);
  FIELD(recovery_action), FIELD(repair_pending), FIELD(sram_threshold_exceeded), FIELD(nvlink_bit_error_rate);
  FIELD(nvlink_gb_per_s), FIELD(nvlinks_down), FIELD(fabric), FIELD(place), FIELD(c2c);
}
void fields(Telemetry& value, auto visit) {
  FIELD(readings), FIELD(link), FIELD(hops), FIELD(sm_mhz), FIELD(lowest_sm_mhz), FIELD(memory_mhz),
      FIELD(peak_celsius);
  FIELD(peak_w), FIELD(other_processes), FIELD(throttled);
}
void fields(Xid& value, auto visit) {
  FIELD(host), FIELD(pci), FIELD(number), FIELD(from_switch), FIELD(text), FIELD(task),
      visit("at_s", value.after);
}
void fields(XidWatch& value, auto visit) {
  FIELD(host), FIELD(gpus), FIELD(reads_kernel_log), FIELD(trouble);
}
void fields(NicPort& value, auto visit) { FIELD(name), FIELD(state), FIELD(gbit_per_s); }
void fields(NicState& value, auto visit) {
  FIELD(port_state), FIELD(gbit_per_s), FIELD(firmware), FIELD(guid), FIELD(hops), FIELD(counters);
  FIELD(link_layer), FIELD(ports), FIELD(bond_members);
}

template <typename T>
Json encode(const T& value) {
  return write_fields(value);
}

template <typename T>
T decode(const Json& json) {
  T value{};
  read_fields(json, value);
  return value;
}

#define SERIALIZE(Type)              \
  template Json encode(const Type&); \
  template Type decode(const Json&)

SERIALIZE(int);
SERIALIZE(std::size_t);
SERIALIZE(Binding);
SERIALIZE(Fabric);
SERIALIZE(Finding);
SERIALIZE(GpuState);
SERIALIZE(Host);
SERIALIZE(NicState);
SERIALIZE(Options);
SERIALIZE(Origin);
SERIALIZE(Probe);
SERIALIZE(Rank);
SERIALIZE(RankReport);
SERIALIZE(Result);
SERIALIZE(RunInfo);
SERIALIZE(Telemetry);
SERIALIZE(Test);
SERIALIZE(Xid);
SERIALIZE(XidWatch);

}  // namespace shakedown
