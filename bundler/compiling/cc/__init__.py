"""Building ordinary SYCL programs with add-on images, on the stock compiler and runtime.

launcher    runs the compiler, with our headers and our stand-in for sycl-post-link
objects     what the inputs of a link show: add-ons, a selector, the headers they had
post_link   the stand-in, which passes code without conditional calls to the real tool
lowering    cuts code with conditional calls into images, and has the real tool finish each
selector    compiles and links include/offbin/selector.cpp, which chooses add-ons at start-up
"""
