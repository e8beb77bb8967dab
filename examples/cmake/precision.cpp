#include "precision.hpp"

#include <offbin/if_device_has.hpp>

template <class Real> static int mantissa_bits() {
  int bits = 0;
  volatile Real sum = 2;
  for (Real step = 1; sum != 1; ++bits) sum = 1 + (step /= 2);
  return bits;
}

int precision(sycl::queue &queue) {
  int *shared = sycl::malloc_shared<int>(1, queue);
  queue.single_task([=] {
    using sycl::aspect;
    offbin::if_device_has<aspect::cpu, aspect::fp64>([&] { *shared = mantissa_bits<double>(); })
        .otherwise([&] { *shared = mantissa_bits<float>(); });
  }).wait();
  const int bits = *shared;
  sycl::free(shared, queue);
  return bits;
}
