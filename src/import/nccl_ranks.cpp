#include "import/nccl_ranks.hpp"

#include <algorithm>

namespace shakedown::logs {

bool NcclRanks::is_rank(std::string_view text, const Words& words) {
  return words.size() > 2 && words[0] == "#" && words[1] == "Rank" &&
         to_count(words[2]).value_or(most_gpus) < most_gpus && word_after(words, "on") &&
         text.find(']', text.find('[')) != nowhere;
}

bool NcclRanks::is_ellipsis(const Words& words) {
  return std::ranges::any_of(words,
                             [](std::string_view word) { return contains(word, "...") || word == "…"; });
}

void NcclRanks::read(std::string_view text, const Words& words) {
  const auto open = text.find('[');
  const auto close = text.find(']', open);
  std::string_view address = text.substr(open + 1, close - open - 1);
  if (address.starts_with("0x")) address.remove_prefix(2);
  LoggedGpu gpu{.host = to_name(*word_after(words, "on")),
                .address = to_name(address),
                .model = to_name(trim(text.substr(close + 1)))};
  const Rank rank{.number = *to_count(words[2]),
                  .process = to_name(word_after(words, "Pid").value_or("")),
                  .device = to_count(word_after(words, "device").value_or(""))};
  // Old versions print only the bus, which GPUs in different PCI domains can share.
  if (numbers_.insert(rank.number).second && !contains(address, ":")) {
    gpu.twin = gpus_at_address_[{gpu.host, gpu.address}]++;
  }
  if (const auto group = word_after(words, "Group")) groups_.insert(to_name(*group));
  hosts_.insert(gpu.host);
  gpus_.push_back(std::move(gpu));
  ranks_.push_back(rank);
  may_go_on_ = false;
}

void NcclRanks::add(const NcclRanks& others) {
  ranks_.insert(ranks_.end(), others.ranks_.begin(), others.ranks_.end());
  gpus_.insert(gpus_.end(), others.gpus_.begin(), others.gpus_.end());
  numbers_.insert(others.numbers_.begin(), others.numbers_.end());
  hosts_.insert(others.hosts_.begin(), others.hosts_.end());
  groups_.insert(others.groups_.begin(), others.groups_.end());
}

std::size_t NcclRanks::host_count() const {
  if (!is_shortened() || ranks_.empty()) return hosts_.size();
  // Launchers fill one host after another, so the last rank has its host's last device.
  const std::size_t per_host = std::min(ranks_.back().device.value_or(0), count()) + 1;
  std::map<std::size_t, std::string_view> host_of_block;
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    const Rank& rank = ranks_[index];
    const auto block = host_of_block.emplace(rank.number / per_host, gpus_[index].host).first;
    if (rank.device != rank.number % per_host || block->second != gpus_[index].host) return hosts_.size();
  }
  return host_of_block.size() == hosts_.size() ? (count() + per_host - 1) / per_host : hosts_.size();
}

std::size_t NcclRanks::most_in_one_process() const {
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> counts;
  std::size_t most = 0;
  for (std::size_t index = 0; index < ranks_.size(); ++index) {
    if (ranks_[index].process.empty()) continue;
    most = std::max(most, ++counts[{gpus_[index].host, ranks_[index].process}]);
  }
  return most;
}

}  // namespace shakedown::logs
