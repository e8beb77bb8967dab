// The start-up selector. Linked with --wrap, it takes the calls of __sycl_register_lib, and hands
// the runtime a descriptor in which each add-on pair is an import that the right half exports.
#include <sycl/device.hpp>
#include <sycl/version.hpp>

#include <cstring>
#include <deque>
#include <map>
#include <set>

#include <offbin/selection.hpp>

#if __LIBSYCL_MAJOR_VERSION != 8 && __LIBSYCL_MAJOR_VERSION != 9
#error "add-on images need libsycl.so.8 or .so.9: how others pick among exporters is not known"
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
constexpr std::int32_t max_aspects = 128; // neither runtime numbers one above 100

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
  if (!words.empty())
    std::memcpy(words.data(), static_cast<const char *>(array.value) + 8, words.size() * 4);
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

word_list aspects_of(const image &of) {
  for (auto &need : properties(of, requirements_set))
    if (!std::strcmp(need.name, "aspects")) return words_of(need);
  return {};
}
void require(image &of, word_list aspects) {
  if (aspects.empty()) return;
  for (auto aspect : aspects_of(of)) aspects.push_back(aspect);
  std::vector<property> values{array_of("aspects", aspects)};
  for (auto &need : properties(of, requirements_set))
    if (std::strcmp(need.name, "aspects")) values.push_back(need);
  replace_set(of, requirements_set, std::move(values));
}

std::vector<device_facts> present_devices() try {
  std::vector<device_facts> all;
  for (auto &device : sycl::device::get_devices()) {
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
    all.push_back(std::move(facts));
  }
  return all;
} catch (const sycl::exception &) { // the program gets this too, where it can catch it
  return {};
}

struct pair {
  pair_facts facts{{}, {}, true};
  std::vector<image> halves[2]; // stubs, then real images
};
using pair_map = std::map<std::string, pair>;

std::string key_of(const property &id, const image &in) {
  return std::string("add-on ") + id.name + " for " + in.target;
}

// Adds the pairs whose real image `device` takes for `caller`, however deeply nested.
void take(const image &caller, const device_facts &device, pair_map &all, std::set<pair *> &taken) {
  for (auto &called : properties(caller, callers_set)) {
    auto &one = all[key_of(called, caller)];
    if (choose(device, {{words_of(called)}}).real && taken.insert(&one).second)
      for (auto &real : one.halves[1]) take(real, device, all, taken);
  }
}

// Makes `main` require what its branches need, as far as one list can serve all the devices.
void guard(image &main, const std::vector<device_facts> &devices, pair_map &pairs) {
  std::vector<std::set<pair *>> taken(devices.size());
  std::vector<word_list> needs(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    take(main, devices[i], pairs, taken[i]);
    for (auto *one : taken[i])
      needs[i].insert(needs[i].end(), one->facts.needs.begin(), one->facts.needs.end());
  }
  const auto required = to_require(devices, needs);
  require(main, required);
  for (std::size_t i = 0; i < devices.size(); ++i)
    for (auto *one : taken[i])
      if (devices[i].has_all(required) && !devices[i].has_all(one->facts.needs))
        one->facts.guarded = false;
}

std::vector<image> selected(const descriptor &original) {
  // A process has one namespace of symbols, and ids repeat between files.
  const auto scope = " at " + std::to_string(reinterpret_cast<std::uintptr_t>(&original));
  std::vector<image> images;
  pair_map pairs;
  for (image one : range<image>{original.images, original.images + original.count}) {
    std::vector<std::string> keys;
    for (auto &called : properties(one, callers_set)) {
      pairs[key_of(called, one)].facts.conditions.push_back(words_of(called));
      keys.push_back(key_of(called, one) + scope);
    }
    add_symbols(one, imports_set, keys);
    const auto role = properties(one, role_set);
    if (role.first == role.last) {
      images.push_back(one);
      continue;
    }
    auto &own = pairs[key_of(*role.first, one)];
    own.halves[role.first->size != 0].push_back(one);
    if (role.first->size) own.facts.needs = aspects_of(one);
  }
  const auto devices = pairs.empty() ? std::vector<device_facts>{} : present_devices();
  for (auto &main : images) guard(main, devices, pairs);
  for (auto &[name, found] : pairs) {
    // With no row, a caller fails on the import, which names the pair.
    if (found.halves[0].size() != 1 || found.halves[1].size() != 1) continue;
    for (auto &choice : rows_for(devices, found.facts)) {
      image half = found.halves[choice.real][0];
      replace_set(half, requirements_set, {array_of("aspects", choice.aspects)});
      add_symbols(half, exports_set, {name + scope});
      half.entries = keep(std::vector<entry>{{nullptr, keep(name + scope), 0, 0, 0}});
      // The runtime's message for a missing import quotes its name.
      if (!choice.error.empty())
        add_symbols(half, imports_set, {"(offbin: " + name + ": " + choice.error + ")"});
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

// Protected, so that each file keeps its own. They cannot be hidden: GNU ld applies --wrap to the
// shared libraries in a link too, and refuses a hidden symbol that one of them refers to.
extern "C" {
void __real___sycl_register_lib(descriptor *);
void __real___sycl_unregister_lib(descriptor *);

[[gnu::visibility("protected")]] void __wrap___sycl_register_lib(descriptor *original) {
  const auto images = keep(selected(*original));
  auto &parts = replacements()[original];
  for (auto *next = images.first; next != images.last; next += parts.back().count) {
    const auto count = std::min<std::ptrdiff_t>(images.last - next, UINT16_MAX);
    parts.push_back({original->version, static_cast<std::uint16_t>(count), next, {}});
  }
  for (auto &part : parts) __real___sycl_register_lib(&part);
}

[[gnu::visibility("protected")]] void __wrap___sycl_unregister_lib(descriptor *original) {
  for (auto &part : replacements()[original]) __real___sycl_unregister_lib(&part);
}
}
