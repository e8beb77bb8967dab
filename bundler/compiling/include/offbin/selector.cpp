// The start-up selector. Linked with --wrap, it takes the calls of __sycl_register_lib, and hands
// the runtime a descriptor in which each add-on pair is an import that the right half exports.
//
// descriptor     the records, and how to amend them
// devices        what conditions can ask about a device
// pairs          which images to register; `virtual_sets` for those of virtual functions
// interpose      standing in for the runtime's functions, which these two do:
// bundles        refuses a bundle whose devices take different branches
// variables      builds an image with its add-ons before the host copies a variable in it
#include <sycl/version.hpp>

#if __LIBSYCL_MAJOR_VERSION != 8 && __LIBSYCL_MAJOR_VERSION != 9
#error "add-on images need libsycl.so.8 or .so.9: how others pick among exporters is not known"
#endif

#include <offbin/selector/variables.hpp>

using namespace offbin::detail;

namespace {
// Tells `offbin resolve` that this file selects its add-ons.
[[gnu::used, gnu::retain, gnu::section(".offbin.selector")]] const char marker[] = "1";

struct registration {
  std::shared_ptr<family> images;
  std::vector<descriptor> parts; // a descriptor counts its images in 16 bits
};

auto &registrations() {
  static auto &by_original = *new std::map<descriptor *, registration>;
  return by_original;
}
} // namespace

extern "C" {
OFFBIN_STAND_IN void __wrap___sycl_register_lib(descriptor *original) {
  auto &[own, parts] = registrations()[original];
  own = std::make_shared<family>(*original);
  const auto present = own->has_pairs() ? present_devices() : machine{};
  const auto images = keep(own->selected(present.devices));
  for (auto *next = images.first; next != images.last; next += parts.back().count) {
    const auto count = std::min<std::ptrdiff_t>(images.last - next, UINT16_MAX);
    parts.push_back({original->version, static_cast<std::uint16_t>(count), next, {}});
  }
  disputed().add(own, present);
  scoped().add(*own);
  for (auto &part : parts) runtime_function<void(descriptor *)>("__sycl_register_lib")(&part);
}

OFFBIN_STAND_IN void __wrap___sycl_unregister_lib(descriptor *original) {
  auto &[own, parts] = registrations().at(original);
  disputed().remove(*own);
  for (auto &part : parts) runtime_function<void(descriptor *)>("__sycl_unregister_lib")(&part);
}
}
