// The NCCL calls that Shakedown makes, for sums of floats. Members really wait for each other and exchange
// data.

#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <thread>
#include <utility>

#include "model/collectives.hpp"
#include "tests/sim/collective_exchange.hpp"
#include "tests/sim/nccl_choices.hpp"
#include "tests/sim/network.hpp"
#include "tests/sim/network_users.hpp"
#include "tests/sim/runtime.hpp"
#include "tests/sim/stand_ins.hpp"

struct ncclComm {
  shakedown::sim::Exchange exchange;
  int rank;
  int ranks;
  int ordinal;
  shakedown::sim::CollectivePace pace;
  // Outputs by the call and its input's version, so that only new data travels.
  std::map<std::vector<std::uint64_t>, std::vector<float>> outputs;
};

namespace shakedown::sim {
namespace {

struct Message {
  int peer;
  float* values;
  std::size_t count;
};

struct Group {
  int depth = 0;
  ncclComm_t communicator = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<Message> sends;
  std::vector<Message> receives;
} group;

const char* last_warning = "";

ncclResult_t warn(ncclResult_t status, const char* warning) {
  last_warning = warning;
  return status;
}

bool is_a_rank(int rank, ncclComm_t communicator) {
  return communicator != nullptr && rank >= 0 && rank < communicator->ranks;
}

Member member_on(const Device& device) { return {this_host(), device.index}; }

bool loses_network(const CollectivePace& pace) {
  return scenario().plants("port_drops_collectives") && pace.uses_nics() &&
         std::ranges::any_of(pace.members(), [](const Member& member) {
           return nic_of(member.host, member.gpu).has("port_drops_collectives");
         });
}

bool sends_wrong_data(const Member& member, bool over_network) {
  return Part{member.host, gpu_part(member.gpu)}.suffers("corrupts_sent_data", "collectives") ||
         (over_network && nic_of(member.host, member.gpu).suffers("corrupts_sent_data", "collectives"));
}

bool arrives_wrong(const ncclComm& communicator, Collective collective, int sender) {
  if (!scenario().plants("corrupts_sent_data")) return false;
  const CollectivePace& pace = communicator.pace;
  // A sum passes through every member, so any of them spoils it for all.
  if (collective == Collective::all_reduce || collective == Collective::reduce ||
      collective == Collective::reduce_scatter) {
    return std::ranges::any_of(
        pace.members(), [&](const Member& member) { return sends_wrong_data(member, pace.uses_nics()); });
  }
  const Member& from = pace.members().at(static_cast<std::size_t>(sender));
  return sender != communicator.rank && sends_wrong_data(from, pace.uses_nics() && from.host != this_host());
}

void spoil(const Message& output) {
  reinterpret_cast<unsigned char*>(output.values + output.count / 2)[3] ^= 0x40U;
}

// NCCL sets NVLS up wherever several GPUs meet in a switch, whether or not it then uses it.
bool fails_to_bind_nvls(const Device& device, const CollectivePace& pace) {
  const char* enabled = std::getenv("NCCL_NVLS_ENABLE");
  return device.part.has("nvls_bind_fails") && pace.gpus_on(this_host()) > 1 &&
         (enabled == nullptr || *enabled != '0');
}

ncclResult_t operate(ncclComm_t communicator, cudaStream_t handle, Collective collective,
                     const std::vector<Exchange::Parcel>& inputs, const std::vector<Message>& outputs,
                     Bytes size, const std::function<std::vector<float>()>& combine) {
  Runtime& state = runtime();
  CUstream_st& stream = state.resolve(handle);
  if (stream.ordinal != communicator->ordinal) return ncclInvalidUsage;
  if (touch(stream.ordinal, "collectives") != cudaSuccess) return ncclUnhandledCudaError;
  if (loses_network(communicator->pace)) {
    state.has_stuck_kernel = true;
    return ncclSuccess;
  }
  if (communicator->pace.shares_exits()) begin_network_use(state.device(stream.ordinal).index);
  std::vector<std::uint64_t> key{static_cast<std::uint64_t>(collective), size};
  for (const Exchange::Parcel& input : inputs) {
    const Allocation* allocation = state.find(input.values.data(), input.values.size_bytes());
    if (allocation == nullptr) return ncclInvalidArgument;
    key.push_back(allocation->version);
  }
  if (!communicator->outputs.contains(key)) {
    // A single element is a vote or a barrier; only the few latest of the larger outputs come back.
    if (communicator->outputs.size() > 8)
      std::erase_if(communicator->outputs, [&](const auto& old) { return (old.first[1] > 4) == (size > 4); });
    communicator->exchange.swap(member_on(state.device(stream.ordinal)), inputs);
    communicator->outputs[key] = combine();
  }
  const float* next = communicator->outputs[key].data();
  for (const Message& output : outputs) {
    Allocation* allocation = state.find(output.values, output.count * sizeof(float));
    if (allocation == nullptr) return ncclInvalidArgument;
    allocation->version = state.next_version++;
    std::copy_n(next, output.count, output.values);
    next += output.count;
    const bool is_written_wrong =
        &output == outputs.data() && size > 4 && corrupts(stream.ordinal, "collectives");
    if (is_written_wrong || (size > 4 && arrives_wrong(*communicator, collective, output.peer)))
      spoil(output);
  }
  const double scale = inputs.empty() ? 1 : scale_of(inputs.front().values.data());
  log_algorithm(communicator->pace, communicator->rank, collective,
                static_cast<Bytes>(static_cast<double>(size) * scale));
  spend(stream, communicator->pace.seconds(collective, static_cast<double>(size) * scale));
  return ncclSuccess;
}

std::vector<float> sum_over_ranks(const ncclComm& communicator, std::size_t first, std::size_t count) {
  std::vector<float> sum(count);
  for (int rank = 0; rank < communicator.ranks; ++rank) {
    const std::vector<float> values = communicator.exchange.read(rank, first, count);
    std::transform(sum.begin(), sum.end(), values.begin(), sum.begin(), std::plus{});
  }
  return sum;
}

std::vector<float> concatenate(const ncclComm& communicator, const std::vector<Message>& from) {
  std::vector<float> all;
  for (const Message& message : from) {
    const std::vector<float> values = communicator.exchange.read(message.peer, 0, message.count);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

std::vector<Exchange::Parcel> to_everyone(const void* input, std::size_t count) {
  return {{Exchange::everyone, {static_cast<const float*>(input), count}}};
}

ncclResult_t post(std::vector<Message>& list, Message message, ncclDataType_t type, ncclComm_t communicator,
                  cudaStream_t stream) {
  if (type != ncclFloat || !is_a_rank(message.peer, communicator)) return ncclInvalidArgument;
  // Outside a group, a send and its receive would wait for each other.
  if (group.depth == 0) return ncclInvalidUsage;
  group.communicator = communicator;
  group.stream = stream;
  list.push_back(message);
  return ncclSuccess;
}

}  // namespace

extern "C" {

ncclResult_t ncclGetVersion(int* version) { return *version = NCCL_VERSION_CODE, ncclSuccess; }
const char* ncclGetErrorString(ncclResult_t status) {
  static const std::map<ncclResult_t, const char*> texts{{ncclUnhandledCudaError, "unhandled cuda error"},
                                                         {ncclSystemError, "unhandled system error"},
                                                         {ncclRemoteError, "remote error"},
                                                         {ncclInProgress, "in progress"}};
  return texts.contains(status) ? texts.at(status) : "invalid usage";
}
const char* ncclGetLastError(ncclComm_t /*communicator*/) { return last_warning; }
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* status) {
  if (communicator == nullptr) return ncclInvalidArgument;
  *status =
      runtime().has_stuck_kernel ? warn(ncclRemoteError, "NET/IB: completion with error 12") : ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  const std::string folder = Exchange::make_folder();
  *id = {};
  return !folder.empty() && folder.copy(id->internal, sizeof id->internal - 1) == folder.size()
             ? ncclSuccess
             : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t* result, int ranks, ncclUniqueId id, int rank) {
  if (rank < 0 || rank >= ranks) return ncclInvalidArgument;
  if (const char* blocking = std::getenv("NCCL_COMM_BLOCKING"); blocking != nullptr && *blocking == '0')
    return ncclInProgress;
  const Device& device = runtime().device(runtime().current);
  if (device.part.has("small_shm"))
    return warn(ncclSystemError, "Error while creating shared memory segment /dev/shm/nccl-1 (size 9637888)");
  std::this_thread::sleep_for(Seconds{device.part.value("slow_nccl_start", 0)});
  Exchange exchange{id.internal, rank, ranks};
  const std::vector<Member> members = exchange.swap(member_on(device), {});
  std::set<std::pair<int, int>> gpus;
  for (const Member& member : members) gpus.emplace(member.host, member.gpu);
  if (gpus.size() < members.size() && std::getenv("NCCL_HOSTID") == nullptr)
    return warn(ncclInvalidUsage, "Duplicate GPU detected");
  const CollectivePace pace{members};
  if (fails_to_bind_nvls(device, pace)) {
    return warn(ncclUnhandledCudaError,
                "Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152 : CUDA error 1 'invalid "
                "argument'.");
  }
  if (pace.tries_nvlink_between_hosts() && (device.part.has("no_imex") || device.part.has("imex_stopped")))
    return warn(ncclSystemError,
                "MNNVL is available but not working on this system. Check the IMEX configuration.");
  log_connections(pace, rank);
  *result = new ncclComm{std::move(exchange), rank, ranks, runtime().current, pace};
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  runtime().has_stuck_kernel = false;
  if (communicator != nullptr) communicator->exchange.drop_unsent();
  delete communicator;
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat || operation != ncclSum) return ncclInvalidArgument;
  return operate(communicator, stream, Collective::all_reduce, to_everyone(input, count),
                 {{0, static_cast<float*>(output), count}}, count * 4,
                 [&] { return sum_over_ranks(*communicator, 0, count); });
}

ncclResult_t ncclReduce(const void* input, void* output, std::size_t count, ncclDataType_t type,
                        ncclRedOp_t operation, int root, ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat || operation != ncclSum || !is_a_rank(root, communicator)) return ncclInvalidArgument;
  const std::vector<Message> outputs(communicator->rank == root ? 1 : 0,
                                     {0, static_cast<float*>(output), count});
  return operate(communicator, stream, Collective::reduce, to_everyone(input, count), outputs, count * 4,
                 [&] { return sum_over_ranks(*communicator, 0, outputs.size() * count); });
}

ncclResult_t ncclReduceScatter(const void* input, void* output, std::size_t count, ncclDataType_t type,
                               ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat || operation != ncclSum) return ncclInvalidArgument;
  const std::size_t total = count * static_cast<std::size_t>(communicator->ranks);
  return operate(communicator, stream, Collective::reduce_scatter, to_everyone(input, total),
                 {{0, static_cast<float*>(output), count}}, total * 4, [&] {
                   return sum_over_ranks(*communicator, count * static_cast<std::size_t>(communicator->rank),
                                         count);
                 });
}

