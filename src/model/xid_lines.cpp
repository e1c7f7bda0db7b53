#include "model/xid_lines.hpp"

#include <algorithm>
#include <charconv>
#include <string>

#include "core/text.hpp"

namespace shakedown {
namespace {

constexpr std::size_t longest_text = 300;

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// Moves `text` past the first `mark`, if it has one.
bool skip_past(std::string_view& text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at != std::string_view::npos) text.remove_prefix(at + mark.size());
  return at != std::string_view::npos;
}

// The address that `text` starts with. An Xid's has no function, and may be followed by a MIG instance.
std::optional<std::string> leading_address(std::string_view text) {
  if (text.starts_with("PCI:")) text.remove_prefix(4);
  std::string address{text.substr(0, text.find_first_not_of("0123456789abcdefABCDEF:."))};
  if (address.ends_with(':')) address.pop_back();
  return normal_pci_address(has(address, ".") ? address : address + ".0");
}

// "PCI:0000:9b:00): 119, pid=..."
std::optional<Xid> read_numbered(std::string_view rest, bool from_switch) {
  const auto pci = leading_address(rest);
  if (!pci || !skip_past(rest, "): ")) return std::nullopt;
  int number = 0;
  std::from_chars(rest.data(), rest.data() + rest.size(), number);
  // A switch follows each error with two lines of its registers.
  if (number <= 0 || (from_switch && (has(rest, ", Severity ") || has(rest, ", Data {"))))
    return std::nullopt;
  return Xid{.pci = *pci, .number = number, .from_switch = from_switch};
}

std::optional<Xid> read_without_text(std::string_view rest) {
  if (rest.starts_with("nvidia-nvswitch"))
    return skip_past(rest, "SXid (") ? read_numbered(rest, true) : std::nullopt;
  if (!rest.starts_with("NVRM: ")) return std::nullopt;
  if (skip_past(rest, "NVRM: Xid (")) return read_numbered(rest, false);
  // A GPU that is lost while the driver starts it gets no Xid.
  const auto pci =
      has(rest, "fallen off the bus") && skip_past(rest, " GPU ") ? leading_address(rest) : std::nullopt;
  return pci ? std::optional{Xid{.pci = *pci, .number = xid_fallen_off_the_bus}} : std::nullopt;
}

}  // namespace

std::optional<Xid> read_xid_line(std::string_view message) {
  std::optional<Xid> xid = read_without_text(message);
  if (xid) xid->text = printable(trim(message.substr(0, longest_text)));
  return xid;
}

std::optional<bool> is_called_fatal(const Xid& xid) {
  if (xid.text.empty()) return std::nullopt;
  if (xid.number == xid_recovery_action_changed && !xid.from_switch) return !has(xid.text, " to 0x0 ");
  if (has(xid.text, " Nonfatal ") || has(xid.text, " Non-fatal")) return false;
  return has(xid.text, " Fatal") ? std::optional{true} : std::nullopt;
}

Component source_of(const Inventory& inventory, const Xid& xid) {
  const Host& host = inventory.hosts[xid.host];
  if (const auto gpu = std::ranges::find(host.gpus, xid.pci, &Gpu::pci); gpu != host.gpus.end())
    return part_of(xid.host, ComponentKind::gpu, gpu->index);
  const auto unseen = std::ranges::find(host.unseen_gpus, xid.pci, &UnseenGpu::pci);
  return unseen != host.unseen_gpus.end() ? part_of(xid.host, ComponentKind::gpu, unseen->index)
                                          : whole_host(xid.host);
}

}  // namespace shakedown
