#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "run/coordinator_link.hpp"
#include "run/job.hpp"

namespace shakedown::run {

// Rank 0's part in a launch, from claiming the directory to the verdict.
class Leader {
 public:
  // Call before MPI starts, so that a job that dies at once still leaves an incomplete report.
  Leader(Launch launch, Director& director);

  // What every rank is to run with. Nothing if the launch was refused.
  std::optional<Options> options() const;
  // Returns the exit code.
  int lead(MpiWorld& world, Agent& agent);

 private:
  void start_journal();
  void reopen_journal();
  void refuse(const std::exception& error);
  void measure(CoordinatorLink& link, MpiWorld& world, Agent& agent);
  void begin_run(CoordinatorLink& link, Inventory inventory);
  void resume_run(CoordinatorLink& link, const Inventory& discovered);
  void bind_ranks(CoordinatorLink& link, Inventory& inventory, std::vector<Finding>& notes);
  int conclude(bool was_cut_short);

  Launch launch_;
  Director& director_;
  Options options_;
  std::map<std::string, std::string> inputs_;
  std::vector<Finding> notes_;
  std::optional<journal::Journal> journal_;
};

}  // namespace shakedown::run
