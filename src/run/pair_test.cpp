#include "run/pair_test.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/error.hpp"
#include "core/pattern.hpp"
#include "core/platform.hpp"
#include "model/transports.hpp"
#include "run/attempt.hpp"
#include "run/tcp_traffic.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown::run {
namespace {

constexpr Bytes largest_window = 64 * MiB;
constexpr std::uint64_t most_in_window = 16;
constexpr Seconds window_time{0.02};
constexpr std::uint64_t round_trips = 20;
// Slower messages than this leave the core idle, and spinning would starve the network stack of it.
constexpr Seconds slow_message{0.005};
// After this long the rank's loop gets its turn, between two samples.
constexpr Seconds turn{0.02};

using Clock = std::chrono::steady_clock;

// MPI may still use these after a cancelled test, so a test that fails leaks them.
struct Buffers {
  topology::HostBuffer data;
  std::array<std::uint64_t, 2> control{};
};

// Each side in turn sends timed windows of messages, while the other receives and checks them.
class Pair {
 public:
  Pair(MPI_Comm communicator, Fiber& fiber, const bool& cancelled, int peer, int tag, Bytes size,
       Buffers& buffers)
      : communicator_{communicator},
        fiber_{fiber},
        cancelled_{cancelled},
        peer_{peer},
        tag_{tag},
        size_{size},
        buffers_{buffers} {}

  Samples lead_windows() {
    const Seconds first = send_window(1);
    const std::uint64_t room = buffers_.data.size() / size_;
    const auto count = std::clamp(static_cast<std::uint64_t>(window_time / first), std::uint64_t{1}, room);
    const Sampling sampling{.least = 5, .precision = 0.01, .time_cap = Seconds{0.6}};
    Samples samples = sample(sampling, [&] { return send_window(count) / static_cast<double>(count); });
    send_control(0);
    return samples;
  }

  void follow_windows() {
    for (std::uint64_t count = 0; (count = receive_control()) != 0;) {
      const Pattern pattern{buffers_.control[1]};
      fill_on_host(buffers_.data.data(), count * size_, pattern.poison());
      for (std::uint64_t index = 0; index < count; ++index) post(false, message(index), size_, MPI_BYTE);
      post(true, nullptr, 0, MPI_CHAR);
      wait();
      post(true, nullptr, 0, MPI_CHAR);
      wait();
      check(count * size_, pattern);
    }
  }

  Samples lead_round_trips() {
    Samples samples = sample({.precision = 0.02}, [&] {
      const Pattern pattern{++buffers_.control[1]};
      fill_on_host(message(0), size_, pattern);
      fill_on_host(message(1), size_, pattern.poison());
      send_control(round_trips);
      const Seconds took = platform::time_on_host([&] {
        for (std::uint64_t trip = 0; trip < round_trips; ++trip) {
          post(false, message(1), size_, MPI_BYTE);
          post(true, message(0), size_, MPI_BYTE);
          wait();
        }
      });
      std::copy_n(message(1), size_, message(0));
      check(size_, pattern);
      return took / (2.0 * round_trips);
    });
    send_control(0);
    return samples;
  }

  void follow_round_trips() {
    for (std::uint64_t trips = 0; (trips = receive_control()) != 0;) {
      for (std::uint64_t step = 0; step < 2 * trips; ++step) {
        post(step % 2 == 1, message(0), size_, MPI_BYTE);
        wait();
      }
    }
  }

  // Kept until both sides have finished, so that the other is not left waiting.
  std::string wrong_data;

 private:
  std::byte* message(std::uint64_t index) const { return buffers_.data.data() + index * size_; }

  // From the receiver being ready until it says that the last byte has arrived.
  Seconds send_window(std::uint64_t count) {
    fill_on_host(buffers_.data.data(), count * size_, Pattern{++buffers_.control[1]});
    send_control(count);
    post(false, nullptr, 0, MPI_CHAR);
    wait();
    return platform::time_on_host([&] {
      for (std::uint64_t index = 0; index < count; ++index) post(true, message(index), size_, MPI_BYTE);
      post(false, nullptr, 0, MPI_CHAR);
      wait();
    });
  }

  void check(Bytes size, Pattern pattern) {
    const Mismatch mismatch = compare_on_host(buffers_.data.data(), size, pattern);
    if (mismatch.bytes == 0 || !wrong_data.empty()) return;
    wrong_data = fmt::format("{} of {} bytes from rank {} arrived wrong, the first at offset {}",
                             mismatch.bytes, size, peer_, mismatch.first_offset);
  }

