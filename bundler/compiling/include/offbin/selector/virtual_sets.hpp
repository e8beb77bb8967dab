// Add-ons of virtual functions, whose images the runtime finds by set and not by import.
#pragma once

#include <offbin/selector/descriptor.hpp>

namespace offbin::detail {
namespace {
// The sets of virtual functions that an image defines or calls.
std::set<std::string> virtual_sets_of(const image &of) {
  std::set<std::string> names;
  for (auto &listed : properties(of, virtual_set)) {
    const auto text = text_of(listed) + ',';
    for (std::size_t start = 0, end; start < text.size(); start = end + 1)
      names.insert(text.substr(start, (end = text.find(',', start)) - start));
  }
  return names;
}

// The compiler ends these names with no NUL, yet the runtime reads up to one. Depending on the next
// byte in the file, it would leave the virtual functions out and call through a stray pointer.
void terminate_virtual_sets(image &of) {
  std::vector<property> values;
  for (auto &listed : properties(of, virtual_set))
    values.push_back(text_array(listed.name, text_of(listed)));
  if (!values.empty()) replace_set(of, virtual_set, std::move(values));
}

// Has the runtime link `of` into every kernel that uses one of the sets, in whatever file.
void join_virtual_sets(image &of, const std::set<std::string> &sets) {
  std::string list;
  for (auto &name : sets) list += (list.empty() ? "" : ",") + name;
  if (!list.empty()) extend_set(of, virtual_set, {text_array("uses-virtual-functions-set", list)});
}

// The runtime links all the images that are connected by sets of virtual functions, but follows
// the imports of the kernel's image alone. So each of them must name the pairs of them all.
void share_pairs_through_virtual_sets(std::vector<image> &images) {
  struct cluster {
    std::set<std::string> sets;
    std::vector<image *> members;
  };
  std::vector<cluster> clusters;
  for (auto &one : images) {
    cluster own{virtual_sets_of(one), {&one}};
    if (own.sets.empty()) continue;
    for (auto other = clusters.begin(); other != clusters.end();) {
      auto shared = [&](auto &name) { return other->sets.count(name); };
      if (std::strcmp(one.target, other->members[0]->target) ||
          std::none_of(own.sets.begin(), own.sets.end(), shared)) {
        ++other;
        continue;
      }
      own.sets.merge(other->sets);
      own.members.insert(own.members.end(), other->members.begin(), other->members.end());
      other = clusters.erase(other);
    }
    clusters.push_back(std::move(own));
  }
  for (auto &[sets, members] : clusters) {
    std::vector<property> called;
    for (auto *member : members)
      for (auto &one : properties(*member, callers_set)) called.push_back(one);
    if (!called.empty())
      for (auto *member : members) replace_set(*member, callers_set, called);
  }
}
} // namespace
} // namespace offbin::detail
