#include "kernels/math_libraries.hpp"

#include <cublasLt.h>
#include <cufft.h>
#include <fmt/core.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "core/error.hpp"
#include "kernels/cuda_library.hpp"

namespace shakedown::kernels {
namespace {

struct CublasLt {
  SharedLibrary library = load_cuda_library("cublasLt", CUBLAS_VER_MAJOR);
  decltype(&cublasLtCreate) create = library.require("cublasLtCreate");
  decltype(&cublasLtDestroy) destroy = library.require("cublasLtDestroy");
  decltype(&cublasLtMatmulDescCreate) create_operation = library.require("cublasLtMatmulDescCreate");
  decltype(&cublasLtMatmulDescDestroy) destroy_operation = library.require("cublasLtMatmulDescDestroy");
  decltype(&cublasLtMatmulDescSetAttribute) set = library.require("cublasLtMatmulDescSetAttribute");
  decltype(&cublasLtMatrixLayoutCreate) create_layout = library.require("cublasLtMatrixLayoutCreate");
  decltype(&cublasLtMatrixLayoutDestroy) destroy_layout = library.require("cublasLtMatrixLayoutDestroy");
  decltype(&cublasLtMatmulPreferenceCreate) create_wishes = library.require("cublasLtMatmulPreferenceCreate");
  decltype(&cublasLtMatmulPreferenceDestroy) destroy_wishes =
      library.require("cublasLtMatmulPreferenceDestroy");
  decltype(&cublasLtMatmulPreferenceSetAttribute) wish =
      library.require("cublasLtMatmulPreferenceSetAttribute");
  decltype(&cublasLtMatmulAlgoGetHeuristic) choose = library.require("cublasLtMatmulAlgoGetHeuristic");
  decltype(&cublasLtMatmul) multiply = library.require("cublasLtMatmul");
};

struct Cufft {
  SharedLibrary library = load_cuda_library("cufft", CUFFT_VER_MAJOR);
  decltype(&cufftCreate) create = library.require("cufftCreate");
  decltype(&cufftDestroy) destroy = library.require("cufftDestroy");
  decltype(&cufftSetAutoAllocation) set_auto_allocation = library.require("cufftSetAutoAllocation");
  decltype(&cufftMakePlanMany64) plan = library.require("cufftMakePlanMany64");
  decltype(&cufftSetWorkArea) set_workspace = library.require("cufftSetWorkArea");
  decltype(&cufftSetStream) set_stream = library.require("cufftSetStream");
  decltype(&cufftExecZ2Z) transform = library.require("cufftExecZ2Z");
};

cudaDataType_t storage_type(Precision precision) {
  constexpr std::array types{CUDA_R_64F,  CUDA_R_32F,     CUDA_R_32F, CUDA_R_16F,
                             CUDA_R_16BF, CUDA_R_8F_E4M3, CUDA_R_8I,  CUDA_R_32I};
  return types.at(static_cast<std::size_t>(precision));
}

cublasComputeType_t compute_type(Precision precision) {
  if (precision == Precision::fp64) return CUBLAS_COMPUTE_64F;
  if (precision == Precision::int8) return CUBLAS_COMPUTE_32I;
  return precision == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

}  // namespace

SharedLibrary load_cuda_library(const char* name, int major) {
  // Each would swap the arithmetic being tested for another, and a coarser one would look like wrong data.
  for (const char* variable :
       {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION", "CUBLAS_EMULATE_DOUBLE_PRECISION"})
    unsetenv(variable);
  const std::string file = fmt::format("lib{}.so.{}", name, major);
  return {{file, SHAKEDOWN_CUDA_LIBRARY_DIR "/" + file, "/usr/local/cuda/lib64/" + file},
          fmt::format("install the libraries of CUDA {}, or add their directory to LD_LIBRARY_PATH",
                      CUDART_VERSION / 1000)};
}

void check_status(const char* library, int status, bool out_of_memory, bool refused, const char* action) {
  if (status == 0) return;
  const std::string cause = fmt::format("{} cannot {}: status {}", library, action, status);
  if (out_of_memory) throw NotRun{cause + ", out of memory", "stop other jobs on this GPU, or lower --size"};
  if (refused) throw Error{cause, fix_for_refusal};
  throw HardwareFault{cause, "look for Xid lines in this node's kernel log"};
}

LibraryCall plan_product(const Product& product, const AllocateWorkspace& allocate, cudaStream_t stream) {
  static const CublasLt lt;
  const cudaDataType_t sum_type = product.precision == Precision::fp64   ? CUDA_R_64F
                                  : product.precision == Precision::int8 ? CUDA_R_32I
                                                                         : CUDA_R_32F;
  const auto layout_of = [&](Precision precision) {
    return make_handle<cublasLtMatrixLayout_t>(lt.create_layout, lt.destroy_layout, storage_type(precision),
                                               product.n, product.n, static_cast<std::int64_t>(product.n));
  };
  const auto handle = make_handle<cublasLtHandle_t>(lt.create, lt.destroy);
  const auto inputs = layout_of(product.precision);
  const auto output = layout_of(traits_of(product.precision).output);
  const auto operation = make_handle<cublasLtMatmulDesc_t>(lt.create_operation, lt.destroy_operation,
                                                           compute_type(product.precision), sum_type);
  // cuBLAS is column-major, so it is given b x a: its first factor is our right one.
  const cublasOperation_t first = has_byte_factors(product.precision) ? CUBLAS_OP_T : CUBLAS_OP_N;
  check(lt.set(operation.get(), CUBLASLT_MATMUL_DESC_TRANSA, &first, sizeof first), "describe a product");

  const auto wishes = make_handle<cublasLtMatmulPreference_t>(lt.create_wishes, lt.destroy_wishes);
  const std::uint64_t most_workspace = 32 << 20;  // What NVIDIA advises for Hopper and later.
  const std::uint32_t sums = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;  // No partial sums in 16 bits.
  check(
      lt.wish(wishes.get(), CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &most_workspace, sizeof most_workspace),
      "limit its workspace");
  check(lt.wish(wishes.get(), CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &sums, sizeof sums),
        "limit its rounding");

  // The library's first choice, not the winner of a trial: like GPUs must run like kernels to be compared.
  cublasLtMatmulHeuristicResult_t choice{};
  int choices = 0;
  const cublasStatus_t status = lt.choose(handle.get(), operation.get(), inputs.get(), inputs.get(),
                                          output.get(), output.get(), wishes.get(), 1, &choice, &choices);
  if (has_byte_factors(product.precision) && status == CUBLAS_STATUS_NOT_SUPPORTED)
    throw NotApplicable{fmt::format("cuBLASLt has no {} product of side {} for this GPU",
                                    traits_of(product.precision).name, product.n)};
  check(status == CUBLAS_STATUS_SUCCESS && choices == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : status,
        "choose a kernel");

  void* workspace = allocate(choice.workspaceSize);
  return [=] {
    static constexpr std::array<double, 2> doubles{0, 1};
    static constexpr std::array<float, 2> floats{0, 1};
    static constexpr std::array<std::int32_t, 2> integers{0, 1};
    const auto scalar = [&](std::size_t value) -> const void* {
      if (sum_type == CUDA_R_64F) return &doubles.at(value);
      if (sum_type == CUDA_R_32I) return &integers.at(value);
      return &floats.at(value);
    };
    check(lt.multiply(handle.get(), operation.get(), scalar(1), product.b, inputs.get(), product.a,
                      inputs.get(), scalar(0), product.c, output.get(), product.c, output.get(), &choice.algo,
                      workspace, choice.workspaceSize, stream),
          "multiply");
  };
}

LibraryCall plan_row_fft(const double* in, double* out, std::size_t rows, std::size_t columns,
                         const AllocateWorkspace& allocate, cudaStream_t stream) {
  static const Cufft fft;
  cufftHandle plan = 0;
  check(fft.create(&plan), "start");
  const std::shared_ptr<const cufftHandle> owner{new cufftHandle{plan}, [](const cufftHandle* owned) {
                                                   fft.destroy(*owned);
                                                   delete owned;
                                                 }};
  auto length = static_cast<long long>(columns);
  std::size_t workspace_bytes = 0;
  check(fft.set_auto_allocation(plan, 0), "leave allocation to its caller");
  check(fft.plan(plan, 1, &length, nullptr, 1, length, nullptr, 1, length, CUFFT_Z2Z,
                 static_cast<long long>(rows), &workspace_bytes),
        "plan a transform");
  check(fft.set_workspace(plan, allocate(workspace_bytes)), "take its workspace");
  check(fft.set_stream(plan, stream), "take a stream");
  // A complex transform into another array leaves its input alone.
  auto* source = reinterpret_cast<cufftDoubleComplex*>(const_cast<double*>(in));
  auto* target = reinterpret_cast<cufftDoubleComplex*>(out);
  return [=] { check(fft.transform(*owner, source, target, CUFFT_FORWARD), "transform"); };
}

}  // namespace shakedown::kernels
