#pragma once

#include <optional>
#include <string>

#include "model/fabric.hpp"

namespace shakedown::cli {

// Throws UsageError.
Fabric read_fabric_file(const std::string& path);

// What rank 0 can learn of the fabric: from --fabric, or else from Slurm.
class FabricInput {
 public:
  FabricInput() = default;
  // Before MPI starts. Throws UsageError for a bad file; trouble with scontrol is only noted later.
  explicit FabricInput(const Options& options);

  void add_to(Inventory& inventory, std::vector<Finding>& notes) const;

 private:
  void ask_scontrol();

  std::optional<Fabric> fabric_;
  bool is_from_file_ = false;
  std::string trouble_;
};

}  // namespace shakedown::cli
