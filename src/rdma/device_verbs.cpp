#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "model/setup_error.hpp"
#include "rdma/device.hpp"

namespace shakedown::rdma {
namespace {

// Without relaxed ordering some hosts lose half their speed. A kernel that lacks it ignores the flag.
constexpr int region_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_RELAXED_ORDERING;

Owned<ibv_context> open_by_name(const std::string& name) {
  int count = 0;
  const Owned<ibv_device*> list{verbs().get_device_list(&count)};
  for (ibv_device* device : std::span{list.get(), list ? static_cast<std::size_t>(count) : 0}) {
    if (name != device->name) continue;
    if (device->transport_type != IBV_TRANSPORT_IB)
      throw NotApplicable{name + " is neither InfiniBand nor RoCE, so only the rails suite measures it"};
    Owned<ibv_context> context{verbs().open_device(device)};
    if (!context) refuse("open " + name, errno);
    return context;
  }
  throw SetupError{
      {"libibverbs does not list an adapter that the kernel has",
       "load the ib_uverbs module and install ibverbs-providers; give a container /dev/infiniband"},
      name + " is missing from its list"};
}

}  // namespace

Device::Device(std::string name, const std::vector<int>& ports, const Settings& settings)
    : name_{std::move(name)},
      settings_{settings},
      context_{open_by_name(name_)},
      domain_{verbs().alloc_pd(context_.get())} {
  if (!domain_) refuse("make a protection domain on " + name_, errno);
  for (const int wanted : ports) {
    const auto number = static_cast<std::uint8_t>(wanted);
    const ibv_port_attr state = query_active(number);
    const bool is_roce = state.link_layer == IBV_LINK_LAYER_ETHERNET;
    ports_.push_back({.number = number,
                      .is_roce = is_roce,
                      .needs_global_route = is_roce || (state.flags & IBV_QPF_GRH_REQUIRED) != 0,
                      .lid = state.lid,
                      .gid = choose_address(number, state),
                      .mtu = state.active_mtu});
  }
}

ibv_port_attr Device::query_active(std::uint8_t port) const {
  ibv_port_attr state{};
  if (const int error = verbs().query_port(context(), port, &state))
    refuse(fmt::format("query port {} of {}", port, name_), error);
  if (state.state != IBV_PORT_ACTIVE) {
    throw HardwareFault{fmt::format("port {} of {} has gone down", port, name_),
                        "check the cable, the switch port and the subnet manager"};
  }
  return state;
}

void Device::require_active_ports() const {
  for (const Port& port : ports_) query_active(port.number);
}

// On InfiniBand the first entry is the port's own, and NCCL too ignores NCCL_IB_GID_INDEX there.
Gid Device::choose_address(std::uint8_t port, const ibv_port_attr& state) const {
  const bool is_roce = state.link_layer == IBV_LINK_LAYER_ETHERNET;
  // A queue pair's route has one byte for the index.
  const int entries = is_roce ? std::min(state.gid_tbl_len, 256) : 1;
  std::vector<Gid> table;
  for (int index = 0; index < entries; ++index) {
    ibv_gid_entry entry{};
    // An unused entry gives an error.
    if (verbs().query_gid(context(), port, static_cast<std::uint32_t>(index), &entry, 0, sizeof entry) != 0)
      continue;
    table.push_back({index, std::to_array(entry.gid.raw), entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? 2 : 1});
  }
  if (const auto gid = choose_gid(table, is_roce ? settings_ : Settings{})) return *gid;
  if (!table.empty()) {
    throw SetupError{
        {"NCCL_IB_GID_INDEX names an unused entry of the port's GID table",
         "unset it, or take the index from `ibv_devinfo -v`"},
        fmt::format("port {} of {} has no entry {}", port, name_, settings_.gid_index.value_or(0))};
  }
  throw SetupError{{"an RDMA port has no address",
                    "give its network interface an IP address, in the job's own network namespace"},
                   fmt::format("the GID table of port {} of {} is empty", port, name_)};
}

Owned<ibv_mr> Device::register_memory(void* memory, Bytes size) const {
  return Owned<ibv_mr>{
      verbs().reg_mr(domain(), memory, size, reinterpret_cast<std::uintptr_t>(memory), region_access)};
}

Owned<ibv_mr> Device::register_dmabuf(int descriptor, void* memory, Bytes size) const {
  if (verbs().reg_dmabuf_mr == nullptr) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  return Owned<ibv_mr>{verbs().reg_dmabuf_mr(domain(), 0, size, reinterpret_cast<std::uintptr_t>(memory),
                                             descriptor, region_access)};
}

}  // namespace shakedown::rdma
