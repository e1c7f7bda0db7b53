// Plain loops over CUDA's event calls, sharing no code with Shakedown. Prints each one's nanoseconds a call.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <list>
#include <vector>

namespace {

constexpr int calls = 1000;
constexpr int batches = 201;

struct Pass {
  const char* name;
  std::vector<double> times_ns;

  template <typename Call>
  void time(std::vector<cudaEvent_t>& events, Call call) {
    const auto start = std::chrono::steady_clock::now();
    for (cudaEvent_t& event : events) call(event);
    times_ns.push_back(
        std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start}.count() / calls);
  }
};

void run(bool timing, cudaStream_t stream, cudaStream_t other) {
  Pass create{"EventCreate"}, pool{"EventPool"}, record{"EventRecord"}, query{"EventQuery"},
      wait{"StreamWaitEvent"}, destroy{"EventDestroy"};
  std::vector<cudaEvent_t> events(calls);
  const auto make = [=](cudaEvent_t& event) {
    cudaEventCreateWithFlags(&event, timing ? cudaEventDefault : cudaEventDisableTiming);
  };
  for (int batch = 0; batch < batches; ++batch) {
    create.time(events, make);
    std::list<cudaEvent_t> idle{events.begin(), events.end()};
    pool.time(events, [&](cudaEvent_t& event) {
      event = idle.front();
      idle.pop_front();
      idle.push_back(event);
    });
    destroy.time(events, cudaEventDestroy);
  }
  for (int batch = 0; batch < batches; ++batch) {
    std::for_each(events.begin(), events.end(), make);
    record.time(events, [=](cudaEvent_t event) { cudaEventRecord(event, stream); });
    cudaStreamSynchronize(stream);
    query.time(events, cudaEventQuery);
    wait.time(events, [=](cudaEvent_t event) { cudaStreamWaitEvent(other, event, 0); });
    cudaStreamSynchronize(other);
    std::for_each(events.begin(), events.end(), cudaEventDestroy);
  }
  for (Pass* pass : {&create, &pool, &record, &query, &wait, &destroy}) {
    std::sort(pass->times_ns.begin(), pass->times_ns.end());
    std::printf("%s_timing_%s %.2f\n", pass->name, timing ? "on" : "off", pass->times_ns[batches / 2]);
  }
}

}  // namespace

int main() {
  cudaStream_t stream = nullptr;
  cudaStream_t other = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  // Both streams have had work, as in a real program.
  void* memory = nullptr;
  cudaMalloc(&memory, 8);
  for (cudaStream_t one : {stream, other}) {
    cudaMemsetAsync(memory, 0, 8, one);
    cudaStreamSynchronize(one);
  }
  if (cudaPeekAtLastError() == cudaSuccess) {
    for (const bool timing : {true, false}) run(timing, stream, other);
  }
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) std::fprintf(stderr, "event-loop: %s\n", cudaGetErrorString(status));
  return status == cudaSuccess ? 0 : 1;
}
