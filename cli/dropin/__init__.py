"""Programs that stand in for the native tools. They only translate arguments, and skip typer.

options                LLVM's command-line syntax
bundler                clang-offload-bundler, with `bundler_verbose`
packager               llvm-offload-binary and clang-offload-packager
wrapper, tform         Intel's clang-offload-wrapper and file-table-tform
post_link              sycl-post-link, under `offbin cc` only
"""
