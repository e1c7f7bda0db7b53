#include <memory>

#include "kernels/counter.hpp"

namespace shakedown::kernels {
namespace {

__global__ void count_kernel(std::uint64_t* counter) { ++*counter; }

}  // namespace

cudaError_t count_launch(std::uint64_t* counter, cudaStream_t stream) {
  count_kernel<<<1, 1, 0, stream>>>(counter);
  return cudaGetLastError();
}

cudaError_t make_counting_graph(std::uint64_t* counter, cudaStream_t stream, GraphLaunch& launch) {
  cudaError_t status = cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  if (status != cudaSuccess) return status;
  const cudaError_t captured = count_launch(counter, stream);
  cudaGraph_t graph = nullptr;
  status = cudaStreamEndCapture(stream, &graph);
  const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> graph_owner{graph, cudaGraphDestroy};
  if (captured != cudaSuccess) return captured;
  if (status != cudaSuccess) return status;

  cudaGraphExec_t executable = nullptr;
  status = cudaGraphInstantiateWithFlags(&executable, graph, 0);
  if (status != cudaSuccess) return status;
  launch = [stream, owner = std::shared_ptr<CUgraphExec_st>{executable, cudaGraphExecDestroy}] {
    return cudaGraphLaunch(owner.get(), stream);
  };
  return cudaSuccess;
}

}  // namespace shakedown::kernels
