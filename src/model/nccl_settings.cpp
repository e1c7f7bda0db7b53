#include "model/nccl_settings.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "core/text.hpp"

namespace shakedown {

NcclEffect effect_of_nccl_setting(const std::string& name, const std::string& value) {
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  const auto off_if = [](bool off) { return off ? NcclEffect::turns_transport_off : NcclEffect::tuning; };
  if (name.starts_with("NCCL_DEBUG") || is({"NCCL_HOSTID", "NCCL_VERSION", "NCCL_HOME"}))
    return NcclEffect::none;
  // NCCL_TOPO_FILE is not among these, since virtual machines such as Azure's need one.
  if (is({"NCCL_GRAPH_FILE", "NCCL_ALGO", "NCCL_PROTO"})) return NcclEffect::overrides_choice;
  if (is({"NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE", "NCCL_IB_DISABLE", "NCCL_PXN_DISABLE", "NCCL_NVB_DISABLE"}))
    return off_if(value != "0");
  if (is({"NCCL_NET_GDR_LEVEL", "NCCL_P2P_LEVEL"})) return off_if(value == "0" || lower_case(value) == "loc");
  if (name == "NCCL_NVLS_ENABLE") return off_if(value == "0");
  return off_if(name == "NCCL_NET" && lower_case(value) == "socket");
}

}  // namespace shakedown
