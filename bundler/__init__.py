"""Images, whatever holds them. Every job reads images, changes the list, and writes images.

Each package imports only those above it:

system         files, atomic outputs, the cache, threads, child processes and compilers
targets        devices, targets, and each vendor's rules
model          files, containers, images and payloads, and the ways to name and filter them
containers     one folder a format, and the table of formats
reading        opening a path, down to its containers
resolving      what loads for a kernel on a device
ir             splitting, binding and compiling device IR

The jobs, none of which imports another:

packaging      wrap, extract
editing        prune, compress, edit
reports        check, size, diff, verify, and the HTML page
runtime        link, load, launch
compiling      cc, compile
native_tools   the work of the drop-ins
"""
