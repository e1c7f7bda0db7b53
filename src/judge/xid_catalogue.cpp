#include "judge/xid_catalogue.hpp"

#include <algorithm>
#include <vector>

#include "core/text.hpp"

namespace shakedown::judge {
namespace {

using enum XidClass;

constexpr const char* reset =
    "drain the host and reset this GPU with `nvidia-smi -r`; if it is new, or this has happened before, send "
    "the vendor the output of nvidia-bug-report.sh";
constexpr const char* mend_memory =
    "drain the host and reset this GPU, so that it retires the bad memory; if it is new, or this has "
    "happened before, ask the vendor for a field diagnostic";
constexpr const char* mend_nvlink =
    "drain the host, reset its GPUs, and keep the fabric manager's log; if the error comes back, have the "
    "vendor check this GPU's NVLink connectors";
constexpr const char* rerun =
    "every GPU runs the same code here, so suspect this one: run the test again, and send the vendor the "
    "output of nvidia-bug-report.sh";
constexpr const char* watch_it = "no reset is needed; tell the vendor if it comes back";
constexpr const char* look_it_up = "look its number up in NVIDIA's catalogue, and grade it in the order";

struct Row {
  const char* numbers;
  XidEntry entry;
};

// The classes follow the catalogue of October 2025, which gives no action for 162 to 172.
constexpr Row xid_rows[] = {
    {"8", {application, "the GPU stopped making progress", rerun}},
    {"11,25,32", {application, "the GPU was sent commands that it could not parse", rerun}},
    {"13,69", {application, "an exception in the compute engine", rerun}},
    {"31", {application, "a page fault on the GPU", rerun}},
    {"39-41,70-72,75-77,85,126-135", {application, "an error in a copy engine", rerun}},
    {"60,68,82-84,86,88,89,96-105,139,142", {application, "an error in a video or image engine", rerun}},
    {"80", {application, "data was damaged on its way to the GPU", rerun}},
    {"94", {application, "a memory error that was contained", mend_memory}},
    {"46", {fatal, "the GPU stopped making progress", reset}},
    {"48,171,172", {fatal, "a memory error that ECC could not correct", mend_memory}},
    {"54",
     {fatal, "the GPU's auxiliary power is not connected",
      "power the host off, and check this GPU's power cables"}},
    {"62,169", {fatal, "a controller inside the GPU halted", reset}},
    {"64",
     {fatal, "a bad memory row could not be remapped",
      "drain the host, and ask the vendor to replace this GPU"}},
    {"74,136,155", {fatal, "an NVLink error", mend_nvlink}},
    {"79",
     {fatal, "the GPU fell off the bus",
      "drain the host and power-cycle it; have the vendor check this GPU's seating, power and cooling"}},
    {"95,140", {fatal, "a memory error that could not be contained", mend_memory}},
    {"109", {fatal, "the GPU timed out while it switched contexts", reset}},
    {"110", {fatal, "a security fault in the GPU", reset}},
    {"119", {fatal, "the GPU's firmware did not answer the driver", reset}},
    {"120", {fatal, "an error in the GPU's firmware", reset}},
    {"143", {fatal, "the GPU could not be initialised", reset}},
    {"151", {fatal, "a key for confidential computing could not be renewed", "restart the virtual machine"}},
    {"156", {fatal, "a part of the GPU is being retired", reset}},
    {"158,167", {fatal, "a fatal timeout in the GPU", reset}},
    {"144-150", {may_be_fatal, "an NVLink error", mend_nvlink}},
    {"154", {may_be_fatal, "the driver changed the GPU's recovery action", reset}},
    {"63",
     {worth_a_look, "a bad memory row is being remapped", "reset this GPU when it is idle, to finish that"}},
    {"92", {worth_a_look, "ECC is correcting errors at a high rate", watch_it}},
    {"121", {worth_a_look, "corrected errors on the C2C link to the CPU", watch_it}},
    {"157,161", {worth_a_look, "a part of the GPU could not be retired", watch_it}},
    {"160",
     {worth_a_look, "a memory channel is being retired", "reset this GPU when it is idle, to finish that"}},
    {"43", {harmless, "a program was stopped after its own fault", watch_it}},
    {"45",
     {harmless, "the driver cleaned up after a program that was killed, or after another error", watch_it}},
    {"14,37,38,44,66,67,93,106-108,137,141,152,153,162,163",
     {harmless, "an event that needs no action", watch_it}},
};

constexpr const char* mend_switch =
    "drain the host, and reset all its GPUs and NVSwitches; if the error comes back, have the vendor check "
    "the GPU baseboard";
// NVIDIA's guide to the fabric manager says that this one can be ignored.
constexpr int harmless_sxid = 22013;

}  // namespace

XidEntry look_up(const Xid& xid) {
  if (xid.from_switch)
    return {xid.number == harmless_sxid ? harmless : may_be_fatal, "an NVSwitch error", mend_switch};
  static const auto numbers = [] {
    std::vector<std::vector<int>> of_rows;
    for (const Row& row : xid_rows) of_rows.push_back(parse_ranges(row.numbers));
    return of_rows;
  }();
  for (std::size_t row = 0; row < numbers.size(); ++row) {
    if (std::ranges::binary_search(numbers[row], xid.number)) return xid_rows[row].entry;
  }
  return {worth_a_look, "an error that this release does not know", look_it_up};
}

}  // namespace shakedown::judge
