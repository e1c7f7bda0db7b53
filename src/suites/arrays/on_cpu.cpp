#include "suites/arrays/on_cpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <complex>
#include <cstring>
#include <numbers>
#include <numeric>
#include <optional>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "suites/arrays/check.hpp"
#include "suites/compute/cpu_loops.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown::suites::arrays {
namespace {

using compute::Cores;

// Less than this takes a few seconds at most, even on one core.
constexpr double large_flops = 1e11;

// Kept from one test to the next, since getting new pages takes longer than most operations on them.
class ReusedBuffer {
 public:
  void* at_least(Bytes size, int numa) {
    if (!buffer_ || buffer_->size() < size) buffer_.emplace(size, numa);
    return buffer_->data();
  }

 private:
  std::optional<topology::HostBuffer> buffer_;
};

struct Buffers {
  ReusedBuffer in;
  ReusedBuffer out;
};

template <typename T, typename ValueAt>
void fill_with(void* in, std::size_t count, Cores& cores, const ValueAt& value_at) {
  cores.for_each(count, sizeof(T), [&](std::size_t /*thread*/, std::size_t index) {
    static_cast<T*>(in)[index] = value_at(index);
  });
}

// Adds up reduce(values, count) over each thread's share.
template <typename Partial, typename Reduce>
Partial reduce_shares(const double* in, std::size_t count, Cores& cores, const Reduce& reduce) {
  std::vector<Partial> of_thread(cores.count());
  cores.share(count, sizeof(double), [&](std::size_t thread, std::size_t begin, std::size_t end) {
    of_thread[thread] = reduce(in + begin, end - begin);
  });
  return std::accumulate(of_thread.begin(), of_thread.end(), Partial{});
}

void smooth(const Problem& problem, const std::int8_t* in, std::int8_t* out, Cores& cores) {
  const std::size_t columns = problem.columns;
  cores.for_each(problem.rows, 2 * columns, [&](std::size_t /*thread*/, std::size_t row) {
    if (row == 0 || row + 1 == problem.rows) {
      std::fill_n(out + row * columns, columns, 0);
    } else {
      compute::smooth_row(in + row * columns, out + row * columns, columns);
    }
  });
}

// A product cannot be interrupted, and on a few cores the largest takes minutes. If a trial says that the
// whole would overrun `limit`, only as many rows as take a quarter of that are computed.
std::size_t affordable_rows(const Problem& product, const void* in, void* out, Cores& cores, Seconds limit) {
  Problem trial = product;
  trial.rows = std::max<std::size_t>(128, 32 * cores.count());
  if (2 * trial.rows > product.rows || product.flops() < large_flops) return product.rows;
  const Seconds took = platform::time_on_host(plan_on_cpu(trial, in, out, cores));
  std::memset(out, compute::poison_byte, trial.output_bytes());
  const double rows_in_limit = static_cast<double>(trial.rows) * (limit / took);
  if (rows_in_limit >= static_cast<double>(product.rows)) return product.rows;
  return std::max(trial.rows, static_cast<std::size_t>(rows_in_limit / 4));
}

// OpenBLAS's threads meet thousands of times in an SVD, and each time they wait for any that has lost its
// core. That makes it up to 70 times as slow, which would look like a hang. So it gets only the free cores.
Binding cores_for_svd(const Problem& svd, Cores& cores) {
  Binding free = cores.free_cores();
  const std::size_t all = cores.binding().cores.size();
  if (svd.flops() > large_flops && 2 * free.cores.size() < all) {
    throw NotRun{fmt::format("other processes keep {} of its {} cores busy", all - free.cores.size(), all),
                 "stop what `top` lists on this host, then run again"};
  }
  return free;
}

}  // namespace

void fill_on_cpu(const Problem& problem, void* in, void* out, Cores& cores) {
  const std::size_t count = problem.input_count();
  const auto uniform = [](std::size_t index) { return kernels::random_double(input_seed, index); };
  if (problem.operation == Operation::stencil) {
    fill_with<std::int8_t>(in, count, cores,
                           [](std::size_t index) { return kernels::random_int8(input_seed, index); });
  } else if (problem.operation == Operation::fft) {
    fill_with<std::complex<double>>(in, count, cores, [&](std::size_t index) {
      return std::polar(1.0, 2 * std::numbers::pi * uniform(index));
    });
  } else {
    fill_with<double>(in, count, cores, uniform);
  }
  cores.share(problem.output_bytes(), 1, [&](std::size_t /*thread*/, std::size_t begin, std::size_t end) {
    std::memset(static_cast<std::byte*>(out) + begin, compute::poison_byte, end - begin);
  });
}

