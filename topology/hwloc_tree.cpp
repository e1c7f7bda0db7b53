#include "topology/hwloc_tree.hpp"

#include "core/error.hpp"

namespace shakedown::topology {
namespace {

Tree make_tree(bool with_devices) {
  hwloc_topology_t handle = nullptr;
  if (hwloc_topology_init(&handle) != 0) throw std::bad_alloc{};
  Tree tree{handle};
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  if (with_devices) hwloc_topology_set_io_types_filter(handle, HWLOC_TYPE_FILTER_KEEP_ALL);
  return tree;
}

Tree load_this_machine(bool with_devices) {
  Tree tree = make_tree(with_devices);
  // These plugins call the GPU driver, which a bad GPU can hang. Ranks must never do that.
  for (const char* plugin : {"cuda", "nvml", "opencl", "gl", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(tree.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, plugin);
  }
  if (hwloc_topology_load(tree.get()) != 0) {
    throw Error{"hwloc cannot read this machine's topology",
                "check that /sys is mounted and no HWLOC_ variable is set"};
  }
  return tree;
}

}  // namespace

Tree load_this_machine_with_devices() { return load_this_machine(true); }

Tree load_xml(const std::string& text) {
  Tree tree = make_tree(true);
  if (hwloc_topology_set_xmlbuffer(tree.get(), text.c_str(), static_cast<int>(text.size() + 1)) != 0 ||
      hwloc_topology_load(tree.get()) != 0) {
    return nullptr;
  }
  return tree;
}

hwloc_topology_t cpus_and_memory() {
  static const Tree tree = load_this_machine(false);
  return tree.get();
}

Bitmap to_bitmap(const std::vector<int>& numbers) {
  Bitmap bitmap{hwloc_bitmap_alloc()};
  for (const int number : numbers) hwloc_bitmap_set(bitmap.get(), static_cast<unsigned>(number));
  return bitmap;
}

std::vector<int> to_numbers(hwloc_const_bitmap_t bitmap) {
  std::vector<int> numbers;
  const int last = hwloc_bitmap_last(bitmap);  // -1 for an infinite set too.
  for (int number = hwloc_bitmap_first(bitmap); number >= 0 && number <= last;
       number = hwloc_bitmap_next(bitmap, number)) {
    numbers.push_back(number);
  }
  return numbers;
}

}  // namespace shakedown::topology
