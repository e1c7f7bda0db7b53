#pragma once

#include <hwloc.h>

#include <memory>
#include <string>
#include <vector>

// Owners of hwloc's handles, for this module's own use.
namespace shakedown::topology {

struct DestroyTree {
  void operator()(hwloc_topology_t tree) const noexcept { hwloc_topology_destroy(tree); }
};
using Tree = std::unique_ptr<hwloc_topology, DestroyTree>;

struct FreeBitmap {
  void operator()(hwloc_bitmap_t bitmap) const noexcept { hwloc_bitmap_free(bitmap); }
};
using Bitmap = std::unique_ptr<hwloc_bitmap_s, FreeBitmap>;

// Trees include what the job's cpuset leaves out, or a GPU on a far socket would have no NUMA node.
Tree load_this_machine_with_devices();
// Null if hwloc refuses the text.
Tree load_xml(const std::string& text);
// This machine without its devices, loaded once: all that binding needs.
hwloc_topology_t cpus_and_memory();

Bitmap to_bitmap(const std::vector<int>& numbers);
std::vector<int> to_numbers(hwloc_const_bitmap_t bitmap);

}  // namespace shakedown::topology
