#include <fmt/core.h>
#include <nccl.h>

#include <thread>

#include "core/error.hpp"
#include "core/shared_library.hpp"
#include "gpu/communicator.hpp"
#include "gpu/nccl_log.hpp"
#include "model/setup_error.hpp"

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
  static const Nccl loaded = [] {
    // A site may set these for its training jobs. The first would make calls return before they are done, and
    // the second would give all our communicators one address.
    setenv("NCCL_COMM_BLOCKING", "1", 1);
    unsetenv("NCCL_COMM_ID");
    NcclLog::of_this_process();
    return Nccl{};
  }();
  return loaded;
}

[[noreturn]] void fail(ncclResult_t status, const char* action, const std::string& warning) {
  NcclLog::of_this_process().drain();  // The worker may end before the log's own thread has its turn.
  const std::string cause =
      fmt::format("NCCL cannot {}: {} ({})", action, nccl().error_string(status), warning);
  if (const auto advice = nccl_setup_problem(cause)) throw SetupError{*advice, cause};
  constexpr const char* fix = "run again with NCCL_DEBUG=WARN";
  if (status == ncclInvalidUsage || status == ncclInvalidArgument) throw NotRun{cause, fix};
  // Only a CUDA error is surely this GPU's. The rest also come from a member that died, or from the network.
  if (status == ncclUnhandledCudaError) throw HardwareFault{cause, fix};
  throw RemoteError{cause, fix};
}

void check(ncclResult_t status, const char* action) {
  if (status != ncclSuccess) fail(status, action, nccl().last_error(nullptr));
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

Communicator::Communicator(Device device, int rank, int ranks, const AllGather& all_gather)
    : handle_{nullptr, Abort{nccl().abort}}, rank_{rank}, ranks_{ranks} {
  NcclLog::of_this_process().forget();
  ncclUniqueId id{};
  std::string digits;
  if (rank == 0) {
    check(nccl().get_unique_id(&id), "make an id");
    for (const char byte : id.internal) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  digits = all_gather(digits).front();
  for (std::size_t at = 0; at < sizeof id.internal; ++at)
    id.internal[at] = static_cast<char>(std::stoi(digits.substr(2 * at, 2), nullptr, 16));
  select(device);
  ncclComm_t handle = nullptr;
  check(nccl().init_rank(&handle, ranks, id, rank), "connect");
  handle_.reset(handle);
}

// After an error the queued kernels never end. Freeing their buffers would wait for them, and so turn the
// error into a hang.
void Communicator::check_or_abort(ncclResult_t status, const char* action, const Stream& stream) const {
  if (status == ncclSuccess) return;
  const std::string warning = nccl().last_error(nullptr);
  if (cudaStreamQuery(stream.use()) == cudaErrorNotReady) handle_.reset();
  fail(status, action, warning);
}

void Communicator::enqueue(Collective collective, const float* input, float* output, std::size_t count,
                           const Stream& stream) const {
  const Nccl& call = nccl();
  ncclComm_t own = handle_.get();
  cudaStream_t queue = stream.use();
  // A group must be ended even after an error, so the first error is kept until then.
  ncclResult_t status = ncclSuccess;
  const auto note = [&](ncclResult_t next) {
    if (status == ncclSuccess) status = next;
  };
  const auto exchange = [&](int to, int from, std::size_t offset) {
    note(call.send(input + offset, count, ncclFloat, to, own, queue));
    note(call.receive(output + offset, count, ncclFloat, from, own, queue));
  };
  switch (collective) {
    case Collective::all_reduce:
      note(call.all_reduce(input, output, count, ncclFloat, ncclSum, own, queue));
      break;
    case Collective::all_gather:
      note(call.all_gather(input, output, count, ncclFloat, own, queue));
      break;
    case Collective::reduce_scatter:
      note(call.reduce_scatter(input, output, count, ncclFloat, ncclSum, own, queue));
      break;
    case Collective::broadcast:
      note(call.broadcast(input, output, count, ncclFloat, 0, own, queue));
      break;
    case Collective::reduce:
      note(call.reduce(input, output, count, ncclFloat, ncclSum, 0, own, queue));
      break;
    case Collective::alltoall:
      note(call.group_start());
      for (int peer = 0; peer < ranks_; ++peer) exchange(peer, peer, static_cast<std::size_t>(peer) * count);
      note(call.group_end());
      break;
    case Collective::sendrecv:
      note(call.group_start());
      exchange((rank_ + 1) % ranks_, (rank_ + ranks_ - 1) % ranks_, 0);
      note(call.group_end());
      break;
  }
  check_or_abort(status, "start a collective", stream);
}

void Communicator::wait(const Stream& stream) const {
  // Blocking on the stream would hide a network error.
  while (cudaStreamQuery(stream.use()) == cudaErrorNotReady) {
    ncclResult_t status = ncclSuccess;
    check_or_abort(nccl().async_error(handle_.get(), &status), "give its state", stream);
    check_or_abort(status, "finish a collective", stream);
    std::this_thread::yield();
  }
  stream.wait();
}

}  // namespace shakedown::gpu
