#include "suites/arrays/on_gpu.hpp"

#include <algorithm>

#include "core/platform.hpp"
#include "gpu/timer.hpp"
#include "kernels/arrays.hpp"
#include "kernels/math_libraries.hpp"
#include "suites/arrays/check.hpp"

namespace shakedown::suites::arrays {
namespace {

// What a worker keeps for all of its array tests.
struct Bench {
  explicit Bench(const TaskContext& context) : stream{gpu::open(context.gpus.front())}, timer{stream} {
    // Many times any L2 cache, and whole doubles.
    const Bytes planned = std::clamp<Bytes>(context.options.size().value_or(GiB) / 16 * 16, 16, GiB);
    const Bytes size = platform::bytes_to_move(planned);
    const gpu::Memory from{stream.device(), size};
    const gpu::Memory to{stream.device(), size};
    platform::stand_in(from.data(), size, static_cast<double>(planned) / static_cast<double>(size));
    gpu::check(kernels::fill_doubles(from.data<double>(), size / sizeof(double), input_seed, stream.use()),
               "fill an array");
    const Samples samples = timer.sample({}, [&] { gpu::copy(stream, to.data(), from.data(), size); });
    copy_gb_per_s = gb_per_s(2 * planned, median(samples));
  }

  gpu::Stream stream;
  gpu::Timer timer;
  double copy_gb_per_s = 0;
};

}  // namespace

GpuProblem::GpuProblem(const gpu::Stream& stream, const Problem& problem)
    : stream_{&stream},
      problem_{problem},
      in_{stream.device(), problem.input_bytes()},
      out_{stream.device(), problem.output_bytes()} {
  operation_ = plan();
  const std::size_t count = problem.input_count();
  const auto fill = problem.operation == Operation::fft ? kernels::fill_phases : kernels::fill_doubles;
  gpu::check(problem.operation == Operation::stencil
                 ? kernels::fill_int8s(in_.data<std::int8_t>(), count, input_seed, stream.use())
                 : fill(in_.data<double>(), count, input_seed, stream.use()),
             "fill an array");
  poison();
}

std::function<void()> GpuProblem::plan() {
  cudaStream_t stream = stream_->use();
  const auto allocate = [&](Bytes size) -> void* {
    return workspaces_.emplace_back(stream_->device(), size).data();
  };
  const auto launch = [stream](auto kernel, auto... arguments) -> std::function<void()> {
    return [=] { gpu::check(kernel(arguments..., stream), "start an array operation"); };
  };
  const double* x = in_.data<double>();
  auto* y = out_.data<double>();
  const auto [operation, rows, columns] = problem_;
  switch (operation) {
    case Operation::sum:
    case Operation::standard_deviation: {
      auto* scratch = static_cast<kernels::ReductionScratch*>(allocate(sizeof(kernels::ReductionScratch)));
      gpu::fill(*stream_, scratch, 0, sizeof *scratch);
      return launch(operation == Operation::sum ? kernels::sum : kernels::standard_deviation, x,
                    rows * columns, y, scratch);
    }
    case Operation::elementwise:
      return launch(kernels::sin2_plus_cos2, x, y, rows * columns);
    case Operation::slicing:
      return launch(kernels::copy_every_third_row, x, y, rows, columns);
    case Operation::stencil:
      return launch(kernels::smooth_3x3, in_.data<std::int8_t>(), out_.data<std::int8_t>(), rows, columns);
    case Operation::fft:
      return kernels::plan_row_fft(x, y, rows, columns, allocate, stream);
    case Operation::product:
      return kernels::plan_product({kernels::Precision::fp64, columns, x, x, y}, allocate, stream);
    default:
      return kernels::plan_svd({rows, columns, x, y, y + problem_.s_offset(), y + problem_.v_offset()},
                               allocate, stream);
  }
}

void GpuProblem::enqueue() const {
  stream_->use();
  operation_();
}

void GpuProblem::poison() const { gpu::fill(*stream_, out_.data(), compute::poison_byte, out_.size()); }

compute::Output GpuProblem::output() const {
  return [this, piece = std::vector<std::byte>{}](Bytes offset, Bytes size) mutable {
    piece.resize(size);
    gpu::copy(*stream_, piece.data(), out_.data() + offset, size);
    stream_->wait();
    return piece.data();
  };
}

GpuTiming time_on_gpu(const Problem& problem, TaskContext& context) {
  auto& bench = context.cache.get<Bench>(context);
  const GpuProblem arrays{bench.stream, problem};
  const auto enqueue = [&] { arrays.enqueue(); };
  // Loads the kernels. The poison afterwards proves that later calls write the output too.
  enqueue();
  arrays.poison();
  bench.stream.wait();
  context.start_together();

  // A GPU at its power limit takes a second or two to settle its clock, which three long calls would not
  // show.
  const bool full = context.options.profile == Profile::full;
  const Sampling sampling{.most = 30, .time_cap = Seconds{full ? 1 : 0.1}, .least_at_cap = full ? 15U : 3U};
  GpuTiming timing{.copy_gb_per_s = bench.copy_gb_per_s};
  // The gate keeps launch cost out, which matters only for short operations; an SVD could not pass it.
  if (problem.operation == Operation::svd || problem.flops() > 1e12) {
    Samples by_host;
    timing.samples = sample(sampling, [&] {
      Seconds took{};
      by_host.push_back(platform::time_on_host([&] { took = bench.timer.time_ungated(enqueue); }));
      return took;
    });
    by_host.erase(by_host.begin());
    timing.host_clock = median(by_host);
  } else {
    timing.samples = bench.timer.sample(sampling, enqueue);
    timing.host_clock = median(sample_on_host(sampling, [&] {
      enqueue();
      bench.stream.wait();
    }));
  }
  timing.accuracy = check(problem, arrays.output(), context.cache.get<compute::Cores>(context.binding));
  return timing;
}

}  // namespace shakedown::suites::arrays
