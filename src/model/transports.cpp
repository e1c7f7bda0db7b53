#include "model/transports.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "core/text.hpp"

namespace shakedown {
namespace {

// Empty if the line does not have the marker.
std::string_view after(std::string_view line, std::string_view marker) {
  const auto at = line.find(marker);
  return at == std::string_view::npos ? std::string_view{} : trim(line.substr(at + marker.size()));
}

// NCCL 2.21 and 2.22 give a number in place of the name.
template <std::size_t count>
std::string named(std::string_view text, const std::array<const char*, count>& names) {
  const std::string_view word = text.substr(0, text.find(' '));
  const std::size_t number = to_number<std::size_t>(word, 10).value_or(count);
  return number < count ? names.at(number) : std::string{word};
}

}  // namespace

// Channel 00/1 : 1[0] -> 0[0] [receive] via NET/IB/0/GDRDMA/Shared
// AllReduce: 1073741824 Bytes -> Algo RING proto SIMPLE channel{Lo..Hi}={0..15}
void NcclChoices::read_log_line(std::string_view line) {
  const std::string_view message = after(line, " NCCL INFO ");
  if (const std::string_view choice = after(message, " Bytes -> Algo "); !choice.empty()) {
    algorithm =
        named(choice, std::array{"TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE"});
    protocol = named(after(choice, " proto "), std::array{"LL", "LL128", "SIMPLE"});
  }
  const std::vector<std::string_view> way = split(after(message, " via "), '/');
  if (way.size() < 2 || !(message.starts_with("Channel ") || message.starts_with("CollNet "))) return;
  const bool is_network = way[0] == "NET" || way[0] == "COLLNET";
  const std::string transport = std::string{way[0]} + (is_network ? "/" + std::string{way[1]} : "");
  // Healthy GPUs before Ampere send through host memory by choice, so only the receiving side tells.
  if (is_network && transport != nccl_sockets && message.find("[receive]") != std::string_view::npos)
    receives_through_host_memory |= message.find("/GDRDMA") == std::string_view::npos;
  transports.insert(transport);
}

Transport transport_of(const Result& result) {
  // A search of the text is many times quicker than parsing it, and a run may hold a million results.
  const std::string_view text = result.details.text();
  const auto has = [&](const char* word) {
    return text.find('"' + std::string{word} + '"') != std::string_view::npos;
  };
  if (!has("transports")) return {};
  Transport transport{.is_known = true, .uses_sockets = has(nccl_sockets) || has(mpi_sockets)};
  transport.uses_the_network = text.find("NET/") != std::string_view::npos;
  if (!has("without_gpudirect")) return transport;
  for (const Json& host : result.details.parse().value("without_gpudirect", Json{})) {
    if (host.is_string()) transport.hosts_without_gpudirect.push_back(host);
  }
  return transport;
}

}  // namespace shakedown
