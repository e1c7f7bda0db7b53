#pragma once

#include <mpi.h>

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "run/timing.hpp"

namespace shakedown::run {

// Rank 0 is an agent as well as the coordinator, so each message says which of the two it is for.
enum class Addressee { agent, coordinator };

struct Message {
  int from;
  Addressee addressee;
  std::string text;
};

// MPI for the ranks: who is where, and messages that never block. Every call that can block is under the
// watchdog. Only the thread that made it may call MPI.
class MpiWorld {
 public:
  explicit MpiWorld(const Limits& limits);
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;

  int rank() const { return rank_; }
  int size() const { return size_; }
  int first_on_host() const { return first_on_host_; }
  const std::string& host_name() const { return host_name_; }

  // Each rank's. Only rank 0 has them.
  const std::vector<std::string>& host_names() const { return host_names_; }

  // Returns rank 0's `text` on every rank. Call once, before any message is sent.
  std::string share(std::string text);
  void send(int to, Addressee addressee, std::string message);
  void send_to_every_agent(std::string message);
  // What has arrived whole, in each sender's order.
  std::vector<Message> receive();

  // The pair test has a communicator of its own.
  MPI_Comm data_communicator() const { return data_; }

  // Gives what was sent a moment to leave.
  void flush();
  // If MPI takes longer than `limit`, the process exits with `code`.
  void finalize(Seconds limit, int code);
  [[noreturn]] void abort(int code);

 private:
  struct Outgoing {
    std::shared_ptr<const std::string> text;
    MPI_Request request = MPI_REQUEST_NULL;
  };
  struct Incoming {
    Addressee addressee;
    std::vector<char> text;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void post(int to, Addressee addressee, std::shared_ptr<const std::string> text);
  // Forgets what has left, and starts to take what has come.
  void progress();

  int rank_ = 0;
  int size_ = 1;
  int first_on_host_ = 0;
  std::string host_name_;
  std::vector<std::string> host_names_;
  MPI_Comm data_ = MPI_COMM_NULL;
  std::list<Outgoing> outgoing_;
  std::map<int, std::deque<Incoming>> incoming_;
};

}  // namespace shakedown::run
