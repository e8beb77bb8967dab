// Device code that only some devices compile. Build with `offbin cc`.
//
//   offbin::if_device_has<sycl::aspect::fp64>([&] { ... })
//       .else_if_architecture_is<offbin::architecture::intel_gpu_tgllp>([&] { ... })
//       .otherwise([&] { ... });
#pragma once

#include <sycl/ext/oneapi/experimental/device_architecture.hpp>

#include <offbin/clauses.hpp>
