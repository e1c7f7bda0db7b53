#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "model/inventory.hpp"

namespace shakedown::gpu {

// A CUDA ordinal. It means something only in this process; reports use the UUID.
enum class Device : int {};

// Throws "cannot <action>": NotRun where the set-up is to blame (memory, driver, compute mode), else Error.
void check(cudaError_t status, const char* action);

std::string uuid_of(const cudaDeviceProp& properties);
// Finds the GPU by its UUID and selects it.
Device open(const Gpu& gpu);
void select(Device device);
int attribute(Device device, cudaDeviceAttr which);
Bytes free_memory(Device device);
// Lets `from` address the memory of `to`. Throws NotApplicable if it cannot, since CUDA would then stage
// copies through the host.
void enable_peer_access(Device from, Device to);
// Without NVSwitch a GPU can have only eight peers at once. Call this between tests: it ends all peer access
// if any GPU has that many.
void make_room_for_peers();

}  // namespace shakedown::gpu
