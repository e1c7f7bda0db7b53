#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "tests/sim/collective_pace.hpp"

namespace shakedown::sim {

// For files that workers share. mpirun removes its own when the job ends, however the workers died.
std::filesystem::path job_folder();

// How the members of a fake communicator get each other's data: through files in a folder of their own.
class Exchange {
 public:
  inline static constexpr int everyone = -1;

  struct Parcel {
    int to;
    std::span<const float> values;
  };

  static std::filesystem::path make_folder();

  Exchange(std::filesystem::path folder, int rank, int ranks)
      : folder_{std::move(folder)}, rank_{rank}, ranks_{ranks} {}

  // Publishes this member's parcels, and returns once every member has published its own.
  std::vector<Member> swap(const Member& self, const std::vector<Parcel>& parcels);
  // `count` values from `first` on, of the parcel that `from` last addressed to this member.
  std::vector<float> read(int from, std::size_t first, std::size_t count) const;
  // Takes back the last parcels, so that a member who has yet to get them waits for ever.
  void drop_unsent() const { std::filesystem::remove(file_of(rank_, turn_)); }

 private:
  std::filesystem::path file_of(int rank, std::uint64_t turn) const;

  std::filesystem::path folder_;
  int rank_;
  int ranks_;
  std::uint64_t turn_ = 0;
};

}  // namespace shakedown::sim
