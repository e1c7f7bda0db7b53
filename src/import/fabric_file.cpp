#include "import/fabric_file.hpp"

#include <fmt/core.h>

#include <map>
#include <utility>

#include "import/transcript.hpp"

namespace shakedown::logs {
namespace {

constexpr std::string_view host_marker = "VM_hostname ";

FabricFile kind_of_line(std::string_view line) {
  if (line.starts_with("# Topology file: generated") || line.starts_with("vendid=0x") ||
      ((line.starts_with("Switch") || line.starts_with("Ca")) &&
       (contains(line, " \"S-") || contains(line, " \"H-"))))
    return FabricFile::dump;
  if (line.starts_with(host_marker)) return FabricFile::guid_list;
  const std::string key = lower_case(line.substr(0, std::min<std::size_t>(line.find('='), 16)));
  return key == "switchname" || key == "blockname" || key == "ringname" ? FabricFile::slurm
                                                                        : FabricFile::none;
}

FabricFile kind_of_text(std::string_view text) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size() - 1);
    if (const FabricFile kind = kind_of_line(trim(text.substr(0, end + 1))); kind != FabricFile::none)
      return kind;
    text.remove_prefix(end + 1);
  }
  return FabricFile::none;
}

std::string checked_text(std::string_view file, std::string_view bytes) {
  if (bytes.size() > largest_fabric_file) {
    throw UsageError{
        fmt::format("{} is larger than the limit of {}", printable(file), format_size(largest_fabric_file)),
        "check that it is the right file"};
  }
  if (is_compressed(bytes)) throw UsageError{printable(file) + " is compressed", "unpack it first"};
  std::string text = plain_text(bytes);
  if (std::cmp_greater(std::ranges::count(text, '\n'), most_fabric_lines)) {
    throw UsageError{fmt::format("{} has more than {} lines", printable(file), most_fabric_lines),
                     "check that it is the right file"};
  }
  return text;
}

UsageError unknown_form(std::string_view file, std::string_view text) {
  const char* fix = "give the output of ibnetdiscover or `scontrol show topology`, or Slurm's topology.conf";
  std::size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    if (contains(text, "topology:"))
      return bad_line(file, number, "topology.yaml is not read",
                      "give the output of `scontrol show topology`");
    return bad_line(file, number, "this describes no switch: " + printable(trim(line).substr(0, 80)), fix);
  }
  return UsageError{printable(file) + " is empty, or holds only comments", fix};
}

}  // namespace

UsageError bad_line(std::string_view file, std::size_t line, std::string_view cause, const std::string& fix) {
  return UsageError{fmt::format("{}, line {}: {}", printable(file), line, cause), fix};
}

FabricFile recognise_fabric_file(std::string_view bytes) {
  return kind_of_text(plain_text(bytes.substr(0, 64 * KiB)));
}

Fabric read_fabric(std::string_view file, std::string_view bytes) {
  const std::string text = checked_text(file, bytes);
  const FabricFile kind = kind_of_text(text);
  if (kind != FabricFile::dump && kind != FabricFile::slurm) throw unknown_form(file, text);
  Fabric fabric = kind == FabricFile::dump ? read_dump(file, text) : read_slurm_topology(file, text);
  fabric.origin = file;
  return fabric;
}

void name_adapters(Fabric& fabric, std::string_view file, std::string_view bytes) {
  std::map<std::string_view, Adapter*> by_guid;
  for (Adapter& adapter : fabric.adapters) by_guid[adapter.guid] = &adapter;
  const std::string text = checked_text(file, bytes);
  std::string_view host;
  int position = 0;
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line);
    if (line.starts_with(host_marker)) {
      host = trim(line.substr(host_marker.size())).substr(0, longest_fabric_name);
      position = 0;
    } else if (!line.empty()) {
      const auto guid = normal_guid(line);
      if (!guid || host.empty())
        throw bad_line(file, number, "this is no GUID under a VM_hostname line",
                       "correct or remove the line");
      if (const auto known = by_guid.find(*guid); known != by_guid.end()) {
        known->second->host_name = host;
        if (known->second->device.empty()) known->second->device = nic_part(position);
      }
      ++position;
    }
  }
}

}  // namespace shakedown::logs
