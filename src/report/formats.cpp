#include "report/formats.hpp"

#include "core/error.hpp"
#include "core/text.hpp"
#include "report/drain.hpp"
#include "report/exports.hpp"
#include "report/json.hpp"
#include "report/suites/exports.hpp"
#include "report/text.hpp"

namespace shakedown::report {

std::span<const Format> formats() {
  static constexpr Format list[] = {
      {"text", write_text},
      {"json", write_json},
      {"html", write_html},
      {"csv", write_csv},
      {"checks-csv", write_checks_csv},
      {"junit", write_junit},
      {"prometheus", write_prometheus},
      {"drain", write_drain},
      {"reason", write_reason},
      {"superbench", write_superbench},
      {"nccl-tests", write_nccl_tests},
      {"google-benchmark", write_google_benchmark},
      {"pytest-benchmark", write_pytest_benchmark},
      {"speedup-json", write_speedup_json},
      {"indicators-json", write_indicators_json},
  };
  return list;
}

const Format& find_format(std::string_view name) {
  std::vector<std::string> names;
  for (const Format& format : formats()) {
    if (format.name == name) return format;
    names.emplace_back(format.name);
  }
  throw UsageError{"there is no format '" + printable(name) + "'", "choose from " + join(names)};
}

}  // namespace shakedown::report