std::function<void()> plan_on_cpu(const Problem& problem, const void* in, void* out, Cores& cores) {
  const auto* x = static_cast<const double*>(in);
  auto* y = static_cast<double*>(out);
  const std::size_t count = problem.input_count();
  const std::size_t columns = problem.columns;
  switch (problem.operation) {
    case Operation::sum:
      return [=, &cores] { *y = reduce_shares<double>(x, count, cores, compute::sum); };
    case Operation::standard_deviation:
      return [=, &cores] {
        const auto all = reduce_shares<kernels::Moments>(
            x, count, cores,
            [&](const double* part, std::size_t size) { return compute::moments(part, size, *x); });
        *y = std::sqrt(all.squares / all.count);
      };
    case Operation::elementwise:
      return [=, &cores] {
        cores.share(count, 2 * sizeof(double),
                    [&](std::size_t /*thread*/, std::size_t begin, std::size_t end) {
                      compute::sin2_plus_cos2(x + begin, y + begin, end - begin);
                    });
      };
    case Operation::slicing:
      return [=, &cores] {
        cores.for_each(problem.sliced_rows(), 2 * columns * sizeof(double),
                       [&](std::size_t /*thread*/, std::size_t row) {
                         std::copy_n(x + 3 * row * columns, columns, y + row * columns);
                       });
      };
    case Operation::stencil:
      return [=, &cores] {
        smooth(problem, static_cast<const std::int8_t*>(in), static_cast<std::int8_t*>(out), cores);
      };
    case Operation::fft:
      return [=, &cores, transform = compute::plan_fft(columns)] {
        cores.for_each(problem.rows, 2 * columns * problem.element_bytes(),
                       [&](std::size_t /*thread*/, std::size_t row) {
                         transform(x + 2 * row * columns, y + 2 * row * columns);
                       });
      };
    case Operation::product:
      return [=] { compute::multiply(x, x, y, problem.rows, columns); };
    default:
      return compute::plan_svd(x, problem.rows, columns, y, y + problem.s_offset(), y + problem.v_offset());
  }
}

CpuTiming time_on_cpu(const Problem& problem, TaskContext& context) {
  auto& cores = context.cache.get<Cores>(context.binding);
  auto& buffers = context.cache.get<Buffers>();
  CpuTiming timing{.threads = cores.threads_for(problem.moved_bytes())};
  if (!problem.is_memory_bound()) {
    const compute::BlasSetup blas = compute::use_blas_on(
        problem.operation == Operation::svd ? cores_for_svd(problem, cores) : context.binding);
    timing.threads = static_cast<std::size_t>(blas.threads);
    timing.library = blas.library;
  }
  void* in = buffers.in.at_least(problem.input_bytes(), context.binding.memory_numa);
  void* out = buffers.out.at_least(problem.output_bytes(), context.binding.memory_numa);
  fill_on_cpu(problem, in, out, cores);

  Problem part = problem;
  if (problem.operation == Operation::product)
    part.rows = affordable_rows(problem, in, out, cores, context.options.deadline / 3);
  const std::function<void()> operation = plan_on_cpu(part, in, out, cores);
  context.start_together();

  const Seconds time_cap{context.options.profile == Profile::full ? 1.5 : 0.05};
  const Seconds first = platform::time_on_host(operation);
  timing.warmed_up = first < time_cap;
  timing.samples = timing.warmed_up ? sample_on_host({.warm_ups = 0,
                                                      .most = 30,
                                                      .precision = 0.01,
                                                      .time_cap = time_cap - first,
                                                      .least_at_cap = 1},
                                                     operation)
                                    : Samples{first};
  for (Seconds& one : timing.samples)
    one *= static_cast<double>(problem.rows) / static_cast<double>(part.rows);
  timing.rows_computed = part.rows;
  timing.accuracy = check(part, compute::output_at(out), cores);
  return timing;
}

}  // namespace shakedown::suites::arrays
