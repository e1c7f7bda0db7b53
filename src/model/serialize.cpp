#include "model/serialize.hpp"

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "model/discovery.hpp"
#include "model/names.hpp"
#include "model/readings.hpp"

namespace shakedown {
namespace {

// Each `fields` names a type's members once, for both directions.
#define FIELD(name) visit(#name, value.name)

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
  FIELD(extra_nics);
}
void fields(Host& value, auto visit) {
  FIELD(name), FIELD(cpu_model), FIELD(numa_nodes), FIELD(gpus), FIELD(unseen_gpus), FIELD(nics),
      FIELD(ranks);
  FIELD(no_gpu_reason), FIELD(versions), FIELD(slurm_node);
}
void fields(Rank& value, auto visit) {
  FIELD(rank), FIELD(host), FIELD(binding), FIELD(cpus), FIELD(inherited_cpus), FIELD(settings);
}
void fields(Probe& value, auto visit) { FIELD(gpus), FIELD(no_gpu_reason), FIELD(fault), FIELD(versions); }
void fields(RankReport& value, auto visit) {
  FIELD(rank), FIELD(first_on_host), FIELD(version), FIELD(inherited_cpus), FIELD(granted_cpus),
      FIELD(machine);
  FIELD(probe), FIELD(settings);
}
void fields(Options& value, auto visit) {
  FIELD(in_service);
  FIELD(profile), FIELD(suites), FIELD(filter), FIELD(sizes), FIELD(bars), FIELD(host_only), FIELD(telemetry),
      FIELD(ranks_per_gpu);
  FIELD(has_duration), FIELD(partial);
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
void fields(GpuState& value, auto visit) {
  FIELD(serial), FIELD(vbios), FIELD(link_capable), FIELD(nvlinks_up), FIELD(nvlinks_fitted),
      FIELD(hbm_gb_per_s);
  FIELD(max_sm_mhz), FIELD(power_limit_w), FIELD(default_power_limit_w), FIELD(ecc_enabled),
      FIELD(other_processes), FIELD(counters);
}
void fields(Telemetry& value, auto visit) {
  FIELD(readings), FIELD(link), FIELD(hops), FIELD(sm_mhz), FIELD(lowest_sm_mhz), FIELD(memory_mhz),
      FIELD(peak_celsius);
  FIELD(peak_w), FIELD(other_processes), FIELD(throttled);
}
void fields(NicPort& value, auto visit) { FIELD(name), FIELD(state), FIELD(gbit_per_s); }
void fields(NicState& value, auto visit) {
  FIELD(port_state), FIELD(gbit_per_s), FIELD(firmware), FIELD(guid), FIELD(hops), FIELD(counters);
  FIELD(link_layer), FIELD(ports), FIELD(bond_members);
}

#undef FIELD

template <typename T, template <typename...> typename Template>
constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool is_a<Template<Arguments...>, Template> = true;

template <typename T>
constexpr bool is_plain = std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || is_a<T, std::map>;

// The double with a float's shortest digits, which would otherwise be written with seventeen.
double shortest(float value) {
  std::array<char, 32> digits{};
  double wide = 0;
  std::from_chars(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr, wide);
  return wide;
}

template <typename T>
Json write(const T& value) {
  if constexpr (std::is_same_v<T, float>) {
    return shortest(value);
  } else if constexpr (is_plain<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (std::is_same_v<T, Seconds>) {
    return value.count();
  } else if constexpr (std::is_same_v<T, JsonText>) {
    return value.empty() ? Json{} : value.parse();
  } else if constexpr (is_a<T, std::optional>) {
    return value ? write(*value) : Json{};
  } else if constexpr (is_a<T, std::vector>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(write(item));
    return array;
  } else {
    Json object = Json::object();
    fields(const_cast<T&>(value), [&](const char* key, const auto& member) {
      Json written = write(member);
      const bool blank =
          written.empty() || (written.is_string() && written.get_ref<const std::string&>().empty());
      if (!blank) object[key] = std::move(written);
    });
    return object;
  }
}

template <typename T>
void read(const Json& json, T& value) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    // The library would cast any number, and a cast out of range is undefined.
    const bool fits = json.is_number_unsigned()
                          ? std::in_range<T>(json.get<std::uint64_t>())
                          : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>());
    if (!fits) throw std::out_of_range{"a whole number is wrong or too large"};
    json.get_to(value);
  } else if constexpr (is_plain<T>) {
    json.get_to(value);
  } else if constexpr (std::is_enum_v<T>) {
    value = from_name<T>(json.get_ref<const std::string&>());
  } else if constexpr (std::is_same_v<T, Seconds>) {
    value = Seconds{json.get<double>()};
  } else if constexpr (std::is_same_v<T, JsonText>) {
    if (json.is_object()) value = json;
  } else if constexpr (is_a<T, std::optional>) {
    read(json, value.emplace());
  } else if constexpr (is_a<T, std::vector>) {
    value.reserve(json.size());
    for (const Json& item : json) read(item, value.emplace_back());
  } else {
    fields(value, [&](const char* key, auto& member) {
      const auto found = json.find(key);
      if (found != json.end() && !found->is_null()) read(*found, member);
    });
  }
}

}  // namespace

template <typename T>
Json encode(const T& value) {
  return write(value);
}

template <typename T>
T decode(const Json& json) {
  T value{};
  read(json, value);
  return value;
}

#define SERIALIZE(Type)              \
  template Json encode(const Type&); \
  template Type decode(const Json&)

SERIALIZE(int);
SERIALIZE(std::size_t);
SERIALIZE(Binding);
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

}  // namespace shakedown
