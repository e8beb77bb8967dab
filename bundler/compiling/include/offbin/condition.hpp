// Conditions as 32-bit words in prefix order, and their value on a device. Needs no SYCL.
#pragma once

#include <cstdint>

namespace offbin::detail {
inline constexpr std::int32_t op_aspect = -1, op_architecture = -2, op_not = -3, op_and = -4,
                              op_or = -5, op_wide_architecture = -6;
inline constexpr std::uint64_t unknown = std::uint64_t{0x99} << 56;

constexpr std::int32_t low_word(std::uint64_t value) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(value));
}

// Moves `next` past one condition, or sets it to null if the words are malformed.
// A Device has `has(aspect)` and `architecture`.
template <class Device>
constexpr bool evaluate(const std::int32_t *&next, const std::int32_t *end, const Device &device) {
  auto take = [&]() -> std::int32_t { return next && next != end ? *next++ : (next = nullptr, 0); };
  const bool known = device.architecture != unknown;
  switch (const std::int32_t op = take()) {
  case op_aspect:
    return device.has(take());
  case op_architecture:
    return take() == low_word(device.architecture) && known;
  case op_wide_architecture: {
    const std::int32_t high = take(), low = take();
    return high == low_word(device.architecture >> 32) && low == low_word(device.architecture) &&
           known;
  }
  case op_not:
    return !evaluate(next, end, device);
  case op_and:
  case op_or: {
    const bool left = evaluate(next, end, device), right = evaluate(next, end, device);
    return op == op_and ? left && right : left || right;
  }
  default:
    next = nullptr;
    return false;
  }
}
} // namespace offbin::detail
