#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>

#include "kernels/gemm_check.hpp"

// Calls into cuBLAS, cuFFT and cuSOLVER, each loaded at first use. The stream's GPU must be selected both
// to plan and to call. They throw NotRun if a library is missing or short of memory, and HardwareFault if
// the GPU fails.
namespace shakedown::kernels {

// Queues the planned operation once. It owns the library's handles.
using LibraryCall = std::function<void()>;
// Returns GPU memory that outlives the call.
using AllocateWorkspace = std::function<void*(std::size_t bytes)>;

// Each call gives the same bits. Throws NotApplicable for fp8 or int8 on a GPU, or at a size, that lacks it.
LibraryCall plan_product(const Product& product, const AllocateWorkspace& allocate, cudaStream_t stream);

// The forward transform of each row of complex doubles.
LibraryCall plan_row_fft(const double* in, double* out, std::size_t rows, std::size_t columns,
                         const AllocateWorkspace& allocate, cudaStream_t stream);

// a = u x diag(s) x transposed v, all column-major, with rows >= columns, and u and v square.
struct Decomposition {
  std::size_t rows;
  std::size_t columns;
  const double* a;
  double* u;
  double* s;
  double* v;
};

// The call waits for the GPU several times, so it cannot be queued behind a gate.
LibraryCall plan_svd(const Decomposition& svd, const AllocateWorkspace& allocate, cudaStream_t stream);

}  // namespace shakedown::kernels
