#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/error.hpp"
#include "journal/reader.hpp"
#include "judge/baseline.hpp"
#include "judge/judge.hpp"
#include "report/compare.hpp"
#include "report/formats.hpp"
#include "tests/fuzz/fuzzing.hpp"

namespace shakedown::fuzzing {
namespace {

// The commands turn any exception into an error message, but none should come of asking for endless memory.
void attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    std::abort();
  } catch (const std::exception&) {
    return;
  }
}

void report_on(const Run& run) {
  const Judgement judgement = judge::judge(run);
  const bool has_fault =
      std::any_of(run.results.begin(), run.results.end(), [](const Result& result) { return result.fault; });
  require(judgement.verdict != Verdict::pass || (run.took && !has_fault));
  for (const report::Format& format : report::formats()) {
    attempt([&] {
      std::ostringstream out;
      format.write(out, run, judgement);
      if (format.name == "json") require(Json::accept(out.str()));
    });
  }
  attempt([&] { judge::baseline_from(run); });
  const report::JudgedRun judged{run, judgement};
  std::ostringstream out;
  report::write_comparison(out, judged, judged, report::compare(judged, judged));
}

}  // namespace
}  // namespace shakedown::fuzzing

// Whatever is read is also judged and written in every format, since those trust the reader's indexes.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shakedown;
  std::istringstream lines{std::string{data, data + size}};
  Run stored;
  try {
    stored = journal::read(lines, "fuzz");
  } catch (const UsageError&) {
    return 0;
  }
  fuzzing::attempt([&] { fuzzing::report_on(stored); });
  return 0;
}
