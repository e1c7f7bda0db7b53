#include <cusolverDn.h>

#include <vector>

#include "kernels/cuda_library.hpp"
#include "kernels/householder.hpp"
#include "kernels/math_libraries.hpp"

namespace shakedown::kernels {
namespace {

struct Libraries {
  SharedLibrary blas = load_cuda_library("cublas", CUBLAS_VER_MAJOR);
  decltype(&cublasCreate_v2) create_blas = blas.require("cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy_blas = blas.require("cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_blas_stream = blas.require("cublasSetStream_v2");
  decltype(&cublasDgemm_v2) gemm = blas.require("cublasDgemm_v2");
  decltype(&cublasDtrsm_v2) trsm = blas.require("cublasDtrsm_v2");

  SharedLibrary solver = load_cuda_library("cusolver", CUSOLVER_VER_MAJOR);
  decltype(&cusolverDnCreate) create_solver = solver.require("cusolverDnCreate");
  decltype(&cusolverDnDestroy) destroy_solver = solver.require("cusolverDnDestroy");
  decltype(&cusolverDnSetStream) set_solver_stream = solver.require("cusolverDnSetStream");
  decltype(&cusolverDnCreateParams) create_params = solver.require("cusolverDnCreateParams");
  decltype(&cusolverDnDestroyParams) destroy_params = solver.require("cusolverDnDestroyParams");
  decltype(&cusolverDnXgeqrf_bufferSize) qr_workspace = solver.require("cusolverDnXgeqrf_bufferSize");
  decltype(&cusolverDnXgeqrf) qr = solver.require("cusolverDnXgeqrf");
  decltype(&cusolverDnXgesvdp_bufferSize) svd_workspace = solver.require("cusolverDnXgesvdp_bufferSize");
  decltype(&cusolverDnXgesvdp) svd = solver.require("cusolverDnXgesvdp");
};

const Libraries& libraries() {
  static const Libraries loaded;
  return loaded;
}

double* allocate_doubles(const AllocateWorkspace& allocate, std::size_t count) {
  return static_cast<double*>(allocate(count * sizeof(double)));
}

void copy_doubles(double* to, const double* from, std::size_t count, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, count * sizeof(double), cudaMemcpyDeviceToDevice, stream), "copy a matrix");
}

// Plans calls of cuSOLVER that overwrite their input. Their status is never read: the factors are checked.
class Solver {
 public:
  explicit Solver(cudaStream_t stream) {
    check(libraries().set_solver_stream(handle_.get(), stream), "take a stream");
  }

  LibraryCall plan_qr(double* a, std::size_t rows, std::size_t columns, double* scales,
                      const AllocateWorkspace& allocate) const {
    const auto m = static_cast<std::int64_t>(rows);
    const auto n = static_cast<std::int64_t>(columns);
    return plan(allocate, libraries().qr_workspace, libraries().qr, m, n, CUDA_R_64F, a, m, CUDA_R_64F,
                scales, CUDA_R_64F);
  }

  // The polar decomposition is mostly products, so it is several times faster than gesvd's QR iteration.
  LibraryCall plan_svd(double* a, const Decomposition& svd, const AllocateWorkspace& allocate) const {
    const auto m = static_cast<std::int64_t>(svd.rows);
    const auto n = static_cast<std::int64_t>(svd.columns);
    const int economy_size = 0;
    const auto decompose = [](auto... arguments) {
      double perturbation = 0;
      return libraries().svd(arguments..., &perturbation);
    };
    return plan(allocate, libraries().svd_workspace, decompose, CUSOLVER_EIG_MODE_VECTOR, economy_size, m, n,
                CUDA_R_64F, a, m, CUDA_R_64F, svd.s, CUDA_R_64F, svd.u, m, CUDA_R_64F, svd.v, n, CUDA_R_64F);
  }

 private:
  template <typename Size, typename Run, typename... Arguments>
  LibraryCall plan(const AllocateWorkspace& allocate, Size size, Run run, Arguments... arguments) const {
    std::size_t gpu_bytes = 0;
    std::size_t host_bytes = 0;
    check(size(handle_.get(), params_.get(), arguments..., &gpu_bytes, &host_bytes), "size its workspace");
    return [=, handle = handle_, params = params_, on_gpu = allocate(gpu_bytes),
            on_host = std::vector<std::byte>(host_bytes),
            status = static_cast<int*>(allocate(sizeof(int)))]() mutable {
      check(run(handle.get(), params.get(), arguments..., on_gpu, gpu_bytes, on_host.data(), host_bytes,
                status),
            "decompose a matrix");
    };
  }

