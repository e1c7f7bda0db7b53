#pragma once

#include <cuda_runtime.h>

#include "kernels/copy.hpp"

namespace shakedown::kernels {

template <typename... Parameters, typename... Arguments>
cudaError_t launch_copy(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, cudaStream_t stream,
                        [[maybe_unused]] CopyShape shape, Arguments... arguments) {
  cudaLaunchConfig_t launch{};
  launch.gridDim = blocks;
  launch.blockDim = threads;
  launch.stream = stream;
#if CUDART_VERSION >= 13000
  cudaLaunchAttribute scheduling{};
  scheduling.id = cudaLaunchAttributeNvlinkUtilCentricScheduling;
  scheduling.val.nvlinkUtilCentricScheduling = 1;
  launch.attrs = &scheduling;
  launch.numAttrs = shape.schedules_for_nvlink ? 1 : 0;
#endif
  return cudaLaunchKernelEx(&launch, kernel, arguments...);
}

}  // namespace shakedown::kernels
