#include <iostream>

#include "precision.hpp"

int main() {
  for (auto &device : sycl::device::get_devices()) {
    sycl::queue queue(device);
    std::cout << device.get_info<sycl::info::device::name>() << ": " << precision(queue) << '\n';
  }
}
