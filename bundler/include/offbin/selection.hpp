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

struct device_facts {
  std::string name;
  std::uint64_t architecture;
  word_list aspects;
  bool has(std::int32_t aspect) const { return std::count(aspects.begin(), aspects.end(), aspect); }
};

struct row {
  word_list aspects; // what a device must have to get this row
  bool real = false;
  std::string error; // if not empty, a kernel that needs the pair must fail with this
};

// `conditions` has one entry for each caller; `needs` is what the real image requires.
inline row choose(const device_facts &device, const std::vector<word_list> &conditions,
                  const word_list &needs) {
  row chosen;
  for (auto &words : conditions) {
    const std::int32_t *next = words.data(), *end = next + words.size();
    const bool holds = evaluate(next, end, device);
    if (!next || next != end) return {{}, false, "its condition is malformed"};
    if (&words != &conditions[0] && holds != chosen.real) return {{}, false, "its conditions disagree"};
    chosen.real = holds;
  }
  for (auto aspect : needs)
    if (chosen.real && !device.has(aspect))
      return {{}, false, "it needs aspect " + std::to_string(aspect) + ", which " + device.name + " lacks"};
  return chosen;
}

inline std::vector<row> rows_for(const std::vector<device_facts> &devices,
                                 const std::vector<word_list> &conditions, const word_list &needs) {
  std::vector<row> rows;
  for (auto &device : devices) rows.push_back(choose(device, conditions, needs));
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
} // namespace offbin::detail
