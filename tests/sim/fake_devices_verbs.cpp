// libibverbs' devices, ports and memory regions. They refuse what Soft-RoCE refuses; tests/rdma checks that.

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>

#include "tests/sim/runtime.hpp"
#include "tests/sim/stand_ins.hpp"
#include "tests/sim/verbs_objects.hpp"

#undef ibv_query_port

namespace shakedown::sim::verbs {
namespace {

Part part_of(const ibv_context* context) { return nic_at(nic_of(context)); }

template <typename Handle>
Handle* failure(int error) {
  errno = error;
  return nullptr;
}

int gpu_holding(const void* memory, std::size_t size) {
  const Allocation* allocation = runtime().find(memory, size);
  return allocation != nullptr && allocation->ordinal != on_host ? runtime().device(allocation->ordinal).index
                                                                 : -1;
}

// Swaps the pages for shared ones of the same content, which a peer's write then reaches.
ibv_mr* share(ibv_pd* domain, void* memory, std::size_t size, unsigned access) {
  if ((access & IBV_ACCESS_REMOTE_WRITE) != 0 && (access & IBV_ACCESS_LOCAL_WRITE) == 0)
    return failure<ibv_mr>(EINVAL);
  auto region = std::make_unique<Region>();
  region->shared = std::make_unique<SharedMemory>(region_kind, RegionHeader::header_size + size);
  const int descriptor = region->shared->descriptor();
  if (descriptor >> descriptor_bits != 0 || pwrite(descriptor, memory, size, RegionHeader::header_size) < 0 ||
      mmap(memory, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, descriptor,
           RegionHeader::header_size) == MAP_FAILED)
    return failure<ibv_mr>(EFAULT);
  region->header() = {{this_host(), nic_of(domain->context), gpu_holding(memory, size)},
                      reinterpret_cast<std::uintptr_t>(memory),
                      size,
                      access};
  region->pd = domain;
  region->addr = memory;
  region->length = size;
  region->lkey = region->rkey =
      static_cast<std::uint32_t>(getpid()) << descriptor_bits | static_cast<std::uint32_t>(descriptor);
  regions()[region->lkey] = region.get();
  return region.release();
}

// The real limit counts only in the contract tests: a simulated host owes nothing to the machine under it.
bool may_lock(const Part& nic, std::size_t size) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (worker_name().empty() && size > limit.rlim_cur) return false;
  return !nic.has("lockable_kib") || static_cast<double>(size) <= 1024 * nic.value("lockable_kib", 0);
}

}  // namespace

std::map<std::uint32_t, Region*>& regions() {
  static std::map<std::uint32_t, Region*> by_key;
  return by_key;
}

extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  static std::deque<Adapter> adapters = [] {
    std::deque<Adapter> found;
    for (const Nic& nic : machine().nics) {
      if (!nic.rdma || nic_at(nic.index).has("missing")) continue;
      Adapter& adapter = found.emplace_back(Adapter{{}, nic.index});
      nic.device.copy(adapter.name, sizeof adapter.name - 1);
      adapter.transport_type = nic.device.starts_with("rdmap") || nic.device.starts_with("efa")
                                   ? IBV_TRANSPORT_UNSPECIFIED
                                   : IBV_TRANSPORT_IB;
    }
    return found;
  }();
  *count = static_cast<int>(adapters.size());
  auto** list = new ibv_device* [adapters.size() + 1] {};
  for (std::size_t index = 0; index < adapters.size(); ++index) list[index] = &adapters[index];
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new ibv_context{.device = device};
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  return context;
}

int ibv_close_device(ibv_context* context) {
  delete context;
  return 0;
}

int ibv_query_port(ibv_context* context, std::uint8_t number, _compat_ibv_port_attr* state) {
  if (number == 0 || number > 16) return EINVAL;
  const Part nic = part_of(context);
  const bool is_roce = nic.has("port_ethernet");
  *reinterpret_cast<ibv_port_attr*>(state) = {
      .state = nic.has("port_down") ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
      .active_mtu = IBV_MTU_4096,
      .gid_tbl_len = 8,
      .lid = is_roce ? std::uint16_t{0} : address_of(this_host(), nic_of(context)),
      .link_layer = static_cast<std::uint8_t>(is_roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND)};
  return 0;
}

// As a ConnectX lists them under RoCE: a link-local address and then an IPv4 one, each in both versions.
int _ibv_query_gid_ex(ibv_context* context, std::uint32_t port, std::uint32_t index, ibv_gid_entry* entry,
                      std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
  const bool is_roce = part_of(context).has("port_ethernet");
  if (index >= (is_roce ? 4U : 1U)) return ENODATA;
  const std::uint16_t address = address_of(this_host(), nic_of(context));
  *entry = {.gid = {.raw = {0xfe, 0x80}}, .gid_index = index, .port_num = port};
  if (index >= 2) entry->gid = {.raw = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10}};
  entry->gid.raw[14] = static_cast<std::uint8_t>(address >> 8U);
  entry->gid.raw[15] = static_cast<std::uint8_t>(address);
  entry->gid_type = !is_roce ? IBV_GID_TYPE_IB : index % 2 == 0 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }

int ibv_dealloc_pd(ibv_pd* domain) {
  delete domain;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* memory, std::size_t size, std::uint64_t /*iova*/,
                         unsigned access) {
  if (!may_lock(part_of(domain->context), size)) return failure<ibv_mr>(ENOMEM);
  const int gpu = gpu_holding(memory, size);
  if (gpu >= 0 && gpu_at(gpu).has("no_peermem")) return failure<ibv_mr>(EFAULT);
  return share(domain, memory, size, access);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* domain, std::uint64_t /*offset*/, std::size_t size, std::uint64_t iova,
                          int descriptor, int access) {
  const auto dmabuf = SharedMemory::open(dmabuf_kind, getpid(), descriptor);
  if (!dmabuf) return failure<ibv_mr>(EBADF);
  void* memory = *dmabuf->data<void*>();
  if (reinterpret_cast<std::uintptr_t>(memory) != iova) return failure<ibv_mr>(EINVAL);
  return share(domain, memory, size, static_cast<unsigned>(access));
}

int ibv_dereg_mr(ibv_mr* handle) {
  const std::unique_ptr<Region> region{static_cast<Region*>(handle)};
  region->header().access = 0;
  forget_scales(region->addr, region->length);
  regions().erase(region->lkey);
  return 0;
}

}  // extern "C"
}  // namespace shakedown::sim::verbs
