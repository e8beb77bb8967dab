"""The SYCL fixtures with their expected answers, and small inputs made on the spot."""

import dataclasses
import hashlib
import json
import struct
import zipfile

import offbin
from offbin.bundler.containers.loose.fields import describe

from . import FIXTURES

SYCL = FIXTURES / "sycl"
POSTLINK = SYCL / "postlink"
EXPECTED = json.loads((SYCL / "expected.json").read_text())
WRAPPABLE = [name for name in EXPECTED if not name.endswith((".syclbin", ".newdriver.o"))]
WITH_DESCRIPTORS = [
    name for name in WRAPPABLE if name.endswith("wrapper.o") or not name.endswith((".o", ".a"))
]

REQUIREMENTS = "SYCL/device requirements"
ADD_ON_IMAGE = "SYCL/add on image"
ADD_ON_IMAGES = "SYCL/add on images"
IMPORTS = "SYCL/imported symbols"
EXPORTS = "SYCL/exported symbols"
SPECIAL_CONSTANTS = "SYCL/special specialization constants"


def words(*numbers):
    """32-bit words, signed or not."""
    return struct.pack(f"<{len(numbers)}I", *(number & 0xFFFFFFFF for number in numbers))


def digests(images):
    return [hashlib.sha256(one.payload.read()).hexdigest() for one in images]


def contents(fat):
    """All that a file says about its images, apart from where they lie."""
    return [
        [
            (
                one.payload.read(),
                one.payload.compression,
                one.target,
                one.compile_options,
                one.link_options,
                one.sycl_abi,
                list(one.entries),
                [(name, list(values.items())) for name, values in one.properties.items()],
            )
            for one in container.images
        ]
        for container in fat.containers
    ]


def image(*kernels, code=b"code", target="spir64", sets=None, abi=8, fields=None, **more):
    properties = offbin.PropertySets(sets or {}, abi)
    made = offbin.Image(offbin.Payload(code), target, kernels, properties, **more)
    return with_fields(made, fields) if fields else made


def with_fields(given, fields):
    """The image as a file table with these fields would give it."""
    description = describe(given.payload, fields, fields.get("before_link", False))
    return dataclasses.replace(given, payload=description.payload, description=description)


def wrapped(folder, inputs, **options):
    """`inputs` written to a new object in `folder`, and read back."""
    path = folder / f"wrapped{len(list(folder.glob('wrapped*.o')))}.o"
    offbin.wrap(inputs, path, **options)
    return offbin.open(path)


def main_image(add_ons, **fields):
    """The kernel `k`, which calls the pairs in `add_ons`, a condition by id."""
    return image("k", sets={ADD_ON_IMAGES: add_ons}, **fields)


def pair(pair_id, real_sets=None, **fields):
    """The real and the stub image of an add-on."""
    return [
        image(sets={ADD_ON_IMAGE: {pair_id: 1}, **(real_sets or {})}, **fields),
        image(sets={ADD_ON_IMAGE: {pair_id: 0}}, **fields),
    ]


def archive(members):
    """An `ar` archive, without an index, of contents by name."""
    return b"!<arch>\n" + b"".join(
        f"{name:48}{len(data):<10}`\n".encode() + data + b"\n" * (len(data) % 2)
        for name, data in members.items()
    )


def native_image(target, *kernels, code=None, group=None):
    """CUDA or HIP code. `compute_80` stands for PTX."""
    is_cuda, is_ptx = target.startswith(("sm_", "compute_")), target.startswith("compute_")
    stated = "ptx" if is_ptx else "cubin"
    return offbin.Image(
        offbin.Payload(code or target.encode(), stated_code=stated if is_cuda else None),
        target.replace("compute_", "sm_"),
        kernels,
        kind="cuda" if is_cuda else "hip",
        group=group,
        triple="nvptx64-nvidia-cuda" if is_cuda else "amdgcn-amd-amdhsa",
    )


def wheel(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, data in members.items():
            packed.writestr(name, data)
    return path
