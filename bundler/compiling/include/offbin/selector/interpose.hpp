// Standing in for a function that libsycl exports.
//
// Any file in the process may have a selector, and each knows only its own images. So a call must
// visit them all: it goes to the first stand-in in the loader's order, and each passes it on.
#pragma once

#include <dlfcn.h>
#include <link.h>

#include <utility>

// Weak, because every object from -fsycl-link brings a copy of the selector. Protected, so that a
// file's own calls reach its own copy. They cannot be hidden: other files' calls must come too,
// and GNU ld refuses a hidden symbol that a shared library in the link refers to.
#define OFFBIN_STAND_IN [[gnu::weak, gnu::visibility("protected")]]

namespace offbin::detail {
namespace {
// Looked up, because a later link with --wrap would bring a direct call back to the selector.
template <class Function> Function *runtime_function(const char *name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_DEFAULT, name));
}

link_map *file_of(void *address) {
  Dl_info ignored;
  void *file = nullptr;
  dladdr1(address, &ignored, &file, RTLD_DL_LINKMAP);
  return static_cast<link_map *>(file);
}

link_map *libsycl() { return file_of(runtime_function<void>("__sycl_register_lib")); }
void *in_libsycl(const char *name) {
  return dlsym(dlopen(libsycl()->l_name, RTLD_LAZY | RTLD_NOLOAD), name);
}

// Calls the other stand-ins for `name`, and last the runtime's function, whose type `Own` has.
template <auto Own, class... Arguments> auto pass_on(const char *name, Arguments &&...arguments) {
  static void *const first = dlsym(RTLD_DEFAULT, name), *const later = dlsym(RTLD_NEXT, name);
  static void *const next = later ? later : in_libsycl(name);
  static thread_local int visits = 0;
  struct visit {
    visit() { ++visits; }
    ~visit() { --visits; }
  } counted;
  auto *function = reinterpret_cast<decltype(Own)>(visits == 1 ? first : next);
  return function(std::forward<Arguments>(arguments)...);
}

// False if other files call libsycl directly: this one was opened with dlopen, or linked after
// libsycl, or a version script hides its stand-in for `name`.
bool intercepts_other_files(const char *name) {
  void *const first = dlsym(dlopen(nullptr, RTLD_LAZY), name);
  if (!first || file_of(first) == libsycl()) return false;
  link_map *file = file_of(reinterpret_cast<void *>(&file_of));
  while (file && file != libsycl()) file = file->l_next;
  return file;
}
} // namespace
} // namespace offbin::detail
