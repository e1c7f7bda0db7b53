#include "kernels/collective_data.hpp"

namespace shakedown::kernels {
namespace {

constexpr unsigned block_size = 256;

unsigned blocks_for(std::size_t count) { return static_cast<unsigned>(count / block_size + 1); }

__global__ void fill_kernel(float* values, std::size_t count, CollectiveData data) {
  const std::size_t index = std::size_t{blockIdx.x} * block_size + threadIdx.x;
  if (index < count) values[index] = data.at(index);
}

__global__ void compare_kernel(const float* values, std::size_t count, CollectiveData data,
                               Mismatch* mismatch) {
  const std::size_t index = std::size_t{blockIdx.x} * block_size + threadIdx.x;
  if (index >= count || values[index] == data.at(index)) return;
  atomicAdd(&mismatch->bytes, sizeof(float));
  atomicMin(&mismatch->first_offset, index * sizeof(float));
}

}  // namespace

cudaError_t fill_collective(float* values, std::size_t count, CollectiveData data, cudaStream_t stream) {
  fill_kernel<<<blocks_for(count), block_size, 0, stream>>>(values, count, data);
  return cudaGetLastError();
}

cudaError_t compare_collective(const float* values, std::size_t count, CollectiveData data,
                               Mismatch* mismatch, cudaStream_t stream) {
  compare_kernel<<<blocks_for(count), block_size, 0, stream>>>(values, count, data, mismatch);
  return cudaGetLastError();
}

}  // namespace shakedown::kernels
