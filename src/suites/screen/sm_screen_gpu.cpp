#include <algorithm>

#include "kernels/screen.hpp"
#include "suites/screen/reference.hpp"
#include "suites/screen/sm_screen.hpp"

namespace shakedown::screen {
namespace {

// The host takes about a millisecond for these.
constexpr unsigned exact_steps = 8;
constexpr int most_attempts = 4;

}  // namespace

SmScreen::SmScreen(const gpu::Stream& stream, SmFlip flip)
    : stream_{&stream},
      sm_count_{static_cast<unsigned>(gpu::attribute(stream.device(), cudaDevAttrMultiProcessorCount))},
      scratch_{stream.device(), sm_count_ * sizeof(kernels::SmScratch)},
      started_{stream.device(), sizeof all_started_},
      exact_{.steps = exact_steps, .exact = true},
      long_{.flip = flip} {
  void* records = nullptr;
  gpu::check(
      cudaHostAlloc(&records, 2 * sizeof(SmRecord) * sm_count_, cudaHostAllocPortable | cudaHostAllocMapped),
      "allocate the screen's records");
  records_.reset(static_cast<SmRecord*>(records));
  gpu::fill(stream, started_.data(), 0, started_.size());
  gpu::check(kernels::prepare_sm_screen(&exact_.shared_words), "load the screen's kernel");
  long_.shared_words = exact_.shared_words;
}

void SmScreen::begin(std::uint64_t seed, unsigned steps) {
  exact_.seed = long_.seed = seed;
  long_.steps = steps;
  enqueue();
}

void SmScreen::enqueue() {
  SmRecord* records = records_.get();
  std::fill_n(records, 2 * sm_count_, SmRecord{});
  for (const Work& work : {exact_, long_}) {
    all_started_ += sm_count_;
    const kernels::SmLaunch launch{sm_count_, records, scratch_.data<kernels::SmScratch>(),
                                   started_.data<unsigned>(), all_started_};
    gpu::check(kernels::screen_sms(work, launch, stream_->use()), "screen the SMs");
    records += sm_count_;
  }
}

SmVerdict SmScreen::end() {
  const Digests on_host = digests_on_host(exact_);
  std::vector<SmRecord> exact;
  std::vector<SmRecord> at_length;
  for (int attempt = 1;; ++attempt) {
    stream_->wait();
    const SmRecord* middle = records_.get() + sm_count_;
    exact.insert(exact.end(), middle - sm_count_, middle);
    at_length.insert(at_length.end(), middle, middle + sm_count_);
    SmVerdict verdict = judge_sms(exact, on_host, at_length);
    if (!verdict.wrong.empty() || verdict.reached.size() >= sm_count_ || attempt == most_attempts)
      return verdict;
    enqueue();
  }
}

}  // namespace shakedown::screen
