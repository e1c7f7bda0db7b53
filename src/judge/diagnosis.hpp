#pragma once

#include <vector>

#include "judge/cases.hpp"
#include "judge/standards.hpp"

namespace shakedown::judge {

struct Symptom {
  std::size_t task = 0;
  Shortfall shortfall;
};

// Slow results that one part, or one path, accounts for.
struct Diagnosis {
  std::vector<Suspect> culprits;  // One part, both ends of a path, or every host of a collective.
  Resource resource = Resource::none;
  std::vector<Symptom> symptoms;  // Worst first.
  // For a path: whether each end was fast with some other partner.
  bool ends_are_cleared = false;
  // The case that already names the cause, if any.
  std::optional<std::size_t> cause;
  std::vector<std::size_t> retests;
};

// Reduces the slow results to the fewest parts that explain them, starting from the causes already known.
std::vector<Diagnosis> diagnose(const Run& run, const Standards& standards, const Cases& known);

// Turns each diagnosis into a case, or into evidence for its cause.
void conclude(const Run& run, const Standards& standards, const std::vector<Diagnosis>& diagnoses,
              Cases& cases);

}  // namespace shakedown::judge
