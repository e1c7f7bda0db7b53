#include "run/attendance.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/lost_hosts.hpp"
#include "model/result_readings.hpp"
#include "run/carried_counters.hpp"

namespace shakedown::run {
namespace {

constexpr const char* start_anew = "test it in a run of its own, and join the runs with `shakedown signoff`";

// Hosts that share a name are numbered in the order of their ranks, which another launch may change.
std::string without_number(const std::string& name) { return name.substr(0, name.find('#')); }

bool have_a_gpu_in_common(const Host& one, const Host& other) {
  return std::ranges::any_of(
      one.gpus, [&](const Gpu& gpu) { return std::ranges::count(other.gpus, gpu.uuid, &Gpu::uuid) > 0; });
}

std::size_t index_of(const Host& found, const Inventory& inventory) {
  for (std::size_t index = 0; index < inventory.hosts.size(); ++index) {
    const Host& known = inventory.hosts[index];
    if (without_number(known.name) == without_number(found.name) && have_a_gpu_in_common(known, found))
      return index;
  }
  if (const auto index = journal::find_host(inventory, found.name)) return *index;
  throw UsageError{printable(found.name) + " is not a host of this run",
                   fmt::format("resume on the run's own hosts, or fewer. For another host, {}", start_anew)};
}

class Matcher {
 public:
  Matcher(const journal::History& history, std::vector<Finding> notes)
      : history_{history}, attendance_{.inventory = {history.run.inventory}, .notes = std::move(notes)} {
    attendance_.inventory.ranks.clear();
    for (Host& host : attendance_.inventory.hosts) host.ranks.clear();
  }

  Attendance match(const Inventory& discovered) {
    std::vector<std::size_t> indexes;
    indexes.reserve(discovered.hosts.size());
    for (const Host& found : discovered.hosts) indexes.push_back(index_of(found, history_.run.inventory));
    for (Finding& note : attendance_.notes) {
      if (note.host) note.host = indexes.at(*note.host);
    }
    for (Rank rank : discovered.ranks) {
      rank.host = indexes.at(rank.host);
      attendance_.inventory.ranks.push_back(std::move(rank));
    }
    const std::vector<journal::PartCounters> counts = highest_counts(history_);
    for (std::size_t at = 0; at < indexes.size(); ++at)
      match_host(indexes[at], discovered.hosts[at], counts[indexes[at]]);
    note_absent_hosts();
    std::erase_if(attendance_.notes, [&](const Finding& note) { return is_known(note); });
    return std::move(attendance_);
  }

 private:
  bool is_known(const Finding& note) const {
    return (note.host && is_lost(history_.run, *note.host)) ||
           std::ranges::any_of(history_.run.notes, [&](const Finding& known) {
             return known.host == note.host && known.part == note.part && known.message == note.message;
           });
  }

  void match_host(std::size_t index, const Host& found, const journal::PartCounters& counts) {
    Host& host = attendance_.inventory.hosts[index];
    if (!host.ranks.empty())
      throw UsageError{"two hosts of this launch are called " + printable(host.name),
                       "resume on the run's own hosts"};
    host.ranks = found.ranks;
    if (is_lost(history_.run, index)) return;
    host.numa_nodes = found.numa_nodes;
    journal::PartCounters readings;
    for (Gpu& gpu : host.gpus) {
      if (const Gpu* now = find_gpu(index, gpu, found)) {
        gpu.rank = now->rank;
        gpu.visible_to = now->visible_to;
        gpu.binding = now->binding;
        readings[gpu_part(gpu.index)] = state_of(*now).counters;
      }
    }
    for (Nic& nic : host.nics) {
      if (const Nic* now = find_nic(index, nic, found)) {
        nic.device = now->device;
        readings[nic_part(nic.index)] = state_of(*now).counters;
      }
    }
    attendance_.rejoinings.push_back(rejoin(history_, index, found.boot_id, std::move(readings), counts));
  }

  const Gpu* find_gpu(std::size_t host, const Gpu& gpu, const Host& found) {
    const auto same = std::ranges::find(found.gpus, gpu.uuid, &Gpu::uuid);
    if (same != found.gpus.end() && same->pci == gpu.pci) return &*same;
    const Suspect part{host, gpu_part(gpu.index)};
    if (std::ranges::count(found.gpus, gpu.pci, &Gpu::pci) > 0) refuse_swap(part);
    const auto unseen = std::ranges::find(found.unseen_gpus, gpu.pci, &UnseenGpu::pci);
    if (unseen != found.unseen_gpus.end() && unseen->withheld) {
      attendance_.absent[part] = "is withheld from this launch";
    } else {
      note_missing(part);
    }
    return nullptr;
  }

  const Nic* find_nic(std::size_t host, const Nic& nic, const Host& found) {
    if (!nic.rdma) return nullptr;
    const auto same = nic.pci.empty() ? std::ranges::find(found.nics, nic.device, &Nic::device)
                                      : std::ranges::find(found.nics, nic.pci, &Nic::pci);
    const Suspect part{host, nic_part(nic.index)};
    if (same == found.nics.end() || !same->rdma) {
      note_missing(part);
      return nullptr;
    }
    if (state_of(*same).guid != state_of(nic).guid) refuse_swap(part);
    return &*same;
  }

  [[noreturn]] void refuse_swap(const Suspect& part) const {
    throw UsageError{
        fmt::format("{} {} was replaced since this run began, so the results so far are not its own",
                    printable(attendance_.inventory.hosts[part.host].name), part.part),
        fmt::format("resume without that host; {}", start_anew)};
  }

  void note_missing(const Suspect& part) {
    attendance_.absent[part] = "has vanished";
    attendance_.notes.push_back(
        {.severity = Severity::fail,
         .kind = Kind::missing,
         .host = part.host,
         .part = part.part,
         .message = "it was there when the run began, and gone when the run was resumed",
         .fix = "look for it with lspci and in the kernel log; power-cycle the host"});
  }

  void note_absent_hosts() {
    for (std::size_t host = 0; host < attendance_.inventory.hosts.size(); ++host) {
      if (!attendance_.inventory.hosts[host].ranks.empty() || is_lost(history_.run, host)) continue;
      attendance_.absent[{host, ""}] = "is not in this launch";
      attendance_.notes.push_back(
          {.host = host, .message = "the run was resumed without this host", .fix = start_anew});
    }
  }

  const journal::History& history_;
  Attendance attendance_;
};

}  // namespace

Attendance attend(const journal::History& history, const Inventory& discovered, std::vector<Finding> notes) {
  return Matcher{history, std::move(notes)}.match(discovered);
}

}  // namespace shakedown::run
