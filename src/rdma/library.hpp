#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>

#include "core/shared_library.hpp"

namespace shakedown::rdma {

// libibverbs, loaded at first use. Posting and polling are not here: they go through each device's own table.
struct Verbs {
  SharedLibrary library{{"libibverbs.so.1"},
                        "install rdma-core 32 or newer: libibverbs1 and ibverbs-providers"};
  decltype(&ibv_get_device_list) get_device_list = library.require("ibv_get_device_list");
  decltype(&ibv_free_device_list) free_device_list = library.require("ibv_free_device_list");
  decltype(&ibv_open_device) open_device = library.require("ibv_open_device");
  decltype(&ibv_close_device) close_device = library.require("ibv_close_device");
  // The header declares it with an older, shorter struct, which this one begins with.
  int (*query_port)(ibv_context*, std::uint8_t, ibv_port_attr*) = library.require("ibv_query_port");
  decltype(&_ibv_query_gid_ex) query_gid = library.require("_ibv_query_gid_ex");
  decltype(&ibv_alloc_pd) alloc_pd = library.require("ibv_alloc_pd");
  decltype(&ibv_dealloc_pd) dealloc_pd = library.require("ibv_dealloc_pd");
  decltype(&ibv_reg_mr_iova2) reg_mr = library.require("ibv_reg_mr_iova2");
  decltype(&ibv_reg_dmabuf_mr) reg_dmabuf_mr = library.find("ibv_reg_dmabuf_mr");
  decltype(&ibv_dereg_mr) dereg_mr = library.require("ibv_dereg_mr");
  decltype(&ibv_create_cq) create_cq = library.require("ibv_create_cq");
  decltype(&ibv_destroy_cq) destroy_cq = library.require("ibv_destroy_cq");
  decltype(&ibv_create_qp) create_qp = library.require("ibv_create_qp");
  decltype(&ibv_modify_qp) modify_qp = library.require("ibv_modify_qp");
  decltype(&ibv_destroy_qp) destroy_qp = library.require("ibv_destroy_qp");
  decltype(&ibv_wc_status_str) wc_status_str = library.require("ibv_wc_status_str");
};

// Throws NotRun if it cannot be loaded.
const Verbs& verbs();

struct Release {
  void operator()(ibv_device** list) const noexcept { verbs().free_device_list(list); }
  void operator()(ibv_context* context) const noexcept { verbs().close_device(context); }
  void operator()(ibv_pd* domain) const noexcept { verbs().dealloc_pd(domain); }
  void operator()(ibv_mr* region) const noexcept { verbs().dereg_mr(region); }
  void operator()(ibv_cq* queue) const noexcept { verbs().destroy_cq(queue); }
  void operator()(ibv_qp* pair) const noexcept { verbs().destroy_qp(pair); }
};
template <typename Handle>
using Owned = std::unique_ptr<Handle, Release>;

// Throws "cannot <action>" for a call that failed with `error`. Only an I/O error counts against the adapter.
[[noreturn]] void refuse(const std::string& action, int error);

}  // namespace shakedown::rdma