ncclResult_t ncclAllGather(const void* input, void* output, std::size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat) return ncclInvalidArgument;
  std::vector<Message> outputs;
  while (outputs.size() < static_cast<std::size_t>(communicator->ranks)) {
    outputs.push_back(
        {static_cast<int>(outputs.size()), static_cast<float*>(output) + outputs.size() * count, count});
  }
  return operate(communicator, stream, Collective::all_gather, to_everyone(input, count), outputs,
                 outputs.size() * count * 4, [&] { return concatenate(*communicator, outputs); });
}

ncclResult_t ncclBroadcast(const void* input, void* output, std::size_t count, ncclDataType_t type, int root,
                           ncclComm_t communicator, cudaStream_t stream) {
  if (type != ncclFloat || !is_a_rank(root, communicator)) return ncclInvalidArgument;
  const std::vector<Message> outputs{{root, static_cast<float*>(output), count}};
  return operate(communicator, stream, Collective::broadcast, to_everyone(input, count), outputs, count * 4,
                 [&] { return concatenate(*communicator, outputs); });
}

ncclResult_t ncclSend(const void* input, std::size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  return post(group.sends, {peer, static_cast<float*>(const_cast<void*>(input)), count}, type, communicator,
              stream);
}

ncclResult_t ncclRecv(void* output, std::size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream) {
  return post(group.receives, {peer, static_cast<float*>(output), count}, type, communicator, stream);
}

ncclResult_t ncclGroupStart() { return ++group.depth, ncclSuccess; }

ncclResult_t ncclGroupEnd() {
  if (group.depth == 0) return ncclInvalidUsage;
  if (--group.depth > 0 || group.communicator == nullptr) return ncclSuccess;
  const Group ended = std::exchange(group, {});
  std::vector<Exchange::Parcel> parcels;
  Bytes size = 0;
  for (const Message& send : ended.sends)
    size += parcels.emplace_back(Exchange::Parcel{send.peer, {send.values, send.count}}).values.size_bytes();
  return operate(ended.communicator, ended.stream,
                 parcels.size() > 1 ? Collective::alltoall : Collective::sendrecv, parcels, ended.receives,
                 size, [&] { return concatenate(*ended.communicator, ended.receives); });
}

}  // extern "C"
}  // namespace shakedown::sim
