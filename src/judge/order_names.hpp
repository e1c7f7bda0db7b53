#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// How the names in an order are matched with what the hosts report. Case never matters.
namespace shakedown::judge {

// Whether every word of `ordered` is a word of `model`: "h100" is in "NVIDIA H100 80GB HBM3", "H10" is not.
bool is_ordered_model(std::string_view ordered, std::string_view model);

// Whether `version` is one of `allowed`, or goes on from one after a dot: "580" allows "580.65.06".
bool is_allowed_version(const std::vector<std::string>& allowed, std::string_view version);

inline constexpr std::size_t most_host_names = 100'000;
// The names in Slurm's host lists, such as "login,rack[1-2]-node[01-08,10]". Throws UsageError, naming
// `source`, for a bad list, a name that is given twice, or too many names.
std::vector<std::string> expand_host_lists(const std::vector<std::string>& lists, const std::string& source);

struct RollCall {
  std::vector<std::string> missing;
  std::vector<std::size_t> unexpected;  // Indexes into `present`.
};
// Pairs the names off one to one. "node1" matches "node1.example.org", on either side.
RollCall call_roll(const std::vector<std::string>& ordered, const std::vector<std::string>& present);

}  // namespace shakedown::judge
