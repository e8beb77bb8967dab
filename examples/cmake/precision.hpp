#pragma once

#include <sycl/sycl.hpp>

// The bits in the mantissa of the type that the queue's device computes with.
int precision(sycl::queue &queue);
