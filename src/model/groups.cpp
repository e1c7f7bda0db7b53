#include "model/groups.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace shakedown {
namespace {

using Groups = std::vector<std::size_t>;

int weight_of(const Edge& edge) { return edge.is_bad ? -1 : 1; }

// Each node joins the group that it has the most good edges with, less its bad ones.
bool move_nodes(const std::vector<std::vector<Edge>>& edges_of, Groups& groups) {
  bool moved = false;
  for (std::size_t node = 0; node < groups.size(); ++node) {
    std::map<std::size_t, int> pull;
    for (const Edge& edge : edges_of[node]) pull[groups[edge.second]] += weight_of(edge);
    int best = pull[groups[node]];
    for (const auto& [group, weight] : pull) {
      if (weight <= best || weight <= 0) continue;
      best = weight;
      groups[node] = group;
      moved = true;
    }
  }
  return moved;
}

// A group takes part in one merger at a time, since each changes what the others would gain.
bool merge_groups(const std::vector<Edge>& edges, Groups& groups) {
  std::map<std::pair<std::size_t, std::size_t>, int> pull;
  for (const Edge& edge : edges) {
    if (groups[edge.first] != groups[edge.second])
      pull[std::minmax(groups[edge.first], groups[edge.second])] += weight_of(edge);
  }
  std::set<std::size_t> busy;
  std::map<std::size_t, std::size_t> merged_into;
  for (const auto& [pair, weight] : pull) {
    if (weight <= 0 || busy.contains(pair.first) || busy.contains(pair.second)) continue;
    busy.insert({pair.first, pair.second});
    merged_into[pair.second] = pair.first;
  }
  for (std::size_t& group : groups) {
    if (const auto found = merged_into.find(group); found != merged_into.end()) group = found->second;
  }
  return !merged_into.empty();
}

}  // namespace

std::vector<std::size_t> find_groups(std::size_t count, const std::vector<Edge>& edges) {
  std::vector<std::vector<Edge>> edges_of(count);
  for (const Edge& edge : edges) {
    edges_of[edge.first].push_back(edge);
    edges_of[edge.second].push_back({edge.second, edge.first, edge.is_bad});
  }
  Groups groups(count);
  std::iota(groups.begin(), groups.end(), std::size_t{0});
  // Every change raises the sum of the weights inside groups, so this ends.
  while (move_nodes(edges_of, groups) || merge_groups(edges, groups)) {
  }
  return groups;
}

}  // namespace shakedown
