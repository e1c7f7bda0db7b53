#pragma once

#include <string>
#include <vector>

// The names that metrics can have, on any hardware. A test holds this list to the suites.
namespace shakedown {

bool matches_metric(const std::string& pattern, const std::string& metric);

// Whether a glob matches a metric that some suite or importer can produce.
bool can_match_a_metric(const std::string& pattern);

// The metric, among `known` and the usual ones, that is spelt most like the pattern.
std::string nearest_metric(const std::string& pattern, std::vector<std::string> known);

}  // namespace shakedown
