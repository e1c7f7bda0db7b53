#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/discovery.hpp"

namespace shakedown::run {

struct Progress {
  std::size_t steps_done = 0;
  std::size_t steps = 0;
  const Task* current = nullptr;
  Seconds elapsed{0};
  Seconds left{0};  // An estimate.
};

// What rank 0 needs from the modules that the runner does not know.
class Director {
 public:
  virtual ~Director() = default;

  // These five throw UsageError to refuse the run.
  virtual JsonText read_expectations() = 0;
  // Takes the run's options, and reads the user's other files. Returns the text for each suite's workers.
  virtual std::map<std::string, std::string> prepare(const Options& options, std::vector<Finding>& notes) = 0;
  // After prepare(), unless the journal has the fabric already.
  virtual void read_fabric() = 0;
  virtual Inventory place(const std::vector<RankReport>& reports, std::vector<Finding>& notes) = 0;
  virtual std::vector<Step> plan(const Inventory& inventory) = 0;

  virtual std::vector<Step> plan_retests(const Run& run) = 0;
  // How long each step should take.
  virtual std::vector<Seconds> estimate(const std::vector<Step>& steps, const Inventory& inventory) = 0;
  virtual void show(const Progress& progress) = 0;
  // Sees each result and checkpoint as it arrives. Returns whether it told the user something new.
  virtual bool watch(const Run& run, std::size_t task, const Result& result) = 0;
  // Writes the report files.
  virtual void save(const Run& run) = 0;
  // Writes them for the last time, prints the summary if asked to, and returns the exit code.
  virtual int conclude(const Run& run, bool print_summary) = 0;
};

// What the command line asks of one launch.
struct Launch {
  RunInfo info;
  std::filesystem::path directory;
  bool resumes = false;
  std::vector<std::string> never_started;  // Hosts that should have taken part.
};

// The life of one rank. Rank 0 returns the exit code and the others 0, which both launchers then pass on.
int run_job(const Launch& launch, Director& director);

}  // namespace shakedown::run
