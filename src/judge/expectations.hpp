#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/json_text.hpp"
#include "core/units.hpp"
#include "model/run.hpp"

// docs/order.md describes expectation files.
namespace shakedown::judge {

struct Floor {
  std::string match;  // A glob on Test::metric.
  double min = 0;     // 0 lifts the floor.
  Bytes min_size = 0;
  std::string source;  // Its own, else the name of the file that states it. Empty if there is neither.
  // Where these do not hold, it matches nothing.
  double min_rated = 0;   // The least rated speed of the route, in the test's unit.
  std::string gpu_model;  // Words of the name.
  bool needs_nvls = false;
  bool keeps_rating = false;  // It adds to the rated and derived limits, and does not replace them.

  bool has_conditions() const { return min_rated > 0 || !gpu_model.empty() || needs_nvls; }
};

struct Limits {
  // Shortfall against like tests.
  double link_warn = 0.03;
  double link_fail = 0.05;
  bool link_limits_are_stated = false;  // They then replace the limits that each kind of test has.
  double compute_warn = 0.05;
  double compute_fail = 0.10;
  double advisory_warn = 0.20;
  // Share of a link's rated speed, where no floor is given.
  double rated_warn = 0.70;
  double rated_fail = 0.60;
  // Healthy SM copies to and from the host have been seen at 55% on an H100 and at 18% on an A100.
  double sm_rated_warn = 0.40;
  double sm_rated_fail = 0.15;
  // Growth during the run, however long. Where none is stated, the checks hold these counters to a rate.
  std::optional<double> pcie_replays;
  std::optional<double> pcie_correctable_errors;
  std::optional<double> nvlink_errors;
  std::optional<double> port_errors;
  // In a GPU's life.
  double remapped_rows = 10;
  double nvlink_bit_error_rate = 1e-12;
};

// By an error's number. One without a severity is only recorded.
using XidGrades = std::map<int, std::optional<Severity>>;

struct Expectations {
  std::string name;
  std::optional<int> hosts;
  std::optional<int> gpus_per_host;
  std::optional<int> nics_per_host;
  bool counts_every_port = false;  // In `nics_per_host`, and not only those of the GPUs' fabric.
  std::string gpu_model;           // Words of the name.
  std::optional<int> pcie_generation;
  std::optional<int> pcie_width;
  std::optional<int> nvlinks;
  std::optional<double> nic_gbit_per_s;
  std::vector<std::string> host_names;  // With ranges written out.
  // The versions that are allowed. None means that the order is silent.
  std::vector<std::string> drivers;
  std::vector<std::string> vbioses;
  std::vector<std::string> nic_firmwares;
  // As sold, which is a little more than software sees.
  std::optional<double> gpu_memory_gib;
  std::optional<double> host_memory_gib;
  std::optional<int> cores_per_host;
  std::vector<Floor> floors;  // The last that matches applies.
  Limits limits;
  XidGrades xid_grades;
  XidGrades sxid_grades;
  std::vector<std::string> warnings;  // About the files that these were read from.
};

// Throws UsageError, naming `source`, for an unknown key or a bad value.
Expectations parse_expectations(const JsonText& json, const std::string& source);

// A file's text in the form that a run stores, with a warning for each key that it repeats. Throws as above.
JsonText read_expectations(std::string_view text, const std::string& source);

// `overrides` laid over `base`: values replace, limits and grades merge, and floors and warnings add.
JsonText extend_expectations(const JsonText& base, const JsonText& overrides);

}  // namespace shakedown::judge
