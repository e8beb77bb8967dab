"""The jobs of the native tools, by those tools' own rules. `cli/dropin` has their command lines.

bundling            clang-offload-bundler: bundling, listing and unbundling a file
bundling_archives   the same for the members of an archive
bundling_targets    the targets that it accepts
packager            llvm-offload-binary
wrap_ir             Intel's clang-offload-wrapper
tform               Intel's file-table-tform
"""
