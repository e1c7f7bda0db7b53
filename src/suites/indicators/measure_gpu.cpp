#include <algorithm>

#include "gpu/memory.hpp"
#include "gpu/timer.hpp"
#include "kernels/indicators.hpp"
#include "suites/indicators/check.hpp"
#include "suites/indicators/measure.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown::indicators {
namespace {

constexpr Sampling compute_sampling{.time_cap = Seconds{0.04}};
// Transfers are reported but not judged: that is the copy suite's work.
constexpr Sampling transfer_sampling{.warm_ups = 0, .least = 3, .most = 3};

Bytes largest_output(std::size_t bars) {
  Bytes largest = 0;
  for (const Family family : families) largest = std::max(largest, Output::bytes(family, bars));
  return largest;
}

// Page-locked memory for the prices and any family's output. Locking takes longer than all the computing.
class Staging {
 public:
  Staging(gpu::Device device, const Series& series, int numa)
      : prices_size_{series.block().size_bytes()},
        buffer_{prices_size_ + largest_output(series.prices().bars), numa},
        pinning_{device, buffer_.data(), buffer_.size()} {
    std::ranges::copy(series.block(), buffer_.data<double>());
  }
  const void* prices() const { return buffer_.data(); }
  void* output() const { return buffer_.data() + prices_size_; }

 private:
  Bytes prices_size_;
  topology::HostBuffer buffer_;
  gpu::Pinning pinning_;
};

}  // namespace

Measurement measure_on_gpu(TaskContext& context) {
  const Family family = family_of(context.test);
  const Series& series = series_of(context);
  const std::size_t bars = series.prices().bars;
  const gpu::Device device = gpu::open(context.gpus.front());
  const gpu::Stream stream{device};
  gpu::Timer timer{stream};
  const gpu::Memory prices{device, series.block().size_bytes()};
  const gpu::Memory output{device, Output::bytes(family, bars)};
  const gpu::Memory scratch{device, scratch_bytes(family, bars, chunking_of(family))};
  const Staging& host = context.cache.get<Staging>(device, series, context.binding.memory_numa);
  const Output on_host{family, host.output(), bars};

  const Job job{family, bars, chunking_of(family), prices.data<double>(), output.data(), scratch.data()};
  const auto upload = [&] { gpu::copy(stream, prices.data(), host.prices(), prices.size()); };
  const auto compute = [&] {
    gpu::check(kernels::compute_indicators(job, stream.use()), "compute indicators");
  };
  const auto download = [&] { gpu::copy(stream, host.output(), output.data(), output.size()); };
  const auto spoil = [&] {
    gpu::fill(stream, output.data(), poison, output.size());
    if (scratch.size() > 0) gpu::fill(stream, scratch.data(), poison, scratch.size());
    stream.wait();
  };
  const auto time_transfer = [&](const gpu::Timer::Enqueue& transfer) {
    return median(sample(transfer_sampling, [&] { return timer.time(transfer); }));
  };
  spoil();
  context.start_together();

  Outcome outcome{.gpu_memory = prices.size() + output.size() + scratch.size()};
  outcome.cold.host_to_device = timer.time_ungated(upload);
  outcome.cold.compute = timer.time_ungated(compute);
  outcome.cold.device_to_host = timer.time_ungated(download);
  const std::uint64_t first = fingerprint(host.output(), output.size());

  spoil();
  outcome.warm.host_to_device = time_transfer(upload);
  outcome.warm_compute = timer.sample(compute_sampling, compute);
  outcome.warm.compute = median(outcome.warm_compute);
  outcome.warm.device_to_host = time_transfer(download);

  check_against_serial(family, series, on_host);
  // This covers the cold call, and errors too small for the comparison above.
  require_same_output(family, first, fingerprint(host.output(), output.size()));
  outcome.checksum = checksum(family, series, on_host);
  return measurement_of(family, series, outcome);
}

}  // namespace shakedown::indicators
