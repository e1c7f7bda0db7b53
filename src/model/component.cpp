#include "model/component.hpp"

#include <algorithm>

#include "model/fabric.hpp"
#include "model/names.hpp"
#include "model/result_readings.hpp"

namespace shakedown {

Component whole_host(std::size_t host) { return part_of(host, ComponentKind::host, 0); }

Component part_of(std::size_t host, ComponentKind kind, int index) {
  return {static_cast<std::uint32_t>(host), kind, index};
}

Component component_of(const Suspect& suspect) {
  for (const ComponentKind kind : {ComponentKind::gpu, ComponentKind::nic, ComponentKind::numa}) {
    if (const auto index = part_number(suspect.part, name_of(kind)))
      return part_of(suspect.host, kind, *index);
  }
  return whole_host(suspect.host);
}

std::string label_of(const Component& component) {
  if (component.kind == ComponentKind::host) return "";
  return name_of(component.kind) + std::to_string(component.index);
}

std::string place_of(const Inventory& inventory, const Component& component) {
  const ComponentKind kind = component.kind;
  if (kind == ComponentKind::leaf || kind == ComponentKind::spine || kind == ComponentKind::cable)
    return named_component(*inventory.fabric, component).name;
  if (component.host == Component::no_host) return label_of(component);
  const std::string& host = inventory.hosts[component.host].name;
  return component.kind == ComponentKind::host ? host : host + " " + label_of(component);
}

std::string identity_of(const Inventory& inventory, const Component& component) {
  if (component.host == Component::no_host) return "";
  const Host& host = inventory.hosts[component.host];
  if (component.kind == ComponentKind::gpu) {
    const Gpu* gpu = host.find_gpu(component.index);
    return gpu == nullptr ? "" : gpu->uuid;
  }
  if (component.kind != ComponentKind::nic) return host.name;
  const auto nic = std::ranges::find(host.nics, component.index, &Nic::index);
  return nic == host.nics.end() ? "" : state_of(*nic).guid;
}

}  // namespace shakedown
