#include "topology/binding.hpp"

#include "topology/hwloc_tree.hpp"

namespace shakedown::topology {

Cpus current_cpus() {
  const Bitmap mask = to_bitmap({});
  if (hwloc_get_cpubind(cpus_and_memory(), mask.get(), HWLOC_CPUBIND_THREAD) != 0) return {};
  return to_numbers(mask.get());
}

Cpus bind_process(const Binding& binding) {
  // Neither call's status is proof, so callers compare what is read back.
  hwloc_set_cpubind(cpus_and_memory(), to_bitmap(binding.cpus()).get(), HWLOC_CPUBIND_PROCESS);
  // Not strict: a full node should spill, not kill. Measured buffers are bound strictly on their own.
  hwloc_set_membind(cpus_and_memory(), to_bitmap({binding.memory_numa}).get(), HWLOC_MEMBIND_BIND,
                    HWLOC_MEMBIND_BYNODESET);
  return current_cpus();
}

}  // namespace shakedown::topology
