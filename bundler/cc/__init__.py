"""Building ordinary SYCL programs with add-on images, on the stock compiler and runtime.

launcher    runs the compiler, with our headers and our stand-in for sycl-post-link
post_link   that stand-in; `lowering` has the real tool finish each image
selector    compiles and links include/offbin/selector.cpp, which chooses at start-up
"""