  std::shared_ptr<cusolverDnContext> handle_ =
      make_handle<cusolverDnHandle_t>(libraries().create_solver, libraries().destroy_solver);
  std::shared_ptr<cusolverDnParams> params_ =
      make_handle<cusolverDnParams_t>(libraries().create_params, libraries().destroy_params);
};

// A = Q R and R = W S V', so U = Q diag(W, I). All of Q's reflectors together are I - Y T Y', where the
// inverse of T is the upper triangle of Y'Y with the reciprocals of their scales on the diagonal. U is then
// one large product, where cuSOLVER would pass over it once for each few reflectors.
LibraryCall plan_tall_svd(const Decomposition& svd, const AllocateWorkspace& allocate, cudaStream_t stream) {
  const std::size_t rows = svd.rows;
  const std::size_t columns = svd.columns;
  double* y = allocate_doubles(allocate, rows * columns);
  double* y_t = allocate_doubles(allocate, rows * columns);
  double* square = allocate_doubles(allocate, columns * columns);
  double* w = allocate_doubles(allocate, columns * columns);
  double* scales = allocate_doubles(allocate, columns);
  const Solver solver{stream};
  const LibraryCall factor = solver.plan_qr(y, rows, columns, scales, allocate);
  const LibraryCall decompose_r =
      solver.plan_svd(square, {columns, columns, square, w, svd.s, svd.v}, allocate);
  const auto blas = make_handle<cublasHandle_t>(libraries().create_blas, libraries().destroy_blas);
  check(libraries().set_blas_stream(blas.get(), stream), "take a stream");

  return [=] {
    const auto m = static_cast<int>(rows);
    const auto n = static_cast<int>(columns);
    const double zero = 0;
    const double one = 1;
    const double minus_one = -1;
    const auto multiply = [&](auto... arguments) {
      check(libraries().gemm(blas.get(), arguments...), "multiply");
    };

    copy_doubles(y, svd.a, rows * columns, stream);
    factor();
    check(unpack_qr(y, rows, columns, square, stream), "unpack a QR factorisation");
    decompose_r();

    multiply(CUBLAS_OP_T, CUBLAS_OP_N, n, n, m, &one, y, m, y, m, &zero, square, n);
    check(set_diagonal_to_reciprocals(square, columns, scales, stream), "join the reflectors");
    copy_doubles(y_t, y, rows * columns, stream);
    check(libraries().trsm(blas.get(), CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N,
                           CUBLAS_DIAG_NON_UNIT, m, n, &one, square, n, y_t, m),
          "solve a triangular system");

    // U = diag(W, I) - (Y T) (diag(W, I)' Y)'
    multiply(CUBLAS_OP_T, CUBLAS_OP_N, n, n, n, &one, w, n, y, m, &zero, square, n);
    const std::size_t column_bytes = columns * sizeof(double);
    check(cudaMemcpy2DAsync(y, rows * sizeof(double), square, column_bytes, column_bytes, columns,
                            cudaMemcpyDeviceToDevice, stream),
          "copy a matrix");
    multiply(CUBLAS_OP_N, CUBLAS_OP_T, m, m, n, &minus_one, y_t, m, y, m, &zero, svd.u, m);
    check(add_block_and_identity(svd.u, rows, w, columns, stream), "finish the singular vectors");
  };
}

}  // namespace

LibraryCall plan_svd(const Decomposition& svd, const AllocateWorkspace& allocate, cudaStream_t stream) {
  if (svd.rows >= 2 * svd.columns) return plan_tall_svd(svd, allocate, stream);
  double* scratch = allocate_doubles(allocate, svd.rows * svd.columns);
  return [=, decompose = Solver{stream}.plan_svd(scratch, svd, allocate)] {
    copy_doubles(scratch, svd.a, svd.rows * svd.columns, stream);
    decompose();
  };
}

}  // namespace shakedown::kernels
