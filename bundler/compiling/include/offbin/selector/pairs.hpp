// Turning a descriptor's add-on pairs into imports that the right half exports.
#pragma once

#include <map>

#include <offbin/selector/descriptor.hpp>
#include <offbin/selector/devices.hpp>
#include <offbin/selector/virtual_sets.hpp>

namespace offbin::detail {
namespace {
struct pair {
  pair_facts facts{{}, {}, true};
  std::vector<image> halves[2]; // stubs, then real images
  std::set<std::string> virtual_sets; // those whose images need this pair on every device
};

std::string key_of(const property &id, const image &in) {
  return std::string("add-on ") + id.name + " for " + in.target;
}

// The images of one descriptor, sorted into main images and pairs.
class family {
public:
  std::vector<image> mains;

  // A process has one namespace of symbols, and ids repeat between files; hence the scope.
  explicit family(const descriptor &original)
      : scope(" at " + std::to_string(reinterpret_cast<std::uintptr_t>(&original))) {
    for (image one : range<image>{original.images, original.images + original.count}) {
      terminate_virtual_sets(one);
      const auto role = properties(one, role_set);
      if (role.first == role.last) {
        mains.push_back(one);
        continue;
      }
      import_pairs(one);
      auto &own = pairs[key_of(*role.first, one)];
      own.halves[role.first->size != 0].push_back(one);
      if (role.first->size) own.facts.needs = aspects_of(one);
    }
    share_pairs_through_virtual_sets(mains);
    for (auto &main : mains) import_pairs(main);
  }

  bool has_pairs() const { return !pairs.empty(); }

  // The pairs whose real image `device` takes for `caller`, however deeply nested.
  std::set<std::string> taken(const image &caller, const device_facts &device) const {
    std::set<std::string> keys;
    for (std::vector<const image *> pending{&caller}; !pending.empty();) {
      const image &next = *pending.back();
      pending.pop_back();
      for (auto &called : properties(next, callers_set))
        if (choose(device, {{words_of(called)}}).real && keys.insert(key_of(called, next)).second)
          for (auto &real : pairs.at(key_of(called, next)).halves[1]) pending.push_back(&real);
    }
    return keys;
  }

  // What to register: the main images, then each pair's rows.
  std::vector<image> selected(const device_list &devices) {
    auto images = mains;
    for (auto &main : images) {
      guard(main, devices);
      if (const auto sets = virtual_sets_of(main); !sets.empty()) note_sets(main, sets, devices);
    }
    for (auto &[name, found] : pairs) {
      // With no row, a caller fails on the import, which names the pair.
      if (found.halves[0].size() != 1 || found.halves[1].size() != 1) continue;
      const auto rows = rows_for(devices, found.facts);
      for (auto &choice : rows) {
        image half = found.halves[choice.real][0];
        replace_set(half, requirements_set, {array_of("aspects", choice.aspects)});
        add_symbols(half, exports_set, {name + scope});
        half.entries = keep(std::vector<entry>{{nullptr, keep(name + scope), 0, 0, 0}});
        // The runtime's message for a missing import quotes its name.
        if (!choice.error.empty())
          add_symbols(half, imports_set, {"(offbin: " + name + ": " + choice.error + ")"});
        // Another file's kernels do not import the pair. A set reaches them, but cannot choose.
        else if (rows.size() == 1) join_virtual_sets(half, found.virtual_sets);
        images.push_back(half);
      }
    }
    return images;
  }

private:
  std::string scope;
  std::map<std::string, pair> pairs;

  void import_pairs(image &caller) {
    std::vector<std::string> keys;
    for (auto &called : properties(caller, callers_set)) {
      pairs[key_of(called, caller)].facts.conditions.push_back(words_of(called));
      keys.push_back(key_of(called, caller) + scope);
    }
    add_symbols(caller, imports_set, keys);
  }

  // Gives `sets` to the pairs that `caller` needs on all the devices.
  void note_sets(const image &caller, const std::set<std::string> &sets,
                 const device_list &devices) {
    for (auto &called : properties(caller, callers_set)) {
      auto &one = pairs.at(key_of(called, caller));
      const auto before = one.virtual_sets.size();
      one.virtual_sets.insert(sets.begin(), sets.end());
      auto takes_real = [&](auto &device) { return choose(device, one.facts).real; };
      if (one.virtual_sets.size() == before) continue;
      if (std::all_of(devices.begin(), devices.end(), takes_real))
        for (auto &real : one.halves[1]) note_sets(real, sets, devices);
    }
  }

  // Makes `main` require what its branches need, as far as one list can serve all the devices.
  void guard(image &main, const device_list &devices) {
    std::vector<std::vector<pair_facts *>> reals(devices.size());
    std::vector<word_list> needs(devices.size());
    for (std::size_t i = 0; i < devices.size(); ++i)
      for (auto &key : taken(main, devices[i])) {
        auto *real = reals[i].emplace_back(&pairs.at(key).facts);
        needs[i].insert(needs[i].end(), real->needs.begin(), real->needs.end());
      }
    const auto required = to_require(devices, needs);
    require(main, required);
    for (std::size_t i = 0; i < devices.size(); ++i)
      for (auto *real : reals[i])
        if (devices[i].has_all(required) && !devices[i].has_all(real->needs)) real->guarded = false;
  }
};
} // namespace
} // namespace offbin::detail
