// What conditions can ask about a device.
#pragma once

#include <sycl/device.hpp>
#include <sycl/platform.hpp>

#include <offbin/selection.hpp>

namespace offbin::detail {
namespace {
constexpr std::int32_t max_aspects = 128; // neither runtime numbers one above 100

device_facts facts_of(const sycl::device &device) {
  device_facts facts{device.get_info<sycl::info::device::name>(), unknown, {}};
  // Asked one by one, because the device's own list leaves out the deprecated aspects.
  for (std::int32_t aspect = 0; aspect < max_aspects; ++aspect) try {
      if (device.has(static_cast<sycl::aspect>(aspect))) facts.aspects.push_back(aspect);
    } catch (const sycl::exception &) { // a query that the driver does not know
    }
  try {
    using architecture = sycl::ext::oneapi::experimental::info::device::architecture;
    facts.architecture = static_cast<std::uint64_t>(device.get_info<architecture>());
  } catch (const sycl::exception &) { // a device that the runtime has no name for
  }
  return facts;
}

using device_list = std::vector<device_facts>;

device_list facts_of(const std::vector<sycl::device> &devices) {
  device_list all;
  for (auto &device : devices) all.push_back(facts_of(device));
  return all;
}

struct machine {
  device_list devices;
  std::vector<device_list> platforms; // only the devices of one platform can share a bundle
};

machine present_devices() try {
  machine present;
  std::vector<sycl::platform> seen;
  for (auto &device : sycl::device::get_devices()) {
    const auto place = std::find(seen.begin(), seen.end(), device.get_platform()) - seen.begin();
    if (seen.begin() + place == seen.end()) seen.push_back(device.get_platform());
    present.platforms.resize(seen.size());
    present.platforms[place].push_back(present.devices.emplace_back(facts_of(device)));
  }
  return present;
} catch (const sycl::exception &) { // the program gets this too, where it can catch it
  return {};
}
} // namespace
} // namespace offbin::detail
