#include <fmt/core.h>
#include <nccl.h>

#include <thread>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "gpu/communicator.hpp"

namespace shakedown::gpu {
namespace {

struct Nccl {
  SharedLibrary library{{"libnccl.so.2", "libnccl.so"},
                        "install NCCL, or add its folder to LD_LIBRARY_PATH on every host"};
  decltype(&ncclGetVersion) get_version = library.require("ncclGetVersion");
  decltype(&ncclGetErrorString) error_string = library.require("ncclGetErrorString");
  decltype(&ncclGetLastError) last_error = library.require("ncclGetLastError");
  decltype(&ncclGetUniqueId) get_unique_id = library.require("ncclGetUniqueId");
  decltype(&ncclCommInitRank) init_rank = library.require("ncclCommInitRank");
  decltype(&ncclCommAbort) abort = library.require("ncclCommAbort");
  decltype(&ncclCommGetAsyncError) async_error = library.require("ncclCommGetAsyncError");
  decltype(&ncclAllReduce) all_reduce = library.require("ncclAllReduce");
  decltype(&ncclAllGather) all_gather = library.require("ncclAllGather");
  decltype(&ncclReduceScatter) reduce_scatter = library.require("ncclReduceScatter");
  decltype(&ncclBroadcast) broadcast = library.require("ncclBroadcast");
  decltype(&ncclReduce) reduce = library.require("ncclReduce");
  decltype(&ncclSend) send = library.require("ncclSend");
  decltype(&ncclRecv) receive = library.require("ncclRecv");
  decltype(&ncclGroupStart) group_start = library.require("ncclGroupStart");
  decltype(&ncclGroupEnd) group_end = library.require("ncclGroupEnd");
};

const Nccl& nccl() {
  static const Nccl loaded;
  return loaded;
}

void check(ncclResult_t status, const char* action) {
  if (status == ncclSuccess) return;
  const std::string cause =
      fmt::format("NCCL cannot {}: {} ({})", action, nccl().error_string(status), nccl().last_error(nullptr));
  constexpr const char* fix = "run again with NCCL_DEBUG=WARN";
  if (status == ncclInvalidUsage || status == ncclInvalidArgument) throw NotRun{cause, fix};
  // Only a CUDA error is surely this GPU's. The rest also come from a member that died, or from the network.
  if (status == ncclUnhandledCudaError) throw Error{cause, fix};
  throw RemoteError{cause, fix};
}

}  // namespace

std::string Communicator::version() {
  int code = 0;
  check(nccl().get_version(&code), "give its version");
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

void Communicator::pretend_to_be_host(const std::string& name) {
  setenv("NCCL_HOSTID", name.c_str(), 1);
  setenv("NCCL_SOCKET_IFNAME", "lo", 0);
  setenv("NCCL_IB_DISABLE", "1", 0);
}

Communicator::Communicator(Device device, int rank, int ranks, const Rendezvous& rendezvous)
    : handle_{nullptr, Abort{nccl().abort}}, rank_{rank}, ranks_{ranks} {
  ncclUniqueId id{};
  std::string digits;
  if (rank == 0) {
    check(nccl().get_unique_id(&id), "make an id");
    for (const char byte : id.internal) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  digits = rendezvous(digits);
  for (std::size_t at = 0; at < sizeof id.internal; ++at)
    id.internal[at] = static_cast<char>(std::stoi(digits.substr(2 * at, 2), nullptr, 16));
  select(device);
  ncclComm_t handle = nullptr;
  check(nccl().init_rank(&handle, ranks, id, rank), "connect");
  handle_.reset(handle);
}

void Communicator::enqueue(Collective collective, const float* input, float* output, std::size_t count,
                           const Stream& stream) const {
  const Nccl& call = nccl();
  ncclComm_t group = handle_.get();
  cudaStream_t queue = stream.use();
  const char* action = "start a collective";
  const auto exchange = [&](int to, int from, std::size_t offset) {
    check(call.send(input + offset, count, ncclFloat, to, group, queue), action);
    check(call.receive(output + offset, count, ncclFloat, from, group, queue), action);
  };
  switch (collective) {
    case Collective::all_reduce:
      return check(call.all_reduce(input, output, count, ncclFloat, ncclSum, group, queue), action);
    case Collective::all_gather:
      return check(call.all_gather(input, output, count, ncclFloat, group, queue), action);
    case Collective::reduce_scatter:
      return check(call.reduce_scatter(input, output, count, ncclFloat, ncclSum, group, queue), action);
    case Collective::broadcast:
      return check(call.broadcast(input, output, count, ncclFloat, 0, group, queue), action);
    case Collective::reduce:
      return check(call.reduce(input, output, count, ncclFloat, ncclSum, 0, group, queue), action);
    case Collective::alltoall:
      check(call.group_start(), action);
      for (int peer = 0; peer < ranks_; ++peer) exchange(peer, peer, static_cast<std::size_t>(peer) * count);
      return check(call.group_end(), action);
    case Collective::sendrecv:
      check(call.group_start(), action);
      exchange((rank_ + 1) % ranks_, (rank_ + ranks_ - 1) % ranks_, 0);
      return check(call.group_end(), action);
  }
}

void Communicator::wait(const Stream& stream) const {
  // After a network error the kernel never ends, so blocking on the stream would hide the cause.
  while (cudaStreamQuery(stream.use()) == cudaErrorNotReady) {
    ncclResult_t status = ncclSuccess;
    check(nccl().async_error(handle_.get(), &status), "give its state");
    check(status, "finish a collective");
    std::this_thread::yield();
  }
  stream.wait();
}

}  // namespace shakedown::gpu