  // A count of messages, or 0 for the end; and the pattern's seed.
  void send_control(std::uint64_t count) {
    pause_if_due();
    buffers_.control[0] = count;
    post(true, buffers_.control.data(), sizeof buffers_.control, MPI_CHAR);
    wait();
  }

  std::uint64_t receive_control() {
    pause_if_due();
    post(false, buffers_.control.data(), sizeof buffers_.control, MPI_CHAR);
    wait();
    return std::min<std::uint64_t>(buffers_.control[0], std::max(round_trips, most_in_window));
  }

  void post(bool sending, void* data, Bytes size, MPI_Datatype type) {
    MPI_Request& request = requests_.emplace_back(MPI_REQUEST_NULL);
    const int count = static_cast<int>(size);
    require(sending ? MPI_Isend(data, count, type, peer_, tag_, communicator_, &request)
                    : MPI_Irecv(data, count, type, peer_, tag_, communicator_, &request));
  }

  void wait() {
    const auto start = Clock::now();
    const Seconds patience = slow_message * static_cast<double>(requests_.size());
    for (int complete = 0;;) {
      require(
          MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &complete, MPI_STATUSES_IGNORE));
      if (complete != 0) break;
      if (Clock::now() - start > patience) {
        pause();
      } else {
        std::this_thread::yield();
      }
    }
    requests_.clear();
  }

  void pause_if_due() {
    if (Clock::now() - resumed_ > turn) pause();
  }

  void pause() {
    fiber_.pause();
    if (cancelled_) throw RemoteError{"the test was cancelled", "see the other host"};
    resumed_ = Clock::now();
  }

  static void require(int status) {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw RemoteError{text.data(), "check the network between these hosts"};
  }

  MPI_Comm communicator_;
  Fiber& fiber_;
  const bool& cancelled_;
  Clock::time_point resumed_ = Clock::now();
  int peer_;
  int tag_;
  Bytes size_;
  Buffers& buffers_;
  std::vector<MPI_Request> requests_;
};

struct Side {
  MPI_Comm communicator;
  int peer_rank;
  int tag;
  bool goes_first;
  int memory_numa;
  Bytes planned;
  bool latency;
};

Measurement measure(const Side& side, Fiber& fiber, const bool& cancelled) {
  const Bytes size = platform::bytes_to_move(side.planned);
  const Bytes room =
      side.latency ? 2 * size : size * std::clamp<Bytes>(largest_window / size, 1, most_in_window);
  auto buffers = std::make_unique<Buffers>(Buffers{{room, side.memory_numa}});
  platform::stand_in(buffers->data.data(), room,
                     static_cast<double>(side.planned) / static_cast<double>(size));
  Pair pair{side.communicator, fiber, cancelled, side.peer_rank, side.tag, size, *buffers};
  const Bytes by_tcp_before = bytes_received_by_tcp();
  Samples samples;
  try {
    for (const bool leading : {side.goes_first, !side.goes_first}) {
      if (leading)
        samples = side.latency ? pair.lead_round_trips() : pair.lead_windows();
      else
        side.latency ? pair.follow_round_trips() : pair.follow_windows();
    }
  } catch (...) {
    [[maybe_unused]] const Buffers* leaked = buffers.release();
    throw;
  }
  if (!pair.wrong_data.empty()) throw WrongData{pair.wrong_data};
  // Each side receives several messages, and small ones would be lost among the ranks' own.
  const bool used_tcp = bytes_received_by_tcp() >= by_tcp_before + 4 * size;
  Json details = Json::object();
  if (size >= MiB) details["transports"] = {used_tcp ? mpi_sockets : mpi_without_sockets};
  return {.value = side.latency ? median(samples).count() * 1e6 : gb_per_s(side.planned, median(samples)),
          .samples = samples,
          .details = details};
}

// A tag for each task keeps a cancelled one's messages away from the next. MPI promises tags up to 32767.
int tag_of(std::size_t task) { return static_cast<int>(task % 32767); }

}  // namespace

PairTest::PairTest(MpiWorld& world, const Test& test, std::size_t task, int peer_rank, bool goes_first,
                   int memory_numa)
    : fiber_{[this, side = Side{world.data_communicator(), peer_rank, tag_of(task), goes_first, memory_numa,
                                test.bytes, test.lower_is_better}] {
        if (!cancelled_) outcome_ = attempt([&] { return measure(side, fiber_, cancelled_); });
      }} {}

PairTest::~PairTest() {
  cancelled_ = true;
  fiber_.resume();
}

std::optional<MemberOutcome> PairTest::advance() {
  fiber_.resume();
  return outcome_;
}

}  // namespace shakedown::run
