// Copies to and from a device_global with device_image_scope, in an image that has add-ons.
//
// Such a variable lives in the built program. If there is none yet, the runtime builds the image
// without its imports, which fails and spoils the cache. So the selector has it built first.
#pragma once

#include <sycl/queue.hpp>

#include <offbin/selector/bundles.hpp>

#define OFFBIN_ADD_VARIABLE "_ZN4sycl3_V16detail17device_global_map3addEPKvPKc"
#define OFFBIN_QUEUE_WRITE                                                                         \
  "_ZN4sycl3_V15queue20memcpyToDeviceGlobalEPvPKvbmmRKSt6vectorINS0_5eventESaIS6_EE"
#define OFFBIN_QUEUE_READ                                                                          \
  "_ZN4sycl3_V15queue22memcpyFromDeviceGlobalEPvPKvbmmRKSt6vectorINS0_5eventESaIS6_EE"
#define OFFBIN_HANDLER_WRITE "_ZN4sycl3_V17handler20memcpyToDeviceGlobalEPKvS3_bmm"
#define OFFBIN_HANDLER_READ "_ZN4sycl3_V17handler22memcpyFromDeviceGlobalEPvPKvbmm"

namespace offbin::detail {
// A private method, and the only one that shows a handler's context in both runtimes.
sycl::kernel_bundle<sycl::bundle_state::input>
bundle_of_handler(const sycl::handler *) asm("_ZNK4sycl3_V17handler15getKernelBundleEv");

namespace {
class scoped_variables {
public:
  void add(const family &of) {
    const std::lock_guard lock(mutex);
    for (auto &main : of.mains) {
      const auto called = properties(main, callers_set);
      if (called.first == called.last) continue;
      for (auto &variable : properties(main, variables_set)) {
        const auto size_and_scope = words_of(variable);
        if (size_and_scope.size() < 2 || !size_and_scope[1]) continue;
        if (const auto kernels = kernels_of(main); !kernels.empty())
          kernel_by_id[variable.name] = kernels[0];
      }
    }
  }

  // A file names its variables after it has registered its images.
  void name(const void *variable, const char *id) {
    const std::lock_guard lock(mutex);
    if (auto found = kernel_by_id.find(id); found != kernel_by_id.end())
      kernel_by_address[variable] = found->second;
  }

  // A kernel from the variable's image, if that image has add-ons.
  std::optional<sycl::kernel_id> kernel_beside(const void *variable) {
    const std::lock_guard lock(mutex);
    const auto found = kernel_by_address.find(variable);
    if (found == kernel_by_address.end()) return {};
    return sycl::detail::get_kernel_id_impl(sycl::detail::string_view(found->second));
  }

private:
  std::mutex mutex;
  std::map<std::string, std::string> kernel_by_id;
  std::map<const void *, std::string> kernel_by_address;
};

scoped_variables &scoped() {
  static auto &variables = *new scoped_variables;
  return variables;
}

// The runtime caches the program, and then finds the variable in it.
void build_image_of(sycl::kernel_id kernel, const sycl::context &context, sycl::device device) {
  bundle_of_kernels(context, {device}, {kernel}, sycl::bundle_state::executable);
}

void prepare_copy(const sycl::queue &queue, const void *variable) {
  if (const auto kernel = scoped().kernel_beside(variable))
    build_image_of(*kernel, queue.get_context(), queue.get_device());
}

void prepare_copy(const sycl::handler &handler, const void *variable) {
  if (const auto kernel = scoped().kernel_beside(variable)) {
    const auto own = bundle_of_handler(&handler);
    build_image_of(*kernel, own.get_context(), own.get_devices()[0]);
  }
}
} // namespace

using event_list = std::vector<sycl::event>;
using std::size_t;

OFFBIN_STAND_IN void add_variable(const void *, const char *) asm(OFFBIN_ADD_VARIABLE);
void add_variable(const void *variable, const char *id) {
  scoped().name(variable, id);
  pass_on<add_variable>(OFFBIN_ADD_VARIABLE, variable, id);
}

OFFBIN_STAND_IN sycl::event queue_write(sycl::queue *, void *, const void *, bool, size_t, size_t,
                                        const event_list &) asm(OFFBIN_QUEUE_WRITE);
sycl::event queue_write(sycl::queue *queue, void *variable, const void *source, bool has_scope,
                        size_t size, size_t offset, const event_list &after) {
  if (has_scope) prepare_copy(*queue, variable);
  return pass_on<queue_write>(OFFBIN_QUEUE_WRITE, queue, variable, source, has_scope, size, offset,
                              after);
}

OFFBIN_STAND_IN sycl::event queue_read(sycl::queue *, void *, const void *, bool, size_t, size_t,
                                       const event_list &) asm(OFFBIN_QUEUE_READ);
sycl::event queue_read(sycl::queue *queue, void *target, const void *variable, bool has_scope,
                       size_t size, size_t offset, const event_list &after) {
  if (has_scope) prepare_copy(*queue, variable);
  return pass_on<queue_read>(OFFBIN_QUEUE_READ, queue, target, variable, has_scope, size, offset,
                             after);
}

OFFBIN_STAND_IN void handler_write(sycl::handler *, const void *, const void *, bool, size_t,
                                   size_t) asm(OFFBIN_HANDLER_WRITE);
void handler_write(sycl::handler *handler, const void *variable, const void *source, bool has_scope,
                   size_t size, size_t offset) {
  if (has_scope) prepare_copy(*handler, variable);
  pass_on<handler_write>(OFFBIN_HANDLER_WRITE, handler, variable, source, has_scope, size, offset);
}

OFFBIN_STAND_IN void handler_read(sycl::handler *, void *, const void *, bool, size_t,
                                  size_t) asm(OFFBIN_HANDLER_READ);
void handler_read(sycl::handler *handler, void *target, const void *variable, bool has_scope,
                  size_t size, size_t offset) {
  if (has_scope) prepare_copy(*handler, variable);
  pass_on<handler_read>(OFFBIN_HANDLER_READ, handler, target, variable, has_scope, size, offset);
}
} // namespace offbin::detail
