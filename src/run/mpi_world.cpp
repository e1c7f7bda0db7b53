#include "run/mpi_world.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "model/run.hpp"
#include "run/launcher.hpp"
#include "run/mpi_setup.hpp"
#include "run/signals.hpp"

namespace shakedown::run {
namespace {

bool is_complete(MPI_Request& request) {
  int complete = 0;
  MPI_Test(&request, &complete, MPI_STATUS_IGNORE);
  return complete != 0;
}

}  // namespace

MpiWorld::MpiWorld(const Limits& limits) {
  if (!can_join_a_job()) prepare_to_run_alone();
  const UcxWithoutCuda while_mpi_starts;
  const Seconds limit = 3 * limits.start_up();
  arm_watchdog(
      limit,
      fmt::format("shakedown: rank {} could not join the others in {}. Fix: check that every host is up and "
                  "reachable, or raise --deadline\n",
                  rank_from_environment(), format_time(limit)),
      exit_code(Verdict::incomplete));
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  MPI_Comm_dup(MPI_COMM_WORLD, &data_);

  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &host);
  MPI_Allreduce(&rank_, &first_on_host_, 1, MPI_INT, MPI_MIN, host);
  MPI_Comm_free(&host);
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  host_name_.assign(name.data(), static_cast<std::size_t>(length));
  std::vector<decltype(name)> names(rank_ == 0 ? static_cast<std::size_t>(size_) : 0);
  MPI_Gather(name.data(), MPI_MAX_PROCESSOR_NAME, MPI_CHAR, names.data(), MPI_MAX_PROCESSOR_NAME, MPI_CHAR, 0,
             MPI_COMM_WORLD);
  for (const auto& gathered : names) host_names_.emplace_back(gathered.data());
  // A broken link should become a silent rank that the report names, not an abort from inside MPI.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(data_, MPI_ERRORS_RETURN);
}

// The watchdog of the start is still running.
std::string MpiWorld::share(std::string text) {
  auto length = static_cast<int>(text.size());
  MPI_Bcast(&length, 1, MPI_INT, 0, MPI_COMM_WORLD);
  text.resize(static_cast<std::size_t>(length));
  MPI_Bcast(text.data(), length, MPI_CHAR, 0, MPI_COMM_WORLD);
  disarm_watchdog();
  return text;
}

void MpiWorld::send(int to, Addressee addressee, std::string message) {
  post(to, addressee, std::make_shared<const std::string>(std::move(message)));
}

void MpiWorld::send_to_every_agent(std::string message) {
  const auto text = std::make_shared<const std::string>(std::move(message));
  for (int rank = 0; rank < size_; ++rank) post(rank, Addressee::agent, text);
}

void MpiWorld::post(int to, Addressee addressee, std::shared_ptr<const std::string> text) {
  Outgoing& message = outgoing_.emplace_back(Outgoing{std::move(text)});
  MPI_Isend(message.text->data(), static_cast<int>(message.text->size()), MPI_CHAR, to,
            static_cast<int>(addressee), MPI_COMM_WORLD, &message.request);
}

void MpiWorld::progress() {
  outgoing_.remove_if([](Outgoing& message) { return is_complete(message.request); });
  // A probe that finds nothing makes MPI read the network, so only a second miss means that nothing is there.
  for (int misses = 0; misses < 2;) {
    int found = 0;
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status status{};
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &matched, &status);
    misses = found != 0 ? 0 : misses + 1;
    if (found == 0) continue;
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    Incoming& message = incoming_[status.MPI_SOURCE].emplace_back(Incoming{
        static_cast<Addressee>(status.MPI_TAG), std::vector<char>(static_cast<std::size_t>(length))});
    MPI_Imrecv(message.text.data(), length, MPI_CHAR, &matched, &message.request);
  }
}

std::vector<Message> MpiWorld::receive() {
  progress();
  std::vector<Message> messages;
  for (auto& [from, queue] : incoming_) {
    for (; !queue.empty() && is_complete(queue.front().request); queue.pop_front()) {
      messages.push_back(
          {from, queue.front().addressee, {queue.front().text.begin(), queue.front().text.end()}});
    }
  }
  std::erase_if(incoming_, [](const auto& entry) { return entry.second.empty(); });
  return messages;
}

void MpiWorld::flush() {
  progress();
  for (int waited_ms = 0; waited_ms < 500 && !outgoing_.empty(); ++waited_ms) {
    usleep(1000);
    progress();
  }
}

void MpiWorld::finalize(Seconds limit, int code) {
  arm_watchdog(limit, "", code);
  flush();
  MPI_Request all_here = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &all_here);
  while (!is_complete(all_here)) usleep(1000);
  // The report is written by now. MPICH over TCP can hang from here on, which must not hold up or fail the
  // job.
  if (rank_ != 0) arm_watchdog(Seconds{10}, "", 0);
  MPI_Finalize();
  disarm_watchdog();
}

void MpiWorld::abort(int code) {
  arm_watchdog(Seconds{3}, "", code);
  MPI_Abort(MPI_COMM_WORLD, code);
  _exit(code);
}

}  // namespace shakedown::run
