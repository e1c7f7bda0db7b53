#include "tests/sim/collective_exchange.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace shakedown::sim {
namespace {

namespace fs = std::filesystem;

template <typename T>
void put(std::ostream& out, const T* values, std::size_t count = 1) {
  out.write(reinterpret_cast<const char*>(values), static_cast<std::streamsize>(count * sizeof(T)));
}

template <typename T>
bool take(std::istream& in, T* values, std::size_t count = 1) {
  return in.read(reinterpret_cast<char*>(values), static_cast<std::streamsize>(count * sizeof(T))).good();
}

}  // namespace

fs::path job_folder() {
  const char* folder = std::getenv("PMIX_SERVER_TMPDIR");
  return folder != nullptr && fs::is_directory(folder) ? fs::path{folder} : fs::temp_directory_path();
}

fs::path Exchange::make_folder() {
  std::string name = job_folder() / "nccl-XXXXXX";
  return mkdtemp(name.data()) != nullptr ? name : "";
}

fs::path Exchange::file_of(int rank, std::uint64_t turn) const {
  return folder_ / fmt::format("{}-{}", turn, rank);
}

std::vector<Member> Exchange::swap(const Member& self, const std::vector<Parcel>& parcels) {
  const fs::path draft = folder_ / fmt::format("draft-{}", rank_);
  {
    std::ofstream out{draft, std::ios::binary};
    put(out, &self);
    for (const Parcel& parcel : parcels) {
      const std::size_t count = parcel.values.size();
      put(out, &parcel.to);
      put(out, &count);
      put(out, parcel.values.data(), count);
    }
  }
  fs::rename(draft, file_of(rank_, ++turn_));

  std::vector<Member> members(static_cast<std::size_t>(ranks_));
  for (int rank = 0; rank < ranks_; ++rank) {
    for (useconds_t nap = 500; access(file_of(rank, turn_).c_str(), F_OK) != 0;
         nap = std::min(2 * nap, 20'000U))
      usleep(nap);
    std::ifstream in{file_of(rank, turn_), std::ios::binary};
    take(in, &members[static_cast<std::size_t>(rank)]);
  }
  // Everyone has moved on to this turn, so nobody still reads the last.
  fs::remove(file_of(rank_, turn_ - 1));
  return members;
}

std::vector<float> Exchange::read(int from, std::size_t first, std::size_t count) const {
  std::ifstream in{file_of(from, turn_), std::ios::binary};
  in.seekg(sizeof(Member));
  std::vector<float> values(count);
  int to = 0;
  for (std::size_t size = 0; take(in, &to) && take(in, &size);) {
    const bool is_ours = to == rank_ || to == everyone;
    in.seekg(static_cast<std::streamoff>((is_ours ? first : size) * sizeof(float)), std::ios::cur);
    if (is_ours && first + count <= size && take(in, values.data(), count)) return values;
  }
  throw std::logic_error{"the members of a collective do not agree on it"};
}

}  // namespace shakedown::sim
