// `offbin cc` puts this in front of DPC++'s header of the same name.
//
// DPC++'s conditional form of if_architecture_is cuts architectures to 32 bits, and its other forms
// take `otherwise` on every device unless compiled ahead of time. So they are moved aside, and the
// same names make conditional calls that keep all 64 bits.
#ifndef OFFBIN_STOCK_DEVICE_ARCHITECTURE
#define OFFBIN_STOCK_DEVICE_ARCHITECTURE

#define if_architecture_is stock_if_architecture_is
#define if_architecture_is_lt stock_if_architecture_is_lt
#define if_architecture_is_le stock_if_architecture_is_le
#define if_architecture_is_gt stock_if_architecture_is_gt
#define if_architecture_is_ge stock_if_architecture_is_ge
#define if_architecture_is_between stock_if_architecture_is_between
#include_next <sycl/ext/oneapi/experimental/device_architecture.hpp>
#undef if_architecture_is
#undef if_architecture_is_lt
#undef if_architecture_is_le
#undef if_architecture_is_gt
#undef if_architecture_is_ge
#undef if_architecture_is_between

#include <offbin/clauses.hpp>

namespace sycl {
inline namespace _V1 {
namespace ext::oneapi::experimental {
using ::offbin::if_architecture_is;
using ::offbin::if_architecture_is_between;
using ::offbin::if_architecture_is_ge;
using ::offbin::if_architecture_is_gt;
using ::offbin::if_architecture_is_le;
using ::offbin::if_architecture_is_lt;
} // namespace ext::oneapi::experimental
} // namespace _V1
} // namespace sycl

#endif
