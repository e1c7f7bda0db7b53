#include "cli/fabric_input.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "core/files.hpp"
#include "import/fabric_file.hpp"
#include "run/launcher.hpp"

namespace shakedown::cli {
namespace {

constexpr const char* scontrol = "scontrol show topology";
constexpr int scontrol_limit_s = 5;

// Slurm without a topology plugin says so in this variable, and scontrol would have nothing to add.
bool slurm_may_know() {
  const char* pattern = std::getenv("SLURM_TOPOLOGY_ADDR_PATTERN");
  return run::allocated_host_count() > 1 && (pattern == nullptr || std::string_view{pattern} != "node");
}

}  // namespace

Fabric read_fabric_file(const std::string& path) {
  return logs::read_fabric(path, read_file(path, logs::largest_fabric_file));
}

FabricInput::FabricInput(const Options& options) : is_from_file_{!options.fabric.empty()} {
  if (is_from_file_) {
    fabric_ = read_fabric_file(options.fabric);
  } else if (slurm_may_know()) {
    ask_scontrol();
  }
}

void FabricInput::ask_scontrol() {
  // SLURM_TOPO_LEN would cut the lines short.
  const std::string command = fmt::format(
      "unset SLURM_TOPO_LEN; exec timeout -s KILL {} {} 2>/dev/null </dev/null", scontrol_limit_s, scontrol);
  FILE* pipe = popen(command.c_str(), "re");  // NOLINT(bugprone-command-processor): it holds no user's text.
  if (pipe == nullptr) return;
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() < logs::largest_fabric_file && std::feof(pipe) == 0 && std::ferror(pipe) == 0)
    text.append(block.data(), std::fread(block.data(), 1, block.size(), pipe));
  const int status = pclose(pipe);
  if (WIFSIGNALED(status) || WEXITSTATUS(status) == 128 + SIGKILL)
    trouble_ = fmt::format("`{}` did not answer in {} s", scontrol, scontrol_limit_s);
  // Many sites have no topology, and a container may have no scontrol.
  if (status != 0 || logs::recognise_fabric_file(text) == logs::FabricFile::none) return;
  try {
    fabric_ = logs::read_fabric(scontrol, text);
  } catch (const UsageError& error) {
    trouble_ = cause_in(error.what());
  }
}

void FabricInput::add_to(Inventory& inventory, std::vector<Finding>& notes) const {
  std::optional<Fabric> fabric = fabric_;
  const std::size_t found = fabric ? logs::join_to_run(*fabric, inventory.hosts) : 0;
  if (!is_from_file_) {
    if (found == 0) fabric.reset();
    // A partition may have a topology other than the one that scontrol shows.
    std::optional<Fabric> own = logs::fabric_from_addresses(inventory.hosts);
    if (own && inventory.hosts.size() > 1 && logs::join_to_run(*own, inventory.hosts) > found)
      fabric = std::move(own);
  }
  if (fabric) {
    inventory.fabric = std::make_shared<const Fabric>(std::move(*fabric));
  } else if (!trouble_.empty()) {
    notes.push_back({.message = "the hosts' switches are unknown: " + trouble_,
                     .fix = "give Slurm's topology.conf or a dump by ibnetdiscover with --fabric"});
  }
}

}  // namespace shakedown::cli
