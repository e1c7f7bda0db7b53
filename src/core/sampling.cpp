#include "core/sampling.hpp"

#include "core/platform.hpp"
#include "core/statistics.hpp"

namespace shakedown {
namespace {

Statistics summarize(const Samples& samples) {
  std::vector<double> seconds;
  seconds.reserve(samples.size());
  for (const Seconds one : samples) seconds.push_back(one.count());
  return shakedown::summarize(std::move(seconds));
}

}  // namespace

Samples sample(const Sampling& sampling, const std::function<Seconds()>& once) {
  const Seconds start = platform::now();
  const auto past_cap = [&] { return platform::now() - start >= sampling.time_cap; };
  for (std::size_t done = 0; done < sampling.warm_ups && (done == 0 || !past_cap()); ++done) once();

  Samples samples;
  while (samples.size() < sampling.most) {
    samples.push_back(once());
    if (samples.size() >= sampling.least_at_cap && past_cap()) break;
    if (samples.size() < sampling.least) continue;
    const Statistics so_far = summarize(samples);
    if (so_far.ci95 <= sampling.precision * so_far.mean) break;
  }
  return samples;
}

Samples sample_on_host(const Sampling& sampling, const std::function<void()>& work) {
  return sample(sampling, [&] { return platform::time_on_host(work); });
}

Seconds median(const Samples& samples) { return Seconds{summarize(samples).median}; }

}  // namespace shakedown
