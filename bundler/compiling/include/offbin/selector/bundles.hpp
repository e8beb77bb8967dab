// Refusing a kernel bundle whose devices take different branches.
//
// The runtime resolves an image's imports for the first device of a bundle, and builds the result
// for all of them. No table of images can change that, so the selector checks each bundle.
#pragma once

#include <sycl/handler.hpp>
#include <sycl/kernel_bundle.hpp>

#include <cstdio>
#include <memory>
#include <mutex>
#include <optional>

#include <offbin/selector/interpose.hpp>
#include <offbin/selector/pairs.hpp>

#define OFFBIN_GET_BUNDLE(rest)                                                                    \
  "_ZN4sycl3_V16detail22get_kernel_bundle_implERKNS0_7contextERKSt6vectorINS0_6deviceESaIS6_EE" rest
#define OFFBIN_BUNDLE_OF_ALL OFFBIN_GET_BUNDLE("NS0_12bundle_stateE")
#define OFFBIN_BUNDLE_OF_KERNELS                                                                   \
  OFFBIN_GET_BUNDLE("RKS5_INS0_9kernel_idESaISB_EENS0_12bundle_stateE")
#define OFFBIN_BUNDLE_BY_FILTER                                                                    \
  OFFBIN_GET_BUNDLE(                                                                               \
      "NS0_12bundle_stateERKSt8functionIFbRKSt10shared_ptrINS1_17device_image_implEEEE")
#define OFFBIN_USE_BUNDLE                                                                          \
  "_ZN4sycl3_V17handler17use_kernel_bundleERKNS0_13kernel_bundleILNS0_12bundle_stateE2EEE"

namespace offbin::detail {
namespace {
// Names two of the devices that can run `main` and take different branches in it, if there are any.
std::optional<std::string> disagreement(const family &of, const image &main,
                                        const device_list &devices) {
  const device_facts *first = nullptr;
  for (auto &device : devices) {
    if (!device.has_all(aspects_of(main))) continue;
    if (!first) first = &device;
    else if (of.taken(main, *first) != of.taken(main, device))
      return first->name + " and " + device.name;
  }
  return {};
}

// The main images on which the devices of some platform disagree. On most machines there is none.
class disputed_images {
public:
  void add(const std::shared_ptr<const family> &of, const machine &present) {
    const std::lock_guard lock(mutex);
    for (auto &main : of->mains)
      for (auto &platform : present.platforms)
        if (const auto devices = disagreement(*of, main, platform)) {
          if (all.empty() && !intercepts_other_files(OFFBIN_BUNDLE_OF_ALL)) warn(*devices);
          all.push_back({of, &main, kernels_of(main)});
          break;
        }
  }

  void remove(const family &of) {
    const std::lock_guard lock(mutex);
    auto its = [&](auto &one) { return one.of.get() == &of; };
    all.erase(std::remove_if(all.begin(), all.end(), its), all.end());
  }

  bool empty() {
    const std::lock_guard lock(mutex);
    return all.empty();
  }

  // Throws if a bundle of these kernels would give one of the devices another's branch.
  void check(const std::vector<sycl::device> &devices, const std::vector<sycl::kernel_id> &ids) {
    if (devices.size() < 2 || ids.empty()) return;
    std::set<std::string> names;
    for (auto &id : ids) names.insert(id.get_name());
    device_list facts;
    const std::lock_guard lock(mutex);
    for (auto &[of, main, kernels] : all) {
      auto named = std::find_if(kernels.begin(), kernels.end(),
                                [&](auto &kernel) { return names.count(kernel); });
      // Which kernels of other files import from an image is not known here.
      const auto exports = properties(*main, exports_set);
      if (named == kernels.end() && exports.first == exports.last) continue;
      if (facts.empty()) facts = facts_of(devices);
      if (const auto two = disagreement(*of, *main, facts))
        throw sycl::exception(sycl::make_error_code(sycl::errc::invalid),
                              "offbin: " + *two + " take different branches in the image of " +
                                  (named == kernels.end() ? exports.first->name : *named) +
                                  "; get a kernel bundle for each device on its own");
    }
  }

  template <class Bundle> void check(const Bundle &bundle) {
    if (!empty()) check(bundle.get_devices(), bundle.get_kernel_ids());
  }

private:
  struct disputed {
    std::shared_ptr<const family> of;
    const image *main;
    std::vector<std::string> kernels;
  };
  std::mutex mutex;
  std::vector<disputed> all;

  static void warn(const std::string &devices) {
    std::fprintf(stderr,
                 "offbin: warning: %s take different branches in %s, which cannot check the kernel "
                 "bundles that other files use; get a bundle for each device on its own\n",
                 devices.c_str(), file_of(reinterpret_cast<void *>(&warn))->l_name);
  }
};

// Never destroyed, as the runtime may call at exit.
disputed_images &disputed() {
  static auto &images = *new disputed_images;
  return images;
}
} // namespace

using bundle_pointer = sycl::detail::KernelBundleImplPtr;
using executable_bundle = sycl::kernel_bundle<sycl::bundle_state::executable>;

OFFBIN_STAND_IN bundle_pointer bundle_of_all(const sycl::context &,
                                             const std::vector<sycl::device> &,
                                             sycl::bundle_state) asm(OFFBIN_BUNDLE_OF_ALL);
bundle_pointer bundle_of_all(const sycl::context &context, const std::vector<sycl::device> &devices,
                             sycl::bundle_state state) {
  if (!disputed().empty()) disputed().check(devices, sycl::get_kernel_ids());
  return pass_on<bundle_of_all>(OFFBIN_BUNDLE_OF_ALL, context, devices, state);
}

OFFBIN_STAND_IN bundle_pointer bundle_of_kernels(const sycl::context &,
                                                 const std::vector<sycl::device> &,
                                                 const std::vector<sycl::kernel_id> &,
                                                 sycl::bundle_state) asm(OFFBIN_BUNDLE_OF_KERNELS);
bundle_pointer bundle_of_kernels(const sycl::context &context,
                                 const std::vector<sycl::device> &devices,
                                 const std::vector<sycl::kernel_id> &ids,
                                 sycl::bundle_state state) {
  if (!disputed().empty()) disputed().check(devices, ids);
  return pass_on<bundle_of_kernels>(OFFBIN_BUNDLE_OF_KERNELS, context, devices, ids, state);
}

// Only the result shows what the filter takes. This overload builds nothing.
using image_filter = sycl::detail::DevImgSelectorImpl;
OFFBIN_STAND_IN bundle_pointer bundle_by_filter(const sycl::context &,
                                                const std::vector<sycl::device> &,
                                                sycl::bundle_state,
                                                const image_filter &) asm(OFFBIN_BUNDLE_BY_FILTER);
bundle_pointer bundle_by_filter(const sycl::context &context,
                                const std::vector<sycl::device> &devices, sycl::bundle_state state,
                                const image_filter &filter) {
  auto bundle = pass_on<bundle_by_filter>(OFFBIN_BUNDLE_BY_FILTER, context, devices, state, filter);
  disputed().check(sycl::detail::createSyclObjFromImpl<executable_bundle>(bundle));
  return bundle;
}

// For a bundle from a file whose calls do not come here.
OFFBIN_STAND_IN void use_bundle(sycl::handler *, const executable_bundle &) asm(OFFBIN_USE_BUNDLE);
void use_bundle(sycl::handler *handler, const executable_bundle &bundle) {
  disputed().check(bundle);
  pass_on<use_bundle>(OFFBIN_USE_BUNDLE, handler, bundle);
}
} // namespace offbin::detail
