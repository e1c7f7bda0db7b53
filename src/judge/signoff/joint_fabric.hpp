#pragma once

#include <memory>
#include <vector>

#include "judge/signoff/delivery.hpp"
#include "model/fabric.hpp"

namespace shakedown::judge {

// The newest dump of the fabric. Without one, the Slurm topology that has the most hosts.
class JointFabric {
 public:
  // Runs are added newest first.
  void add(const Run& run, const std::vector<HostThen>& hosts);
  // `index_of` gives each host's index in the joined run, by its id.
  void give_to(Run& joined, const std::vector<std::size_t>& index_of) &&;

 private:
  std::shared_ptr<Fabric> fabric_;  // Its hosts are the delivery's ids.
  std::string path_;
};

}  // namespace shakedown::judge
