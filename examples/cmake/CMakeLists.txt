# cmake -S . -B build -DCMAKE_CXX_COMPILER=icpx \
#   '-DCMAKE_CXX_COMPILER_LAUNCHER=offbin;cc' '-DCMAKE_CXX_LINKER_LAUNCHER=offbin;cc'
cmake_minimum_required(VERSION 3.21) # for the linker's launcher
project(precision CXX)

add_library(precision STATIC precision.cpp)
target_compile_options(precision PUBLIC -fsycl)
target_link_options(precision PUBLIC -fsycl)

add_executable(report report.cpp)
target_link_libraries(report PRIVATE precision)
