#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/assignment.hpp"
#include "run/attempt.hpp"
#include "run/timing.hpp"

namespace shakedown::run {

// A task under way: where each member stands, and by when the task must move on. run/task_result.hpp says
// what that adds up to.
struct ActiveTask {
  // `ready` waits for the step's common start, and `arrived` for an all-gather.
  enum class Stage { starting, working, ready, arrived, done };
  // The first all-gather ends `preparing`, and the common start ends `connecting`.
  enum class Phase { starting_workers, preparing, connecting, measuring };

  struct MemberState {
    Member assigned;
    Stage stage = Stage::starting;
    std::string offer;  // For the all-gather under way.
    std::optional<MemberOutcome> outcome;
    std::optional<Result> checkpoint;
  };

  std::size_t id = 0;
  Task task;
  Limits limits{};
  std::vector<MemberState> members;
  std::vector<std::string> left_out;
  bool connects = false;  // Whether it has CUDA or NCCL to start, and so the longer limit until it measures.
  bool shares_its_worker = false;
  Phase phase = Phase::starting_workers;
  Seconds limit{0};
  Seconds deadline{0};
  Seconds last_journalled{0};
  std::size_t checkpoints_heard = 0;
  std::optional<std::size_t>
      roll_call;                  // Called to see that the ranks are alive, before a failure is believed.
  std::optional<Result> earlier;  // Its last checkpoint in an earlier launch.
  bool settled = false;

  // Gives each member its own part of that checkpoint.
  void go_on_from(const Result& checkpoint);
  void on_launch(Seconds now);
  void on_started(MemberState& member, Seconds now);
  void on_all_gathered();
  void on_common_start(Seconds now);
  void on_checkpoint(MemberState& member, Result so_far, Seconds now);
  void on_sign_of_life(Seconds now);
  void on_ended(MemberState& member, MemberOutcome outcome, Seconds now);

  std::size_t count(Stage stage) const;
  bool has_a_checkpoint() const;
  // Whether any member has ended without a measurement.
  bool has_failed() const;
  // Whether no member has anything more to tell.
  bool is_over() const;

 private:
  void allow(Seconds time, Seconds now);
  void resume_members();
};

}  // namespace shakedown::run
