#include "suites/compute/cpu_libraries.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/shared_library.hpp"

#ifdef SHAKEDOWN_HAS_FFTW
#include <fftw3.h>
#endif

namespace shakedown::suites::compute {
namespace {

// The few CBLAS and LAPACKE declarations needed, so that the build takes neither's headers.
constexpr int row_major = 101;
constexpr int column_major = 102;
constexpr int as_it_is = 111;
template <typename T>
using Gemm = void(int order, int transpose_a, int transpose_b, int m, int n, int k, T alpha, const T* a,
                  int lda, const T* b, int ldb, T beta, T* c, int ldc);
using Gesdd = int(int order, char job, int m, int n, double* a, int lda, double* s, double* u, int ldu,
                  double* vt, int ldvt, double* work, int work_size, int* integer_work);

SharedLibrary load_openblas() {
#ifdef __x86_64__
  // OpenBLAS picks its kernels by model number, and takes SSE3 ones for a CPU newer than itself.
  if (__builtin_cpu_supports("avx512vl")) setenv("OPENBLAS_CORETYPE", "SkylakeX", 0);
#endif
  // Red Hat's plain libopenblas has no threads; its "p" build has.
  return {{"libopenblasp.so.0", "libopenblas.so.0"},
          "install OpenBLAS (libopenblas0 or openblas-threads), or add its directory to LD_LIBRARY_PATH"};
}

struct OpenBlas {
  SharedLibrary library = load_openblas();
  Gemm<double>* dgemm = library.require("cblas_dgemm");
  Gemm<float>* sgemm = library.require("cblas_sgemm");
  void (*set_threads)(int) = library.require("openblas_set_num_threads");
  int (*threads)() = library.require("openblas_get_num_threads");
  const char* (*config)() = library.require("openblas_get_config");
  int (*pin)(int thread, std::size_t mask_bytes, cpu_set_t* mask) = library.find("openblas_setaffinity");
};

const OpenBlas& openblas() {
  static const OpenBlas loaded;
  return loaded;
}

Gesdd* find_gesdd() {
  constexpr const char* name = "LAPACKE_dgesdd_work";
  // Most builds of OpenBLAS hold LAPACKE; Debian's leaves it to another library.
  if (Gesdd* own = openblas().library.find(name)) return own;
  return SharedLibrary{{"liblapacke.so.3"},
                       "install LAPACKE (liblapacke or lapack), or add its directory to LD_LIBRARY_PATH"}
      .require(name);
}

template <typename T>
void multiply_with(Gemm<T>* gemm, const T* a, const T* b, T* c, std::size_t rows, std::size_t n) {
  const auto side = static_cast<int>(n);
  gemm(row_major, as_it_is, as_it_is, static_cast<int>(rows), side, side, 1, a, side, b, side, 0, c, side);
}

}  // namespace

BlasSetup use_blas_on(const Binding& binding) {
  const OpenBlas& blas = openblas();
  // A simulated host's cores do not exist.
  const std::size_t cores = platform::is_simulated() ? 1 : std::max<std::size_t>(binding.cores.size(), 1);
  blas.set_threads(static_cast<int>(cores));
  const int threads = blas.threads();
  // The last thread is the caller. It keeps the worker's mask, and finds the first core free.
  for (int thread = 0; blas.pin != nullptr && thread + 1 < threads; ++thread) {
    cpu_set_t mask{};
    for (const int cpu : binding.cores.at(static_cast<std::size_t>(thread) + 1))
      CPU_SET(static_cast<std::size_t>(cpu), &mask);
    blas.pin(thread, sizeof mask, &mask);
  }
  return {blas.config(), threads};
}

void multiply(const double* a, const double* b, double* c, std::size_t rows, std::size_t n) {
  multiply_with(openblas().dgemm, a, b, c, rows, n);
}

void multiply(const float* a, const float* b, float* c, std::size_t rows, std::size_t n) {
  multiply_with(openblas().sgemm, a, b, c, rows, n);
}

std::function<void()> plan_svd(const double* a, std::size_t rows, std::size_t columns, double* u, double* s,
                               double* v) {
  static Gesdd* const gesdd = find_gesdd();
  const auto m = static_cast<int>(rows);
  const auto n = static_cast<int>(columns);
  double work_size = 0;
  gesdd(column_major, 'A', m, n, nullptr, m, s, u, m, v, n, &work_size, -1, nullptr);

  return [=, scratch = std::vector<double>(rows * columns),
          work = std::vector<double>(static_cast<std::size_t>(work_size)),
          integers = std::vector<int>(8 * columns)]() mutable {
    std::copy_n(a, scratch.size(), scratch.begin());  // LAPACK overwrites its input.
    const int status = gesdd(column_major, 'A', m, n, scratch.data(), m, s, u, m, v, n, work.data(),
                             static_cast<int>(work.size()), integers.data());
    if (status != 0) throw WrongData{fmt::format("LAPACK's dgesdd ended with status {}", status)};
    for (std::size_t row = 0; row < columns; ++row) {
      for (std::size_t column = 0; column < row; ++column)
        std::swap(v[row * columns + column], v[column * columns + row]);
    }
  };
}

#ifdef SHAKEDOWN_HAS_FFTW

std::function<void(const double*, double*)> plan_fft(std::size_t length) {
  struct Fftw {
    SharedLibrary library{{"libfftw3.so.3"},
                          "install FFTW (libfftw3-double3 or fftw-libs), or build with -DSHAKEDOWN_FFTW=OFF"};
    decltype(&fftw_set_timelimit) limit_planning = library.require("fftw_set_timelimit");
    decltype(&fftw_plan_dft_1d) plan = library.require("fftw_plan_dft_1d");
    decltype(&fftw_execute_dft) transform = library.require("fftw_execute_dft");
    decltype(&fftw_destroy_plan) destroy = library.require("fftw_destroy_plan");
  };
  static const Fftw fftw;
  const auto as_complex = [](const double* values) {
    return reinterpret_cast<fftw_complex*>(const_cast<double*>(values));
  };
  // Trying out plans overwrites the arrays, and gains nothing on short rows.
  const std::vector<double> trial(4 * length);
  fftw.limit_planning(1.0);
  const std::shared_ptr<fftw_plan_s> plan{
      fftw.plan(static_cast<int>(length), as_complex(trial.data()), as_complex(trial.data() + 2 * length),
                FFTW_FORWARD, length < 512 ? FFTW_ESTIMATE : FFTW_MEASURE),
      fftw.destroy};
  return [=](const double* in, double* out) { fftw.transform(plan.get(), as_complex(in), as_complex(out)); };
}

#else

std::function<void(const double*, double*)> plan_fft(std::size_t /*length*/) {
  throw NotApplicable{"this build has no FFTW"};
}

#endif

}  // namespace shakedown::suites::compute
