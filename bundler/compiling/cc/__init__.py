"""Building ordinary SYCL programs with add-on images, on the stock compiler and runtime.

launcher    runs the compiler, with our headers and our stand-in for sycl-post-link
objects     what the inputs of a link show: add-ons, a selector, the headers they had
post_link   that stand-in; `lowering` has the real tool finish each image
selector    compiles and links include/offbin/selector.cpp, which chooses at start-up
"""
