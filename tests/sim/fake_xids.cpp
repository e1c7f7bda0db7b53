// Planted Xids. The worker that meets one appends a line to its host's kernel log, which is a file in the
// job's folder. NVML's events are read from the same file.

#include "tests/sim/fake_xids.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/files.hpp"
#include "core/kernel_log.hpp"
#include "core/text.hpp"
#include "model/xid_lines.hpp"
#include "tests/sim/collective_exchange.hpp"
#include "tests/sim/driver_state.hpp"
#include "tests/sim/machine.hpp"

namespace shakedown::sim {
namespace {

using namespace gpu::nvml;
using Status = gpu::nvml::Status;

bool plants_xids() { return scenario().plants("xid") || scenario().plants("sxid"); }

std::filesystem::path log_file() { return job_folder() / fmt::format("kernel-log-{}", this_host()); }

const std::string& pci_of(int gpu) { return machine().unseen_gpus.at(static_cast<std::size_t>(gpu)).pci; }

// Once for each host, whichever of its workers comes first.
void log_once(const std::string& message) {
  static std::set<std::string> logged;
  if (!logged.insert(message).second) return;
  if (read_if_present(log_file()).value_or("").find(message) != std::string::npos) return;
  std::ofstream{log_file(), std::ios::app} << "4,1,1,-;" + message + "\n";
}

std::string details_of(int xid) {
  if (xid == xid_fallen_off_the_bus) return "GPU has fallen off the bus.";
  if (xid == xid_recovery_action_changed)
    return "GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)";
  return xid >= 144 && xid <= 150 ? "SIMULATED Fatal XC0 i0 Link 00" : "simulated";
}

std::vector<Xid> raised_on_gpus() {
  std::vector<Xid> xids;
  const std::string log = plants_xids() ? read_if_present(log_file()).value_or("") : "";
  for (const std::string_view line : split(log, '\n')) {
    const auto xid = read_xid_line(line.substr(line.find(';') + 1));
    if (xid && !xid->from_switch) xids.push_back(*xid);
  }
  return xids;
}

// The one event set that a process may have here.
struct Subscription {
  std::map<std::string, Handle> gpus;  // By address.
  std::size_t delivered = 0;
} subscription;

// Real drivers have been seen to send no event for 79, 119 and 120.
Status next_event(Event& event) {
  const std::vector<Xid> xids = raised_on_gpus();
  while (subscription.delivered < xids.size()) {
    const Xid& xid = xids[subscription.delivered++];
    if (!subscription.gpus.contains(xid.pci) || xid.number == 119 || xid.number == 120) continue;
    if (xid.number == xid_fallen_off_the_bus) return gpu_is_lost;
    event = {subscription.gpus.at(xid.pci), xid_event, static_cast<unsigned long long>(xid.number)};
    return success;
  }
  return timeout;
}

}  // namespace

void raise_planted_xids(int gpu) {
  static const bool are_planted = plants_xids();
  if (!are_planted) return;
  const std::string& pci = pci_of(gpu);
  if (const auto xid = static_cast<int>(gpu_at(gpu).value("xid", 0)))
    log_once(fmt::format("NVRM: Xid (PCI:{}): {}, {}", pci.substr(0, pci.find('.')), xid, details_of(xid)));
  if (const auto sxid = static_cast<int>(gpu_at(gpu).value("sxid", 0)))
    log_once(fmt::format("nvidia-nvswitch0: SXid (PCI:0000:ff:00.0): {}, Fatal, Link 0 simulated", sxid));
}

bool has_fallen_off_the_bus(int gpu) {
  return std::ranges::any_of(raised_on_gpus(), [&](const Xid& xid) {
    return xid.number == xid_fallen_off_the_bus && xid.pci == pci_of(gpu);
  });
}

extern "C" {

Status nvmlEventSetCreate(EventSet* set) {
  *set = reinterpret_cast<EventSet>(&subscription);
  return success;
}

Status nvmlDeviceRegisterEvents(Handle gpu, unsigned long long types, EventSet set) {
  if (set == nullptr) return invalid_argument;
  if (types != xid_event) return not_supported;
  subscription.gpus[pci_of(index_of(gpu))] = gpu;
  return success;
}

Status nvmlEventSetWait_v2(EventSet set, Event* event, unsigned longest_ms) {
  if (set == nullptr || event == nullptr) return invalid_argument;
  for (const auto& [pci, gpu] : subscription.gpus) {
    while (gpu_at(index_of(gpu)).has("nvml_sticks")) pause();
  }
  const unsigned nap_ms = plants_xids() ? 1 : longest_ms;
  for (unsigned waited_ms = 0;; waited_ms += nap_ms) {
    const Status status = next_event(*event);
    if (status != timeout || waited_ms >= longest_ms) return status;
    usleep(nap_ms * 1000);
  }
}

}  // extern "C"
}  // namespace shakedown::sim

int shakedown::platform::open_kernel_log() {
  const int descriptor = sim::plants_xids()
                             ? open(sim::log_file().c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)
                             : open("/dev/null", O_RDONLY | O_CLOEXEC);
  if (!sim::gpu_at(0).has("no_kernel_log")) return descriptor;
  close(descriptor);
  errno = EPERM;
  return -1;
}
