"""The load-time half: bind, build, launch.

bindings, constants   what a user binds late, and the values of specialization constants
link                  add-ons, imports and bindings into one module
load, arguments       cached programs, and the checks of a launch
backends              the protocol; host, opencl and cuda follow it
compile               SYCL source into images
"""
