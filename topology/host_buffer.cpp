#include "topology/host_buffer.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <future>
#include <limits>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/text.hpp"
#include "topology/hwloc_tree.hpp"
#include "topology/page_sizes.hpp"

namespace shakedown::topology {
namespace {

namespace fs = std::filesystem;

constexpr Bytes unlimited = std::numeric_limits<Bytes>::max();

Bytes number_after(const std::string& text, std::string_view label) {
  const auto at = text.find(label);
  return at == std::string::npos ? 0 : std::strtoull(text.c_str() + at + label.size(), nullptr, 10);
}

Bytes available_on_node(int numa) {
  // On a machine of one node this is the kernel's own estimate, and it covers memory that a VM adds on
  // demand.
  const auto machine = platform::read_system_file("/proc/meminfo");
  const Bytes anywhere = machine ? number_after(*machine, "MemAvailable:") * KiB : unlimited;
  const auto node = platform::read_system_file(fmt::format("/sys/devices/system/node/node{}/meminfo", numa));
  if (!node) return anywhere;
  Bytes kib = 0;
  for (const char* label : {"MemFree:", "Active(file):", "Inactive(file):", "SReclaimable:"})
    kib += number_after(*node, label);
  return std::min(anywhere, kib * KiB);
}

Bytes available_in_cgroup() {
  const std::string groups = platform::read_system_file("/proc/self/cgroup").value_or("");
  Bytes least = unlimited;
  for (const std::string_view line : split(groups, '\n')) {
    const auto fields = split(line, ':');
    const bool version2 = line.starts_with("0::");
    if (fields.size() != 3 || (!version2 && fields[1] != "memory")) continue;
    for (fs::path group{fields[2]};; group = group.parent_path()) {
      const fs::path folder =
          fs::path{version2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory"} / group.relative_path();
      const auto limit_text =
          platform::read_system_file(folder / (version2 ? "memory.max" : "memory.limit_in_bytes"));
      if (const Bytes limit = limit_text ? number_after(*limit_text, "") : 0; limit > 0) {
        const std::string usage = "\n" + platform::read_system_file(folder / "memory.stat").value_or("");
        least = std::min(least,
                         limit - std::min(limit, number_after(usage, version2 ? "\nanon " : "\ntotal_rss ")));
      }
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

// What can still be allocated on the node without swapping or reaching the job's cgroup limit.
Bytes available_memory(int numa) { return std::min(available_on_node(numa), available_in_cgroup()); }

// The kernel clears each page as it is first touched, and one core does that at a few GB/s.
void touch_pages(volatile char* memory, Bytes size, Bytes page) {
  constexpr Bytes least_share = 32 * MiB;
  constexpr Bytes most_shares = 16;
  const Bytes share = std::max(least_share, (size / most_shares / page + 1) * page);
  const auto touch = [=](Bytes begin) {
    for (Bytes offset = begin; offset < std::min(begin + share, size); offset += page) memory[offset] = 0;
  };
  std::vector<std::future<void>> others;
  for (Bytes begin = share; begin < size; begin += share) others.push_back(std::async(touch, begin));
  touch(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace

void HostBuffer::Unmap::operator()(void* memory) const noexcept { munmap(memory, size); }

HostBuffer::HostBuffer(Bytes size, int numa) : mapping_{nullptr, Unmap{0}}, size_{size} {
  const auto refuse = [&](const std::string& cause) {
    return NotRun{fmt::format("{} does not fit on NUMA node {}: {}", format_size(size), numa, cause),
                  "give the job more memory, or lower --size"};
  };
  // Touching more than there is would wake the OOM killer, so leave it a tenth.
  const Bytes available = available_memory(numa);
  if (size > available / 10 * 9) throw refuse(fmt::format("{} MiB is available", available / MiB));
  static const PageSizes pages = read_page_sizes();
  const Bytes alignment = pages.alignment_for(size);
  // Whole huge pages are faster, but the last one takes all its memory, so it is used only if that fits too.
  const Bytes rounded = (std::max(size, Bytes{1}) + alignment - 1) / alignment * alignment;
  Bytes space = rounded + alignment;
  start_ = mmap(nullptr, space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start_ == MAP_FAILED) throw refuse(std::strerror(errno));
  mapping_ = {start_, Unmap{space}};
  std::align(alignment, rounded, start_, space);
  if (size >= pages.huge) madvise(start_, rounded <= available / 10 * 9 ? rounded : size, MADV_HUGEPAGE);

  // A container may forbid the call. The pages can still land well, so only where they are is checked.
  hwloc_set_area_membind(cpus_and_memory(), start_, space, to_bitmap({numa}).get(), HWLOC_MEMBIND_BIND,
                         HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_STRICT);
  touch_pages(data<volatile char>(), size, pages.base);

  const Bitmap nodes = to_bitmap({});
  if (hwloc_get_area_memlocation(cpus_and_memory(), start_, size, nodes.get(), HWLOC_MEMBIND_BYNODESET) ==
      0) {
    page_nodes_ = to_numbers(nodes.get());
  }
  if (!page_nodes_.empty() && page_nodes_ != std::vector{numa}) {
    throw NotRun{
        fmt::format("pages meant for NUMA node {} landed on node {}", numa, format_ranges(page_nodes_)),
        "let the job use that node's memory; in a container, allow mbind with CAP_SYS_NICE"};
  }
}

}  // namespace shakedown::topology
