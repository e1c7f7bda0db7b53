#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/component.hpp"

namespace shakedown::judge {

// A host of one run, beside what it holds now.
struct HostThen {
  std::size_t id = 0;        // In the delivery.
  bool is_latest = false;    // No later run has it.
  bool is_repeated = false;  // A later run has finished all of this one's work on it.
  bool hid_gpus = false;
  std::set<int> gpus;
  // The slots whose GPU or NIC is no longer the one that this run measured.
  std::vector<Component> changed;
};

// The hosts of all runs, each as it was last seen. Runs are added newest first.
class Delivery {
 public:
  // One for each of the run's hosts. `changed` has the run's own host indexes.
  std::vector<HostThen> add(const Run& run);

  const Inventory& inventory() const { return inventory_; }
  // Where the part that had this slot and identity is now. Nothing once it has been replaced.
  std::optional<Component> find(const Component& slot, const std::string& identity) const;
  // A warning for each slot whose part was later seen elsewhere.
  const std::vector<Finding>& vacancies() const { return vacancies_; }
  // With the hosts at new indexes, which are given by id, and the ranks numbered to match.
  Inventory renumbered(const std::vector<std::size_t>& index_of) const;

 private:
  void note_shared_identities(const Inventory& inventory);
  void add_host(const Run& run, std::size_t host);
  void adopt_hidden_gpus(const Host& then, std::size_t id);
  void register_parts(std::size_t id);

  Inventory inventory_;  // Without ranks.
  std::map<std::string, std::size_t> ids_;
  std::vector<std::vector<Rank>> ranks_;  // By host.
  std::set<std::size_t> without_gpus_by_choice_;
  std::map<std::string, Component> places_;  // By identity.
  // What one run saw in two slots, as virtual machines may show it, says nothing about a move.
  std::set<std::string> shared_;
  std::vector<Finding> vacancies_;
};

}  // namespace shakedown::judge
