// Chains of conditional calls. Include <offbin/if_device_has.hpp>, not this.
//
// Each clause becomes one call of the compiler's conditional caller, with its condition spelled
// out as integer constants in prefix order. `offbin cc` turns those calls into add-on images.
#pragma once

#include <sycl/aspects.hpp>
#include <sycl/ext/oneapi/experimental/device_architecture.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <offbin/condition.hpp>

namespace offbin {
using architecture = sycl::ext::oneapi::experimental::architecture;
using arch_category = sycl::ext::oneapi::experimental::arch_category;

namespace detail {
template <std::int32_t... Words> struct words {
  static constexpr std::int32_t data[] = {Words...};
};
template <std::int32_t... A, std::int32_t... B>
constexpr words<A..., B...> operator+(words<A...>, words<B...>) { return {}; }

template <sycl::aspect First, sycl::aspect... Rest> constexpr auto has_all() {
  constexpr words<op_aspect, static_cast<std::int32_t>(First)> first;
  if constexpr (sizeof...(Rest) == 0) return first;
  else return words<op_and>{} + first + has_all<Rest...>();
}

inline constexpr std::uint64_t architectures[] = {
#define __SYCL_ARCHITECTURE(name, value) static_cast<std::uint64_t>(architecture::name),
#define __SYCL_ARCHITECTURE_ALIAS(name, value)
#define __SYCL_ARCHITECTURE_CONDITIONAL(name, value, guard) __SYCL_ARCHITECTURE(name, value)
#include <sycl/ext/oneapi/experimental/device_architecture.def>
#undef __SYCL_ARCHITECTURE
#undef __SYCL_ARCHITECTURE_ALIAS
#undef __SYCL_ARCHITECTURE_CONDITIONAL
};

constexpr std::uint64_t value_of(architecture a) { return static_cast<std::uint64_t>(a); }
// The top byte is the category: Intel, NVIDIA or AMD GPU, or CPU.
constexpr std::uint64_t category_of(std::uint64_t value) { return value >> 56; }

// The condition "is one of the architectures that Filter accepts".
template <class Filter> struct any_architecture {
  struct table {
    std::int32_t words[4 * sizeof architectures / sizeof *architectures] = {};
    std::size_t size = 0;
  };
  static constexpr table build() {
    table t;
    std::size_t left = 0;
    for (auto value : architectures) left += Filter::accepts(value);
    for (auto value : architectures) {
      if (!Filter::accepts(value)) continue;
      if (--left) t.words[t.size++] = op_or;
      std::size_t alike = 0;
      for (auto other : architectures)
        alike += other != value && low_word(other) == low_word(value);
      t.words[t.size++] = alike ? op_wide_architecture : op_architecture;
      if (alike) t.words[t.size++] = low_word(value >> 32);
      t.words[t.size++] = low_word(value);
    }
    return t;
  }
  static constexpr table built = build();
  template <std::size_t... I> static constexpr auto spell(std::index_sequence<I...>) {
    // No device is `unknown`, so that serves as false.
    if constexpr (sizeof...(I) == 0)
      return words<op_wide_architecture, low_word(unknown >> 32), 0>{};
    else return words<built.words[I]...>{};
  }
  using type = decltype(spell(std::make_index_sequence<built.size>{}));
};

template <architecture... Listed> struct listed {
  static constexpr bool accepts(std::uint64_t v) { return ((v == value_of(Listed)) || ...); }
};
template <arch_category... Listed> struct in_category {
  static constexpr bool accepts(std::uint64_t v) {
    return ((category_of(v) == static_cast<std::uint64_t>(Listed)) || ...);
  }
};
// From Low to High, among the architectures of Like's category.
template <architecture Like, std::uint64_t Low, std::uint64_t High> struct ranged {
  static constexpr bool accepts(std::uint64_t v) {
    return category_of(v) == category_of(value_of(Like)) && Low <= v && v <= High;
  }
};

// On the host no aspect or architecture holds, so `otherwise` runs.
struct host {
  constexpr bool has(std::int32_t) const { return false; }
  std::uint64_t architecture = unknown;
};

template <class Fn> void invoke(Fn &fn) {
  if constexpr (std::is_invocable_v<Fn &>) (void)fn();
  else (void)std::move(fn)();
}

#ifdef __SYCL_DEVICE_ONLY__
namespace {
// The compiler drops an action's arguments and result, so it gets one with neither. The attribute
// has it record the aspects of all that the action calls, which inlining would otherwise lose.
template <class Fn> struct action {
  Fn &fn;
  [[__sycl_detail__::add_ir_attributes_function("sycl-module-id", "offbin")]]
  void operator()() const { detail::invoke(fn); }
};
} // namespace
#endif

// `Open` is the condition that no earlier clause was taken; it is empty before the first.
template <class Open = void> class chain {
  template <class Fn, std::int32_t... Words> static void call_if(Fn &fn, words<Words...>) {
#ifdef __SYCL_DEVICE_ONLY__
    namespace stock = sycl::ext::oneapi::experimental::detail;
    stock::call_if_on_device_conditionally(action<Fn>{fn}, Words...);
#else
    const std::int32_t *next = words<Words...>::data;
    if (evaluate(next, next + sizeof...(Words), host{})) detail::invoke(fn);
#endif
  }
  template <class Condition> static constexpr auto also(Condition condition) {
    if constexpr (std::is_void_v<Open>) return condition;
    else return words<op_and>{} + Open{} + condition;
  }
  template <class Fn, class Condition> static auto clause(Fn &fn, Condition condition) {
    call_if(fn, also(condition));
    return chain<decltype(also(words<op_not>{} + condition))>{};
  }
  template <class Filter, class Fn> static auto clause(Fn &fn) {
    return clause(fn, typename any_architecture<Filter>::type{});
  }

public:
  template <sycl::aspect... All, class Fn> auto else_if_device_has(Fn &&fn) const {
    return clause(fn, has_all<All...>());
  }
  template <architecture... Any, class Fn> auto else_if_architecture_is(Fn &&fn) const {
    return clause<listed<Any...>>(fn);
  }
  template <arch_category... Any, class Fn> auto else_if_architecture_is(Fn &&fn) const {
    return clause<in_category<Any...>>(fn);
  }
  template <architecture A, class Fn> auto else_if_architecture_is_lt(Fn &&fn) const {
    return clause<ranged<A, 0, value_of(A) - 1>>(fn);
  }
  template <architecture A, class Fn> auto else_if_architecture_is_le(Fn &&fn) const {
    return clause<ranged<A, 0, value_of(A)>>(fn);
  }
  template <architecture A, class Fn> auto else_if_architecture_is_gt(Fn &&fn) const {
    return clause<ranged<A, value_of(A) + 1, UINT64_MAX>>(fn);
  }
  template <architecture A, class Fn> auto else_if_architecture_is_ge(Fn &&fn) const {
    return clause<ranged<A, value_of(A), UINT64_MAX>>(fn);
  }
  template <architecture A, architecture B, class Fn>
  auto else_if_architecture_is_between(Fn &&fn) const {
    constexpr bool comparable = category_of(value_of(A)) == category_of(value_of(B));
    return clause<ranged<A, value_of(A), comparable ? value_of(B) : 0>>(fn);
  }
  template <class Fn> void otherwise(Fn &&fn) const { call_if(fn, Open{}); }
};
} // namespace detail

// Calls `fn` on devices that have all of the aspects.
template <sycl::aspect... All, class Fn> auto if_device_has(Fn &&fn) {
  return detail::chain<>{}.else_if_device_has<All...>(fn);
}
// Calls `fn` on devices of any of the architectures, or of any of the categories.
template <architecture... Any, class Fn> auto if_architecture_is(Fn &&fn) {
  return detail::chain<>{}.else_if_architecture_is<Any...>(fn);
}
template <arch_category... Any, class Fn> auto if_architecture_is(Fn &&fn) {
  return detail::chain<>{}.else_if_architecture_is<Any...>(fn);
}
// These compare within one category.
template <architecture A, class Fn> auto if_architecture_is_lt(Fn &&fn) {
  return detail::chain<>{}.else_if_architecture_is_lt<A>(fn);
}
template <architecture A, class Fn> auto if_architecture_is_le(Fn &&fn) {
  return detail::chain<>{}.else_if_architecture_is_le<A>(fn);
}
template <architecture A, class Fn> auto if_architecture_is_gt(Fn &&fn) {
  return detail::chain<>{}.else_if_architecture_is_gt<A>(fn);
}
template <architecture A, class Fn> auto if_architecture_is_ge(Fn &&fn) {
  return detail::chain<>{}.else_if_architecture_is_ge<A>(fn);
}
template <architecture A, architecture B, class Fn> auto if_architecture_is_between(Fn &&fn) {
  return detail::chain<>{}.else_if_architecture_is_between<A, B>(fn);
}
} // namespace offbin
