#include <algorithm>
#include <sstream>

#include "import/fabric_file.hpp"
#include "import/import.hpp"
#include "judge/judge.hpp"
#include "report/exports.hpp"
#include "tests/fuzz/fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace shakedown;
  const std::string bytes{reinterpret_cast<const char*>(data), size};
  const std::size_t cut = std::min(bytes.find('\n'), size);
  const std::vector<Host> hosts{
      {.name = "n1", .slurm_address = bytes.substr(0, cut), .slurm_address_pattern = bytes.substr(cut)}};
  if (const auto fabric = logs::fabric_from_addresses(hosts)) fuzzing::require(is_consistent(*fabric, 1));
  try {
    Run run{.info = {.source = Source::imported}, .took = Seconds{0}};
    logs::add_fabric(run, logs::read_fabric("fuzz", bytes));
    fuzzing::require(is_consistent(*run.inventory.fabric, run.inventory.hosts.size()));
    const Judgement judgement = judge::judge(run);
    fuzzing::require(std::ranges::count(judgement.hosts, Verdict::fail) == 0);
    std::ostringstream page;
    report::write_html(page, run, judgement);
    Fabric renamed = *run.inventory.fabric;
    logs::name_adapters(renamed, "fuzz", bytes);
  } catch (const UsageError&) {
    return 0;  // A refusal is a right answer.
  }
  return 0;
}
