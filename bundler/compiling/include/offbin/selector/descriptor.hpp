// Reading and amending the records that a file registers with the SYCL runtime.
#pragma once

#include <sycl/version.hpp>

#include <cstring>
#include <deque>
#include <set>

#include <offbin/selection.hpp>

namespace offbin::detail {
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
               imports_set = "SYCL/imported symbols", exports_set = "SYCL/exported symbols",
               virtual_set = "SYCL/virtual functions", variables_set = "SYCL/device globals";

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

// The entries also name the functions that the image exports.
std::vector<std::string> kernels_of(const image &of) {
  std::set<std::string> names;
  for (auto &listed : of.entries) names.insert(listed.name);
  for (auto &exported : properties(of, exports_set)) names.erase(exported.name);
  return {names.begin(), names.end()};
}

// A byte array starts with its length in bits, as 64 bits.
word_list words_of(const property &array) {
  word_list words(array.type == 2 && array.size > 8 ? (array.size - 8) / 4 : 0);
  if (!words.empty())
    std::memcpy(words.data(), static_cast<const char *>(array.value) + 8, words.size() * 4);
  return words;
}
std::string text_of(const property &array) {
  if (array.type != 2 || array.size <= 8) return {};
  const char *text = static_cast<const char *>(array.value) + 8;
  return {text, std::find(text, text + array.size - 8, '\0')};
}
property array_of(const char *name, word_list words) {
  words.insert(words.begin(), {static_cast<std::int32_t>(words.size() * 32), 0});
  return {name, keep(words).first, 2, words.size() * 4};
}
property text_array(const char *name, const std::string &text) {
  word_list words(text.size() / 4 + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return array_of(name, std::move(words));
}

void replace_set(image &of, const char *name, std::vector<property> values) {
  std::vector<property_set> sets{{name, keep(std::move(values))}};
  for (auto &set : of.sets)
    if (std::strcmp(set.name, name)) sets.push_back(set);
  of.sets = keep(std::move(sets));
}
void extend_set(image &of, const char *set, std::vector<property> values) {
  if (values.empty()) return;
  const auto old = properties(of, set);
  values.insert(values.begin(), old.begin(), old.end());
  replace_set(of, set, std::move(values));
}
void add_symbols(image &of, const char *set, const std::vector<std::string> &names) {
  std::vector<property> values;
  for (auto &name : names) values.push_back({keep(name), nullptr, 1, 1});
  extend_set(of, set, std::move(values));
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
} // namespace
} // namespace offbin::detail
