#include "cli/command_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <set>

#include "cli/commands.hpp"
#include "cli/evidence_commands.hpp"
#include "cli/help.hpp"
#include "cli/version.hpp"
#include "core/memory_limit.hpp"
#include "core/platform.hpp"
#include "model/names.hpp"
#include "run/launcher.hpp"
#include "run/worker.hpp"
#include "run/worker_process.hpp"
#include "run/xid_watcher.hpp"
#include "suites/health/health.hpp"
#include "suites/list.hpp"
#include "suites/screen/flip.hpp"

namespace shakedown::cli {
namespace {

constexpr const char* exit_codes = "Exit codes: 0 pass, 1 fail, 2 bad usage or input, 3 incomplete.";

struct Arguments {
  Options options;
  std::string expect;
  std::string out;
  RunRequest run;
  PlanRequest plan;
  ReportRequest report;
  std::string old_directory;
  std::string new_directory;
  std::vector<std::string> files;
};

using Parse = std::function<void(const std::string&)>;

// Our parsers are stricter than CLI11's, and their errors should name the flag.
CLI::Option* add_parsed(CLI::App& command, const std::string& flag, const char* type, const char* help,
                        const Parse& parse) {
  const auto parse_and_name = [flag, parse](const std::string& text) {
    try {
      parse(text);
    } catch (const UsageError& error) {
      throw CLI::ValidationError{flag, error.what()};
    }
  };
  return command.add_option_function<std::string>(flag, parse_and_name, help)->type_name(type);
}

void add_path(CLI::App& command, const char* flag, const char* type, const char* help, std::string& path,
              bool required = false) {
  // An unset shell variable must not quietly mean the default.
  add_parsed(command, flag, type, help, [&path](const std::string& text) {
    if (text.empty()) throw UsageError{"the value is empty", "check the variable that should hold it"};
    path = text;
  })->required(required);
}

int parse_count(const std::string& text, int most) {
  const bool is_digits =
      !text.empty() && text.size() < 9 && text.find_first_not_of("0123456789") == std::string::npos;
  const int count = is_digits ? std::stoi(text) : 0;
  if (count < 1 || count > most)
    throw UsageError{"'" + printable(text) + "' is out of range",
                     fmt::format("give a whole number from 1 to {}", most)};
  return count;
}

// "0,2", "0-3" or "gpu0,gpu2".
std::vector<int> parse_gpus(const std::string& text) {
  std::string numbers = lower_case(text);
  for (auto at = numbers.find("gpu"); at != std::string::npos; at = numbers.find("gpu")) numbers.erase(at, 3);
  std::set<int> gpus;
  try {
    for (const int number : parse_ranges(numbers)) gpus.insert(number);
  } catch (const UsageError&) {
    gpus.clear();  // The message below says more.
  }
  constexpr int most_gpus = 256;
  if (gpus.empty() || *gpus.rbegin() >= most_gpus)
    throw UsageError{"'" + printable(text) + "' is not a list of GPUs",
                     "give their numbers as in the reports, such as 0,2 or 0-3 or gpu1"};
  return {gpus.begin(), gpus.end()};
}

void add_format(CLI::App& command, const char* type, const char* help, std::string& format) {
  add_parsed(command, "--format", type, help, [&format](const std::string& text) {
    if (text.empty()) throw UsageError{"the value is empty", "choose a format from `shakedown list`"};
    format = lower_case(text);
  });
}

void add_expect(CLI::App& command, Arguments& given) {
  add_path(command, "--expect", "PLATFORM|FILE",
           "Judge against a platform from `list`, or an expectation file", given.expect);
}

void add_fabric(CLI::App& command, Arguments& given) {
  add_path(command, "--fabric", "FILE",
           "A dump by ibnetdiscover, or Slurm's topology.conf [in a job, what Slurm knows]",
           given.options.fabric);
}

void add_run_options(CLI::App& command, Arguments& given) {
  Options& options = given.options;
  add_parsed(command, "--profile", "quick|full",
             "full adds size sweeps, large shapes and all host pairs [quick]",
             [&](const std::string& text) { options.profile = from_name<Profile>(lower_case(text)); });
  add_parsed(command, "--suite", "A,B", "Suites from `list` [all but soak]",
             [&](const std::string& text) {
               for (const std::string_view name : split(text, ','))
                 options.suites.push_back(lower_case(trim(name)));
             })
      ->multi_option_policy(CLI::MultiOptionPolicy::Join)
      ->delimiter(',');
  command.add_option("--filter", options.filter, "Only tests whose name matches")->type_name("REGEX");
  add_parsed(command, "--gpus", "LIST", "Only these GPUs of each host, by number: 0,2 or 0-3 [all]",
             [&](const std::string& text) { options.gpus = parse_gpus(text); });
  add_parsed(command, "--size", "SIZE", "Buffer size, such as 64K, 1MiB or 2GB; or a sweep, 4K:1G:x4",
             [&](const std::string& text) { options.sizes = parse_sizes(text); });
  add_path(command, "--bars", "FILE", "A price file for the indicators suite [a seeded random walk]",
           options.bars);
  add_parsed(command, "--duration", "TIME", "Length of the soak, such as 1h30m or 8:00:00 [10m]",
             [&](const std::string& text) {
               options.duration = parse_time(text);
               options.has_duration = true;
             });
  add_parsed(command, "--deadline", "TIME", "The longest that one task may take [60s]",
             [&](const std::string& text) { options.deadline = parse_time(text); });
  add_expect(command, given);
  add_fabric(command, given);
  command.add_flag("--partial", options.partial,
                   "These hosts are only part of the order: its host count and names do not apply");
  command.add_flag("--host-only", options.host_only, "No GPU is expected: run the CPU and network tests");
  command.add_flag_callback(
      "--no-telemetry", [&] { options.telemetry = false; },
      "Do not sample the sensors during copies and GEMM");
  command.add_flag("--in-service", options.in_service,
                   "Jobs may be running: leave busy GPUs alone, and look for a hung one first");
  add_parsed(command, "--test-ranks-per-gpu", "N",
             "To try NCCL on one GPU: N ranks share it over loopback [1]",
             [&](const std::string& text) { options.ranks_per_gpu = parse_count(text, 8); });
  add_parsed(command, "--test-flip", "UNIT:SM|memory:ADDRESS",
             "To try the screen: spoil one bit on purpose. Such a run never passes",
             [&](const std::string& text) {
               if (text.empty()) throw UsageError{"the value is empty", "give one such as fp32:17"};
               screen::parse_flip(text);
               options.test_flip = text;
             });
  add_parsed(command, "--test-nvlink", "fd|fabric",
             "To try the nvlink suite on one GPU: two workers share its memory by such handles",
             [&](const std::string& text) {
               if (text != "fd" && text != "fabric")
                 throw UsageError{"'" + printable(text) + "' is no kind of handle", "give fd or fabric"};
               options.test_handles = text;
             });
  add_path(command, "--out", "DIR", "A new directory for the journal and reports [shakedown-DATE]",
           given.out);
}

void add_commands(CLI::App& app, Arguments& given) {
  CLI::App& run = *app.add_subcommand("run", "Measure and judge every host of an mpirun or srun job");
  add_run_options(run, given);
  add_format(run, "FORMAT", "Print only this format from `list` on standard output", given.run.format);
  add_path(run, "--resume", "DIR", "Go on with a run that was cut short, on its hosts or fewer",
           given.run.resume);
  run.add_option("--never-started", given.run.never_started,
                 "A host that the launcher could not start: it fails")
      ->type_name("HOST")
      ->allow_extra_args(false)
      ->excludes("--resume");

  CLI::App& plan = *app.add_subcommand("plan", "Show what `run` would do and check; needs no GPU or MPI");
  add_run_options(plan, given);
  add_path(plan, "--topology", "FILE.xml",
           "Plan for an export by lstopo [this machine, or without a GPU the order]", given.plan.topology);
  add_parsed(plan, "--hosts", "N", "Plan for N like hosts [the order's, or 1]",
             [&](const std::string& text) { given.plan.hosts = parse_count(text, most_planned_hosts); });
  add_parsed(plan, "--ranks-per-host", "N", "[one for each NUMA node with CPUs]",
             [&](const std::string& text) { given.plan.ranks_per_host = parse_count(text, 4096); });
  plan.add_flag("--json", given.plan.json, "List every check and task, as JSON");

  CLI::App& report = *app.add_subcommand("report", "Judge a run again from its journal, and print it");
  add_path(report, "DIR", "", "What `run` or `import` wrote", given.report.directory, true);
  add_expect(report, given);
  add_format(report, "FORMAT", "A format from `list` [text]", given.report.format);
  add_path(report, "--host", "NAME", "Show only this host, as text or html", given.report.host);

  CLI::App& compare =
      *app.add_subcommand("compare", "Show what changed between two runs; exits 1 on a regression");
  add_path(compare, "OLD_DIR", "", "The earlier run", given.old_directory, true);
  add_path(compare, "NEW_DIR", "", "The later run", given.new_directory, true);
  add_format(compare, "text|json", "[text]", given.report.format);

  CLI::App& signoff =
      *app.add_subcommand("signoff", "Join the runs and retests of a delivery into one run and verdict");
  signoff.add_option("DIR", given.files, "The runs, oldest first")->required()->type_name("");
  add_path(signoff, "--out", "DIR", "A new directory for the journal and reports", given.out, true);
  add_expect(signoff, given);

  CLI::App& import = *app.add_subcommand(
      "import", "Judge logs of nccl-tests, nvbandwidth, SuperBench, OSU, perftest or ibnetdiscover");
  import.add_option("FILE", given.files, "The logs")->required()->type_name("");
  add_fabric(import, given);
  add_path(import, "--out", "DIR", "A new directory for the journal and reports", given.out, true);

  CLI::App& baseline =
      *app.add_subcommand("baseline", "Print an expectation file that holds later runs to a good one");
  add_path(baseline, "DIR", "", "A run that passed", given.report.directory, true);

  app.add_subcommand("list", "List the suites, formats and platforms");
}

std::string version_text() {
  std::map<std::string, std::string> all = versions();
  std::string text = fmt::format("shakedown {} ({}){}", all["shakedown"], all["commit"],
                                 platform::is_simulated() ? ", simulator" : "");
  for (const auto& [name, version] : all) {
    if (name != "shakedown" && name != "commit") text += fmt::format("\n{}: {}", name, version);
  }
  return text;
}

// The reader checks each record, but not the free-form details that the judge and the formats look into.
int dispatch_on_journal(const std::string& command, const Arguments& given, const RunInfo& info) {
  try {
    if (command == "baseline") return baseline_command(given.report.directory);
    if (command == "report") return report_command(given.report, given.expect);
    if (command == "signoff") return signoff_command(given.files, given.out, given.expect, info);
    return compare_command(given.old_directory, given.new_directory, given.report.format);
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error{"the run does not fit in memory", "read it on a larger machine"};
  } catch (const std::exception& error) {
    throw UsageError{"the journal holds a value that does not fit its place: " + printable(error.what()),
                     "use the journal as it was written; if it is unchanged, report this as a bug"};
  }
}

int dispatch(const std::string& command, Arguments& given, RunInfo info) {
  if (command == "run" || command == "plan") {
    platform::check_scenario();
    for (const Suite& suite : suites::all()) {
      if (suite.by_default) info.default_suites.emplace_back(suite.name);
    }
    const std::vector<std::string>& chosen = given.options.suites;
    if (!given.options.test_flip.empty() && !chosen.empty() && std::ranges::count(chosen, "screen") == 0)
      throw UsageError{"--test-flip is only for the screen, which was not chosen", "add --suite screen"};
    if (given.options.host_only && !given.options.gpus.empty())
      throw UsageError{"--gpus chooses GPUs, and --host-only tests none", "drop one of the two"};
    if (given.options.has_duration && std::ranges::count(given.options.suites, "soak") == 0 &&
        given.run.resume.empty() && run::rank_from_environment() == 0)
      std::cerr << "shakedown: warning: --duration is only for the soak, which was not chosen. Fix: add "
                   "--suite soak\n";
  }
  info.options = given.options;
  given.run.out = given.out;
  if (command == "run") return run_command(info, given.expect, given.run);
  if (command == "plan") return plan_command(std::move(info), given.expect, given.plan);
  if (command == "import") return import_command(given.files, given.out, std::move(info));
  return command == "list" ? list_command() : dispatch_on_journal(command, given, info);
}

void require_known_command(const CLI::App& app, const std::string& typed) {
  std::vector<std::string> known;
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  if (typed.starts_with('-') || std::ranges::count(known, typed) > 0) return;
  known.insert(known.end(), {"--help", "--version"});
  throw unknown_word("command", typed, known);
}

// Of the words that the parser could not place.
void refuse_unknown_option(const CLI::App& command) {
  std::vector<std::string> known;
  for (const CLI::Option* option : command.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : command.remaining()) {
    if (word.starts_with("--") && word.size() > 2)
      throw unknown_word("option", split(word, '=').front(), known);
  }
}

// False if it only printed the help or the version.
bool parse(CLI::App& app, const std::vector<std::string>& arguments) {
  if (arguments.size() > 1) require_known_command(app, arguments[1]);
  try {
    app.parse(std::vector<std::string>{arguments.rbegin(), std::prev(arguments.rend())});
    return true;
  } catch (const CLI::Success& help) {
    // Only now, since the list of commands shows their descriptions too.
    for (CLI::App* command : app.get_subcommands())
      command->description(command->get_description() + examples_of(command->get_name()));
    if (run::rank_from_environment() == 0) app.exit(help);
    return false;
  } catch (const CLI::ExtrasError&) {
    for (const CLI::App* command : app.get_subcommands()) refuse_unknown_option(*command);
    throw;
  }
}

// Every rank parses the same flags, so only the first speaks. The others linger, or mpirun would kill it
// first.
int refuse(const std::string& message, const std::vector<std::string>& arguments, int code) {
  if (code == exit_usage && run::rank_from_environment() != 0) {
    usleep(500'000);
    return code;
  }
  std::cerr << "shakedown: " << message << '\n';
  for (std::size_t at = 1; at < arguments.size(); ++at) {
    const std::string word = lower_case(arguments[at]);
    const bool wants_json =
        word == "--json" || word == "--format=json" || (word == "json" && arguments[at - 1] == "--format");
    if (wants_json) std::cout << "{\"error\": " << json_string(message) << "}\n";
  }
  return code;
}

}  // namespace

int execute(const std::vector<std::string>& arguments) {
  // A file-size limit should be a write error that gets reported.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (arguments.size() == 3 && arguments[1] == run::worker_command && arguments[2] == run::xid_worker)
      return run::serve_as_xid_worker(suites::health::listen_for_xids);
    if (arguments.size() > 1 && arguments[1] == run::worker_command)
      return run::serve_as_worker(suites::measure, suites::probe);
    if (arguments.size() == 4 && arguments[1] == "roll-call")
      return roll_call_command(arguments[2], arguments[3]);
    // For the launch scripts, so that they read a time as `run` does.
    if (arguments.size() == 3 && arguments[1] == "in-seconds") {
      std::cout << fmt::format("{}\n", parse_time(arguments[2]).count());
      return 0;
    }
    CLI::App app{"Shakedown accepts GPU clusters: it says which hosts pass, which part is bad, and why." +
                     examples_of(""),
                 "shakedown"};
    Arguments given;
    app.footer(exit_codes);
    app.set_version_flag("--version", version_text);
    app.require_subcommand(0, 1);
    add_commands(app, given);
    if (!parse(app, arguments)) return 0;
    if (app.get_subcommands().empty()) throw UsageError{"no command was given", "see `shakedown --help`"};
    const std::string command = app.get_subcommands().front()->get_name();
    const int code = dispatch(command, given, describe_this_run(arguments));
    if (command != "run" && !std::cout.flush())
      throw Error{"cannot write to standard output", "free some space"};
    return code;
  } catch (const CLI::ParseError& error) {
    const std::string message = printable(error.what());
    return refuse(message.find("Fix: ") != std::string::npos ? message : message + ". Fix: see --help",
                  arguments, exit_usage);
  } catch (const std::bad_alloc&) {
    // A run may have measured something by then.
    return refuse(
        out_of_memory("the work", "take fewer hosts or smaller files").what(), arguments,
        arguments.size() > 1 && arguments[1] == "run" ? exit_code(Verdict::incomplete) : exit_usage);
  } catch (const UsageError& error) {
    return refuse(error.what(), arguments, exit_usage);
  } catch (const std::exception& error) {
    return refuse(error.what(), arguments, exit_code(Verdict::incomplete));
  }
}

}  // namespace shakedown::cli
