"""Building ordinary SYCL programs with the stock compiler: faster, and with add-on images.

launcher     tells a compile command from a link, and runs the former
headers      the options that give the compiler our headers
linking      a link: asks the driver for its plan, or leaves the work to the driver
objects      what the inputs of a link show: add-ons, a selector, the headers they had
plan         reads the commands that `-###` prints, and finds the device link among them
recorded     keeps our own options out of the command line that `-g` records
replay       runs those commands
shortcuts    those of them that only copy bytes
device_link  runs the device link, or takes it whole from the cache
link_key     the key for that
running      commands side by side, their output and their failure
foreach      the work of llvm-foreach
translation  llvm-spirv, once for images that differ only in the names of add-on functions
steps        runs one tool on many images, each through the cache
fingerprint  all that steers a tool, for the keys
tools        what each device tool reads as it runs; only those listed are cached
post_link    sycl-post-link, or `lowering` in its place; the stand-in for a driver's own run
settled      the record of the device whose branches an object's finished images take
lowering     cuts code with conditional calls into images, and has the real tool finish each
selector     compiles and links include/offbin/selector.cpp, which chooses add-ons at start-up
"""
