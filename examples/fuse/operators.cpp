// One elementwise kernel, and the operators that a program may chain inside it.
#include <offbin/if_device_has.hpp>
#include <sycl/sycl.hpp>
namespace oneapi = sycl::ext::oneapi;

SYCL_EXTERNAL void chain(float &x);  // the placeholder, which `offbin.load` defines

extern "C" SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((oneapi::experimental::nd_range_kernel<1>))
void fused(const float *in, float *out) {
  size_t i = oneapi::this_work_item::get_nd_item<1>().get_global_id(0);
  float x = in[i];
  chain(x);
  out[i] = x;
}

SYCL_EXTERNAL void twice(float &x) { x *= 2; }
SYCL_EXTERNAL void add_one(float &x) { x += 1; }
SYCL_EXTERNAL void negate(float &x) { x = -x; }
SYCL_EXTERNAL void square(float &x) { x *= x; }
SYCL_EXTERNAL void relu(float &x) { x = x < 0 ? 0 : x; }

// Rounds once on a device that has double precision, and twice on the others.
SYCL_EXTERNAL void cube(float &x) {
  offbin::if_device_has<sycl::aspect::fp64>([&] { x = double(x) * x * x; })
      .otherwise([&] { x = x * x * x; });
}
