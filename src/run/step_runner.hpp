#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "run/coordinator_link.hpp"
#include "run/flight.hpp"
#include "run/journal.hpp"

namespace shakedown::run {

// Carries out one step at a time: gives out the tasks, lines their starts up, enforces the deadlines and
// journals each result as it arrives.
class StepRunner {
 public:
  StepRunner(CoordinatorLink& link, Journal& journal, std::function<void()> on_tick);

  // `first_task` is the step's place in the journal's plan. Workers keep their caches if `next` needs them.
  void run(const Step& step, std::size_t first_task, const Step* next);

 private:
  struct Place {
    std::size_t flight;
    std::size_t seat;
  };

  const Inventory& inventory() const { return journal_.run().inventory; }
  Staffing staff_task(const Task& task) const;
  void retire_rivals();
  void launch(const Step* next);
  void handle(int rank, const Json& message);
  void hear(Flight& flight, Flight::Seat& seat, const Json& message);
  void advance(Flight& flight);
  void release_ready_workers();
  void settle(Flight& flight, Result result);
  void remove(const WorkerId& worker, const char* how);
  void wait_while(const std::function<bool()>& busy);

  CoordinatorLink& link_;
  Journal& journal_;
  std::function<void()> on_tick_;
  Quarantine quarantine_;
  std::vector<Flight> flights_;
  std::map<WorkerId, Place> places_;
  std::map<WorkerId, std::size_t> alive_;  // With the host of each.
  std::set<WorkerId> leaving_;
  // Changes whenever a worker's cache may have been emptied.
  std::map<WorkerId, std::size_t> epochs_;
};

}  // namespace shakedown::run
