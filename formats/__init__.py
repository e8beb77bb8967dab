"""Each format in its own words: Construct schemas, parsers and builders. No paths, no printing.

errors, region, layout, memory   what every codec stands on
elf/, archive                    host files
sycl/                            DPC++ descriptors, property sets, conditions and file tables
code, spirv, bitcode, zstd       what is inside an image
"""
