#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/statistics.hpp"
#include "kernels/pattern.hpp"
#include "suites/soak/loads.hpp"

namespace shakedown::suites::soak {
namespace {

constexpr Bytes collectives_in_run = 4;
constexpr std::size_t fewest_slices = 4;

Bytes at_most(const Options& options, Bytes size) { return std::min(options.size().value_or(size), size); }

// An event that was never recorded has passed too.
bool has_passed(const gpu::Event& event) {
  const cudaError_t status = cudaEventQuery(event.get());
  if (status != cudaErrorNotReady) gpu::check(status, "finish a copy");
  return status == cudaSuccess;
}

}  // namespace

CopyLoad::CopyLoad(const TaskContext& context, gpu::Device device)
    : gpu_{context.gpus.front()},
      planned_{at_most(context.options, 128 * MiB)},
      size_{platform::bytes_to_move(planned_)},
      to_host_{device},
      to_gpu_{device},
      checker_{to_gpu_},
      start_{device},
      end_{device},
      reached_host_{device, cudaEventDisableTiming} {
  const double scale = static_cast<double>(planned_) / static_cast<double>(size_);
  while (on_gpu_.size() <= patterns)
    platform::stand_in(on_gpu_.emplace_back(device, size_).data(), size_, scale);
  while (on_host_.size() < 2)
    platform::stand_in(on_host_.emplace_back(device, size_, gpu_.binding.memory_numa).data(), size_, scale);
  while (step_ends_.size() < steps_in_flight) step_ends_.emplace_back(device, cudaEventDisableTiming);
}

// Of the data that leaves the GPU at this step.
Pattern CopyLoad::pattern_at(std::size_t step) const { return {round_ * patterns + step % patterns}; }

void CopyLoad::begin() {
  ++round_;
  steps_ = 0;
  for (std::size_t at = 0; at < patterns; ++at) checker_.fill(on_gpu_[at].data(), size_, pattern_at(at));
  start_.record(to_gpu_);
  start_.hold(to_host_);
  top_up();
}

// Brings back what left at the step before.
void CopyLoad::copy_to_gpu() {
  gpu::copy(to_gpu_, on_gpu_[(steps_ + 2) % on_gpu_.size()].data(), on_host_[(steps_ + 1) % 2].data(), size_);
}

void CopyLoad::step() {
  gpu::copy(to_host_, on_host_[steps_ % 2].data(), on_gpu_[steps_ % on_gpu_.size()].data(), size_);
  if (steps_ > 0) copy_to_gpu();
  reached_host_.record(to_host_);
  reached_host_.hold(to_gpu_);
  const gpu::Event& ended = step_ends_[steps_++ % steps_in_flight];
  ended.record(to_gpu_);
  ended.hold(to_host_);
}

void CopyLoad::top_up() {
  const std::size_t before = steps_;
  while (steps_ < before + steps_in_flight && has_passed(step_ends_[steps_ % steps_in_flight])) step();
  if (steps_ > before) end_.record(to_gpu_);
}

Outcome CopyLoad::end() {
  const Bytes timed = planned_ * steps_;
  // A bit that flips on every trip would be right again after an even number.
  if (steps_ % 2 == 0) step();
  copy_to_gpu();
  Outcome outcome{gb_per_s(timed, end_.since(start_))};
  for (std::size_t at = steps_; at < steps_ + patterns && !outcome.wrong; ++at) {
    const std::string wrong = checker_.find_wrong(on_gpu_[at % on_gpu_.size()].data(), size_, pattern_at(at));
    if (wrong.empty()) continue;
    const std::string numa = numa_part(gpu_.binding.memory_numa);
    outcome.wrong.emplace(fmt::format("in copies to host memory on {} and back, {}", numa, wrong),
                          std::vector{gpu_part(gpu_.index), numa});
  }
  return outcome;
}

MemoryLoad::MemoryLoad(const TaskContext& context, const gpu::Stream& stream)
    : gpu_{context.gpus.front()}, stream_{stream} {
  const Options& options = context.options;
  const Bytes room = gpu::free_memory(stream.device()) / 10 * 9 / static_cast<Bytes>(options.ranks_per_gpu);
  const Bytes slice =
      std::max<Bytes>(std::min(platform::bytes_to_move(at_most(options, GiB)), room / fewest_slices), 1);
  // --size shrinks this test too, for a quick trial.
  const std::size_t count = options.size() || platform::is_simulated() ? fewest_slices : room / slice;
  while (slices_.size() < count) slices_.emplace_back(stream.device(), slice);
  for (; turn_ < count; ++turn_) fill(turn_);
  tallies_ = clear_tallies();
  // A kernel is loaded at its first launch, which must not be a timed one.
  enqueue(false);
}

gpu::Memory MemoryLoad::clear_tallies() const {
  return gpu::upload<Mismatch>(stream_, std::vector<Mismatch>(slices_.size()));
}

Pattern MemoryLoad::pattern_at(std::size_t turn) const {
  const std::size_t lap = turn / slices_.size();
  return {.seed = lap / 2 * slices_.size() + turn % slices_.size(), .inverted = lap % 2 == 1};
}

void MemoryLoad::fill(std::size_t turn) const {
  const gpu::Memory& slice = slices_[turn % slices_.size()];
  gpu::check(kernels::fill_pattern(slice.data(), slice.size(), pattern_at(turn), stream_.use()),
             "write the test pattern");
}

void MemoryLoad::enqueue(bool timed) {
  if (timed && timed_ == marks_.size()) marks_.emplace_back(stream_.device(), stream_.device());
  if (timed) marks_[timed_].first.record(stream_);
  const std::size_t at = turn_ % slices_.size();
  gpu::check(
      kernels::compare_pattern(slices_[at].data(), slices_[at].size(), pattern_at(turn_ - slices_.size()),
                               tallies_->data<Mismatch>() + at, stream_.use()),
      "check the test pattern");
  fill(turn_++);
  if (timed) marks_[timed_++].second.record(stream_);
}

Outcome MemoryLoad::end() {
  const std::vector<Mismatch> found = gpu::download(stream_, tallies_->data<Mismatch>(), slices_.size());
  // The median, since a small slice may have had to wait for the host.
  std::vector<double> rates(std::exchange(timed_, 0));
  for (std::size_t at = 0; at < rates.size(); ++at)
    rates[at] = gb_per_s(2 * slices_.front().size(), marks_[at].second.since(marks_[at].first));
  Outcome outcome{median(std::move(rates))};
  const auto worst = std::ranges::max_element(found, {}, &Mismatch::bytes);
  if (worst->bytes == 0) return outcome;
  outcome.wrong.emplace(
      fmt::format("{} bytes of GPU memory did not keep their pattern, from offset {} of slice {} of {}",
                  worst->bytes, worst->first_offset, worst - found.begin(), slices_.size()),
      std::vector{gpu_part(gpu_.index)});
  tallies_ = clear_tallies();
  return outcome;
}

CollectiveLoad::CollectiveLoad(TaskContext& context, gpu::Device device)
    : stream_{device},
      work_{stream_, Collective::all_reduce, at_most(context.options, 256 * MiB), context.member},
      votes_{device, 2 * sizeof(float)},
      communicator_{fabric::connect(context, device)},
      start_{device},
      end_{device} {
  // NCCL allocates as it connects, which must come before the memory test takes the rest.
  work_.enqueue(communicator_);
  work_.enqueue_check();
  anyone(false);
}

void CollectiveLoad::run() {
  start_.record(stream_);
  for (Bytes done = 0; done < collectives_in_run; ++done) {
    work_.enqueue(communicator_);
    work_.enqueue_check();
  }
  end_.record(stream_);
  communicator_.wait(stream_);
  reduced_ += work_.size() * collectives_in_run;
  took_ += end_.since(start_);
}

bool CollectiveLoad::anyone(bool yes) {
  auto* vote = votes_.data<float>();
  // These bytes make a float of about 0.75.
  gpu::fill(stream_, vote, yes ? 0x3f : 0, sizeof *vote);
  communicator_.enqueue(Collective::all_reduce, vote, vote + 1, 1, stream_);
  communicator_.wait(stream_);
  return gpu::download(stream_, vote + 1, 1).front() > 0.5F;
}

Outcome CollectiveLoad::end() {
  Outcome outcome{gb_per_s(std::exchange(reduced_, 0), std::exchange(took_, {})) *
                  bus_factor(Collective::all_reduce, communicator_.ranks())};
  if (const std::string wrong = work_.take_wrong(); !wrong.empty())
    outcome.wrong.emplace("in an all-reduce, " + wrong);
  return outcome;
}

}  // namespace shakedown::suites::soak
