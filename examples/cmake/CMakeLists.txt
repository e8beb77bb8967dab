# cmake -S . -B build -DCMAKE_CXX_COMPILER=icpx -Doffbin_DIR="$(offbin config --cmake-dir)"
cmake_minimum_required(VERSION 3.21) # for the linker's launcher
project(precision CXX)

find_package(offbin 0.2 REQUIRED)

add_library(precision STATIC precision.cpp)
target_compile_options(precision PUBLIC -fsycl)
target_link_options(precision PUBLIC -fsycl)
offbin_enable(precision)

# This links the library's device code, so it gets `offbin cc` too.
add_executable(report report.cpp)
target_link_libraries(report PRIVATE precision)
