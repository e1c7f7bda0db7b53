#include <fmt/core.h>

#include <iostream>

#include "cli/commands.hpp"
#include "cli/expectation_files.hpp"
#include "cli/inputs.hpp"
#include "cli/progress.hpp"
#include "cli/report_files.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "judge/judge.hpp"
#include "plan/name_filter.hpp"
#include "plan/placement.hpp"
#include "plan/planner.hpp"
#include "report/text.hpp"
#include "run/launcher.hpp"
#include "suites/list.hpp"

namespace shakedown::cli {
namespace {

class RunDirector : public run::Director {
 public:
  RunDirector(const Options& options, std::string expect, std::string directory)
      : options_{options},
        expect_{std::move(expect)},
        directory_{std::move(directory)},
        suites_{plan::select_suites(suites::all(), options)} {}

  std::map<std::string, std::string> prepare(RunInfo& info, std::vector<Finding>& notes) override {
    info.expectations = load_expectations(expect_);
    return read_inputs(suites_, options_, notes);
  }

  Inventory place(const std::vector<RankReport>& reports, std::vector<Finding>& notes) override {
    return plan::place(reports, options_, notes);
  }

  std::vector<Step> plan(const Inventory& inventory) override {
    return plan::plan_steps(suites_, inventory, options_);
  }
  std::vector<Step> plan_retests(const Run& run) override { return judge::plan_retests(run); }
  void show(const run::Progress& progress) override { progress_.show(progress); }
  void save(const Run& run) override { write_report_files(directory_, run, judge::judge(run)); }

  int conclude(const Run& run) override {
    progress_.clear();
    Judgement judgement = judge::judge(run);
    if (write_final_report_files(directory_, run, judgement))
      std::cout << "Results are in " << printable(directory_) << "\n\n";
    report::write_text(std::cout, run, judgement);
    std::cout.flush();
    return exit_code(judgement.verdict);
  }

 private:
  Options options_;
  std::string expect_;
  std::string directory_;
  std::vector<Suite> suites_;
  ProgressLine progress_{run::errors_reach_a_terminal()};
};

// "shakedown-20260131T120000Z", with a number added if two runs start in one second.
std::string fresh_directory(std::string started) {
  std::erase_if(started, [](char letter) { return letter == '-' || letter == ':'; });
  std::string name = "shakedown-" + started;
  std::error_code ignored;
  for (int copy = 2; std::filesystem::exists(name, ignored); ++copy)
    name = fmt::format("shakedown-{}-{}", started, copy);
  return name;
}

}  // namespace

int run_command(const RunInfo& info, const std::string& expect, std::string directory) {
  const plan::NameFilter refuses_a_bad_pattern{info.options.filter};
  if (directory.empty()) directory = fresh_directory(info.started);
  RunDirector director{info.options, expect, directory};
  return run::run_job(info, directory, director);
}

}  // namespace shakedown::cli
