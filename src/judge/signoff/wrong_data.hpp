#pragma once

#include <string>
#include <vector>

#include "judge/signoff/later_results.hpp"

namespace shakedown::judge {

// Wrong data comes and goes, so no later success clears the GPU or NIC that gave it.
class WrongDataRecord {
 public:
  void add(const PlacedRun& placed);

  // What the joined run's own results no longer show. `index_of` gives each host's index there, by its id.
  std::vector<Finding> findings(const Run& joined, const Delivery& delivery,
                                const std::vector<std::size_t>& index_of) const;

 private:
  struct Accused {
    Component slot;  // Its host is the delivery's id, as in the finding.
    std::string identity;
    std::string place;
  };
  struct Sighting {
    Finding finding;
    std::string run;
    std::vector<Accused> accused;
  };

  static std::optional<Finding> follow(const Sighting& sighting, const Delivery& delivery);

  std::vector<Sighting> sightings_;
};

}  // namespace shakedown::judge
