#include <fmt/core.h>

#include <iostream>

#include "cli/commands.hpp"
#include "cli/expectation_files.hpp"
#include "cli/fabric_input.hpp"
#include "cli/formatted_output.hpp"
#include "cli/inputs.hpp"
#include "cli/live_findings.hpp"
#include "cli/progress.hpp"
#include "cli/report_files.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "judge/judge.hpp"
#include "plan/estimate.hpp"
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
  RunDirector(std::string expect, std::string directory, const std::string& format)
      : expect_{std::move(expect)}, directory_{std::move(directory)} {
    if (!format.empty()) formatted_.emplace(report::find_format(format));
  }

  JsonText read_expectations() override { return load_expectations(expect_); }

  std::map<std::string, std::string> prepare(const Options& options, std::vector<Finding>& notes) override {
    options_ = options;
    suites_ = plan::select_suites(suites::all(), options);
    return read_inputs(suites_, options_, notes);
  }

  void read_fabric() override { fabric_ = FabricInput{options_}; }

  Inventory place(const std::vector<RankReport>& reports, std::vector<Finding>& notes) override {
    Inventory inventory = plan::place(reports, options_, notes);
    fabric_.add_to(inventory, notes);
    return inventory;
  }

  std::vector<Step> plan(const Inventory& inventory) override {
    return plan::plan_steps(suites_, inventory, options_);
  }
  std::vector<Step> plan_retests(const Run& run) override { return judge::plan_retests(run); }
  std::vector<Seconds> estimate(const std::vector<Step>& steps, const Inventory& inventory) override {
    return plan::estimate_time(steps, inventory).steps;
  }
  void show(const run::Progress& progress) override { progress_.show(progress); }
  bool watch(const Run& run, std::size_t task, const Result& result) override {
    const std::string news = live_findings_.news_in(run, task, result);
    if (news.empty()) return false;
    progress_.clear();
    std::cerr << news << std::flush;
    return true;
  }
  void save(const Run& run) override { write_report_files(directory_, run, judge::judge(run)); }

  int conclude(const Run& run, bool print_summary) override {
    progress_.clear();
    Judgement judgement = judge::judge(run);
    const bool is_saved = write_final_report_files(directory_, run, judgement);
    if (!print_summary) return exit_code(judgement.verdict);
    if (is_saved) std::cout << "Results are in " << printable(directory_) << (formatted_ ? "\n" : "\n\n");
    if (!formatted_) report::write_text(std::cout, run, judgement);
    std::cout.flush();
    // An exit code of 0 promises the output too.
    if (formatted_ && !formatted_->write(run, judgement) && judgement.verdict == Verdict::pass)
      return exit_code(Verdict::incomplete);
    return exit_code(judgement.verdict);
  }

 private:
  Options options_;
  std::string expect_;
  std::string directory_;
  std::vector<Suite> suites_;
  std::optional<FormattedOutput> formatted_;
  FabricInput fabric_;
  ProgressLine progress_{run::errors_reach_a_terminal(), run::end_of_job()};
  LiveFindings live_findings_;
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

int run_command(const RunInfo& info, const std::string& expect, const RunRequest& request) {
  // Every rank refuses a bad pattern or suite at once, before anything starts.
  const plan::NameFilter filter{info.options.filter};
  plan::select_suites(suites::all(), info.options);
  std::error_code ignored;
  if (!request.resume.empty() && !request.out.empty() && request.out != request.resume &&
      !std::filesystem::equivalent(request.out, request.resume, ignored))
    throw UsageError{"--out and --resume name different directories",
                     "drop --out: a resumed run stays where it is"};
  const std::string directory = !request.resume.empty() ? request.resume
                                : !request.out.empty()  ? request.out
                                                        : fresh_directory(info.started);
  RunDirector director{expect, directory, request.format};
  return run::run_job({info, directory, !request.resume.empty(), request.never_started}, director);
}

}  // namespace shakedown::cli
