// The start-up selector. Linked with --wrap, it takes the calls of __sycl_register_lib, and hands
// the runtime a descriptor in which each add-on pair is an import that the right half exports.
#include <sycl/device.hpp>
#include <sycl/version.hpp>

#include <cstring>
#include <deque>
#include <map>

#include <offbin/selection.hpp>

#if __LIBSYCL_MAJOR_VERSION != 8 && __LIBSYCL_MAJOR_VERSION != 9
#error "offbin: the order in which this libsycl picks among exporters is not known; add-on images need libsycl.so.8 or .so.9"
#endif

using namespace offbin::detail;

namespace {
// The layouts of formats/sycl/structs.py.
template <class T> struct range {
  const T *first, *last;
  const T *begin() const { return first; }
  const T *end() const { return last; }
};
struct property { const char *name; const void *value; std::uint32_t type; std::uint64_t size; };
struct property_set { const char *name; range<property> properties; };
struct entry { void *address; const char *name; std::uint64_t size; std::int32_t flags, reserved; };
struct image {
  std::uint16_t version;
  std::uint8_t kind, format;
  const char *target, *compile_options, *link_options;
#if __LIBSYCL_MAJOR_VERSION == 8
  range<char> manifest;
#endif
  range<char> payload;
  range<entry> entries;
  range<property_set> sets;
};
struct descriptor { std::uint16_t version, count; const image *images; range<entry> host_entries; };

constexpr auto callers_set = "SYCL/add on images", role_set = "SYCL/add on image",
               requirements_set = "SYCL/device requirements",
               imports_set = "SYCL/imported symbols", exports_set = "SYCL/exported symbols";

// Tells `offbin resolve` that this file selects its add-ons.
[[gnu::used, gnu::retain, gnu::section(".offbin.selector")]] const char marker[] = "1";

// The runtime keeps pointers into all that it is given, until the process ends.
template <class T> range<T> keep(std::vector<T> items) {
  static auto &kept = *new std::deque<std::vector<T>>;
  auto &stored = kept.emplace_back(std::move(items));
  return {stored.data(), stored.data() + stored.size()};
}
const char *keep(const std::string &text) {
  return keep(std::vector<char>(text.c_str(), text.c_str() + text.size() + 1)).first;
}

range<property> properties(const image &of, const char *set) {
  for (auto &candidate : of.sets)
    if (!std::strcmp(candidate.name, set)) return candidate.properties;
  return {};
}

// A byte array starts with its length in bits, as 64 bits.
word_list words_of(const property &array) {
  word_list words(array.type == 2 && array.size > 8 ? (array.size - 8) / 4 : 0);
  if (!words.empty()) std::memcpy(words.data(), static_cast<const char *>(array.value) + 8, words.size() * 4);
  return words;
}
property array_of(const char *name, word_list words) {
  words.insert(words.begin(), {static_cast<std::int32_t>(words.size() * 32), 0});
  return {name, keep(words).first, 2, words.size() * 4};
}

void replace_set(image &of, const char *name, std::vector<property> values) {
  std::vector<property_set> sets{{name, keep(std::move(values))}};
  for (auto &set : of.sets)
    if (std::strcmp(set.name, name)) sets.push_back(set);
  of.sets = keep(std::move(sets));
}
void add_symbols(image &of, const char *set, const std::vector<std::string> &names) {
  const auto old = properties(of, set);
  std::vector<property> values(old.begin(), old.end());
  for (auto &name : names) values.push_back({keep(name), nullptr, 1, 1});
  if (!names.empty()) replace_set(of, set, std::move(values));
}

std::vector<device_facts> present_devices() {
  std::vector<device_facts> all;
  for (auto &device : sycl::device::get_devices()) {
    device_facts facts{device.get_info<sycl::info::device::name>(), unknown, {}};
    for (auto aspect : device.get_info<sycl::info::device::aspects>())
      facts.aspects.push_back(static_cast<std::int32_t>(aspect));
    try {
      namespace experimental = sycl::ext::oneapi::experimental;
      facts.architecture = std::uint64_t(device.get_info<experimental::info::device::architecture>());
    } catch (const sycl::exception &) { // a device that the runtime has no name for
    }
    all.push_back(std::move(facts));
  }
  return all;
}

struct pair {
  std::vector<word_list> conditions;
  std::vector<image> halves[2]; // stubs, then real images
};

std::vector<image> selected(const descriptor &original) {
  // A process has one namespace of symbols, and ids repeat between files.
  const auto scope = " of descriptor " + std::to_string(reinterpret_cast<std::uintptr_t>(&original));
  std::vector<image> images;
  std::map<std::string, pair> pairs;
  for (image one : range<image>{original.images, original.images + original.count}) {
    auto key_of = [&](const property &id) { return "add-on " + (id.name + (" for " + (one.target + scope))); };
    std::vector<std::string> keys;
    for (auto &called : properties(one, callers_set))
      pairs[keys.emplace_back(key_of(called))].conditions.push_back(words_of(called));
    add_symbols(one, imports_set, keys);
    const auto role = properties(one, role_set);
    if (role.first == role.last) images.push_back(one);
    else pairs[key_of(*role.first)].halves[role.first->size != 0].push_back(one);
  }
  const auto devices = pairs.empty() ? std::vector<device_facts>{} : present_devices();
  for (auto &[key, found] : pairs) {
    // With no row, a caller fails on the import, which names the pair.
    if (found.halves[0].size() != 1 || found.halves[1].size() != 1) continue;
    word_list needs;
    for (auto &need : properties(found.halves[1][0], requirements_set))
      if (!std::strcmp(need.name, "aspects")) needs = words_of(need);
    for (auto &choice : rows_for(devices, found.conditions, needs)) {
      image half = found.halves[choice.real][0];
      replace_set(half, requirements_set, {array_of("aspects", choice.aspects)});
      add_symbols(half, exports_set, {key});
      half.entries = keep(std::vector<entry>{{nullptr, keep(key), 0, 0, 0}});
      // The runtime's message for a missing import quotes its name.
      if (!choice.error.empty())
        add_symbols(half, imports_set, {"(offbin: " + key.substr(0, key.find(" for ")) + ": " + choice.error + ")"});
      images.push_back(half);
    }
  }
  return images;
}

auto &replacements() {
  static auto &by_original = *new std::map<descriptor *, std::vector<descriptor>>;
  return by_original;
}
} // namespace

extern "C" {
void __real___sycl_register_lib(descriptor *);
void __real___sycl_unregister_lib(descriptor *);

[[gnu::visibility("hidden")]] void __wrap___sycl_register_lib(descriptor *original) {
  const auto images = keep(selected(*original));
  auto &parts = replacements()[original];
  for (auto *next = images.first; next != images.last; next += parts.back().count) {
    const auto count = std::min<std::ptrdiff_t>(images.last - next, UINT16_MAX);
    parts.push_back({original->version, static_cast<std::uint16_t>(count), next, {}});
  }
  for (auto &part : parts) __real___sycl_register_lib(&part);
}

[[gnu::visibility("hidden")]] void __wrap___sycl_unregister_lib(descriptor *original) {
  for (auto &part : replacements()[original]) __real___sycl_unregister_lib(&part);
}
}
