// Which half of one add-on pair each device gets, as rows for the stock runtime. Needs no SYCL.
//
// The runtime satisfies an import from the last registered exporter whose aspects the device has.
// A row therefore requires the aspects that set its device apart from the others present, and rows
// are registered shortest first: the last that a device fits is its own.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <offbin/condition.hpp>

namespace offbin::detail {
using word_list = std::vector<std::int32_t>;

inline bool contains(const word_list &words, std::int32_t word) {
  return std::count(words.begin(), words.end(), word);
}

struct device_facts {
  std::string name;
  std::uint64_t architecture;
  word_list aspects;
  bool has(std::int32_t aspect) const { return contains(aspects, aspect); }
  bool has_all(const word_list &all) const {
    return std::all_of(all.begin(), all.end(), [&](auto aspect) { return has(aspect); });
  }
};

struct row {
  word_list aspects; // what a device must have to get this row
  bool real = false;
  std::string error; // if not empty, a kernel that needs the pair must fail with this
};

struct pair_facts {
  std::vector<word_list> conditions; // one for each caller
  word_list needs = {};              // what the real image requires
  // Whether the kernels' own requirements keep them from each device that lacks those. Such a
  // device then gets the stub, since an error would fail a bundle of all the other kernels too.
  bool guarded = false;
};

inline row choose(const device_facts &device, const pair_facts &pair) {
  row chosen;
  for (auto &words : pair.conditions) {
    const std::int32_t *next = words.data(), *end = next + words.size();
    const bool holds = evaluate(next, end, device);
    if (!next || next != end) return {{}, false, "its condition is malformed"};
    if (&words != &pair.conditions[0] && holds != chosen.real)
      return {{}, false, "its conditions disagree"};
    chosen.real = holds;
  }
  for (auto aspect : pair.needs) {
    if (!chosen.real || device.has(aspect)) continue;
    const auto need = "it needs aspect " + std::to_string(aspect);
    return {{}, false, pair.guarded ? "" : need + ", which " + device.name + " lacks"};
  }
  return chosen;
}

inline std::vector<row> rows_for(const std::vector<device_facts> &devices, const pair_facts &pair) {
  std::vector<row> rows;
  for (auto &device : devices) rows.push_back(choose(device, pair));
  auto alike = [](const row &a, const row &b) { return a.real == b.real && a.error == b.error; };
  if (std::equal(rows.begin() + !rows.empty(), rows.end(), rows.begin(), alike)) {
    rows.resize(!rows.empty());
    return rows;
  }
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (auto aspect : devices[i].aspects)
      if (!std::all_of(devices.begin(), devices.end(), [&](auto &d) { return d.has(aspect); }))
        rows[i].aspects.push_back(aspect);
    std::sort(rows[i].aspects.begin(), rows[i].aspects.end());
  }
  std::vector<row> distinct;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    auto twin = std::find_if(distinct.begin(), distinct.end(),
                             [&](auto &other) { return other.aspects == rows[i].aspects; });
    if (twin == distinct.end()) distinct.push_back(rows[i]);
    else if (twin->real != rows[i].real || twin->error.empty() != rows[i].error.empty())
      *twin = {twin->aspects, false,
               devices[i].name + " and another device have the same aspects but need different "
                                 "branches; leave one out with ONEAPI_DEVICE_SELECTOR"};
  }
  std::stable_sort(distinct.begin(), distinct.end(),
                   [](auto &a, auto &b) { return a.aspects.size() < b.aspects.size(); });
  return distinct;
}

// `needs[i]` is what the branches that `devices[i]` takes in one kernel's image require. Gives the
// aspects that the image itself can require, so that the runtime knows where it cannot run. Not
// among them is one that some device both lacks and does without.
inline word_list to_require(const std::vector<device_facts> &devices,
                            const std::vector<word_list> &needs) {
  word_list required;
  for (std::size_t i = 0; i < devices.size(); ++i)
    for (auto aspect : needs[i]) {
      bool wanted = !devices[i].has(aspect) && !contains(required, aspect);
      for (std::size_t other = 0; other < devices.size(); ++other)
        wanted = wanted && (devices[other].has(aspect) || contains(needs[other], aspect));
      if (wanted) required.push_back(aspect);
    }
  return required;
}
} // namespace offbin::detail
