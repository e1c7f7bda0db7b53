#include "model/metric_names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "core/spelling.hpp"
#include "core/text.hpp"

namespace shakedown {
namespace {

// Braces hold alternatives, and # stands for a number.
constexpr std::array forms{
    "copy/{local,local_both_ways}/{dma,sm}",
    "copy/{cpu_to_gpu/dma,cpu_to_gpu/sm,gpu_to_cpu/dma,gpu_to_cpu/sm,cpu_and_gpu/dma,cpu_and_gpu/sm,latency/"
    "cpu}/"
    "{local,near,remote,near_cpuless,remote_cpuless,gpu#_numa#}",
    "copy/{gpu_to_gpu,gpu_and_gpu}/{dma,sm}/{write,read}/"
    "{nvswitch,nvlink#,pcie_switch,pcie_root,pcie_remote}",
    "copy/local/tma",
    "copy/{cpu_to_gpu,gpu_to_cpu}/tma/{local,near,remote,gpu#_numa#}",
    "copy/gpu_to_gpu/tma/{write,read}/{nvswitch,nvlink#,pcie_switch,pcie_root,pcie_remote}",
    "copy/latency/gpu/{nvswitch,nvlink#,pcie_switch,pcie_root,pcie_remote}",
    "copy/{cpu_to_all,all_to_cpu}/{dma,sm}/#",
    "copy/{one_to_all,all_to_one,all_to_all}/{dma,sm}/#x{nvswitch,nvlink#,pcie_switch,pcie_root,pcie_remote}",
    "memory/{read,write,triad,latency}/{local,near,remote,near_cpuless,remote_cpuless}/#_cores",
    "screen/{sms,memory/write,memory/read}",
    "gemm/{fp64,fp32,tf32,fp16,bf16,fp8,int8}/#",
    "nccl/{all_reduce,all_gather,reduce_scatter,broadcast,reduce,alltoall,sendrecv,gather,scatter,hypercube}/"
    "{in_host,over_all_hosts,over_#_hosts,#hosts}/#",
    // Floors alone have this ending. It limits one to the collectives that stayed inside an NVLink domain.
    "nccl/{all_reduce,all_gather,reduce_scatter,broadcast,reduce,alltoall,sendrecv}/"
    "{over_all_hosts,over_#_hosts}/#/nvlink",
    "nvlink/{dma,sm}/{write,read}{,/one_gpu}",
    "rdma/{write,both_ways,latency}/{host,gpu}/pair",
    "rdma/write/{host/loopback,gpu/loopback,host/in_host}",
    "rails/sendrecv",
    "uplinks/leaf_to_leaf",
    "network/{bandwidth,latency}",
    "health/{gpu,nics}",
    "soak",
    "soak/nics",
};

// Families whose names come from a log or from the size of a problem.
constexpr std::array open_families{"nvbandwidth/", "gpu-copy/", "arrays/", "indicators/",
                                   "events/",      "speedup/",  "osu/",    "perftest/"};

void expand(const std::string& form, const std::set<std::string>& numbers, std::vector<std::string>& names) {
  const std::size_t at = form.find_first_of("{#");
  if (at == std::string::npos) {
    names.push_back(form);
    return;
  }
  const std::size_t end = form[at] == '#' ? at : form.find('}', at);
  std::vector<std::string_view> choices{numbers.begin(), numbers.end()};
  if (form[at] == '{') choices = split(std::string_view{form}.substr(at + 1, end - at - 1), ',');
  for (const std::string_view choice : choices)
    expand(std::string{form}.replace(at, end - at + 1, choice), numbers, names);
}

// With the pattern's own numbers, since any could occur.
std::vector<std::string> names_for(const std::string& pattern) {
  constexpr std::size_t most_numbers = 6;
  std::set<std::string> numbers{"8", "16", "8192"};
  constexpr const char* digits = "0123456789";
  for (std::size_t at = pattern.find_first_of(digits);
       at != std::string::npos && numbers.size() < most_numbers;) {
    const std::size_t end = pattern.find_first_not_of(digits, at);
    numbers.insert(pattern.substr(at, end - at));
    at = pattern.find_first_of(digits, end);
  }
  std::vector<std::string> names;
  for (const char* form : forms) expand(form, numbers, names);
  return names;
}

}  // namespace

bool matches_metric(const std::string& pattern, const std::string& metric) {
  return fnmatch(pattern.c_str(), metric.c_str(), 0) == 0;
}

bool can_match_a_metric(const std::string& pattern) {
  // Copies among all GPUs name each kind of link that they use, joined by a plus.
  const std::string first_link = pattern.substr(0, pattern.find('+'));
  return std::ranges::any_of(open_families,
                             [&](const char* family) { return pattern.starts_with(family); }) ||
         std::ranges::any_of(names_for(pattern),
                             [&](const std::string& name) { return matches_metric(first_link, name); });
}

std::string nearest_metric(const std::string& pattern, std::vector<std::string> known) {
  constexpr std::size_t longest_compared = 200;
  const std::string wanted = lower_case(pattern.substr(0, longest_compared));
  for (std::string& name : names_for(wanted)) known.push_back(std::move(name));
  return std::ranges::min(known, {}, [&](const std::string& name) { return edit_distance(wanted, name); });
}

}  // namespace shakedown
