"""Inputs that can be made at any size, each large in one way. They show how work grows."""

import offbin

from . import FIXTURES
from .samples import (
    ADD_ON_IMAGE,
    ADD_ON_IMAGES,
    EXPORTS,
    IMPORTS,
    POSTLINK,
    REQUIREMENTS,
    archive,
    image,
    native_image,
)

_SPIRV = (POSTLINK / "f_2.spv").read_bytes()
_VIRTUAL = "SYCL/virtual functions"
_TARGETS = ("sm_70", "sm_80", "sm_90")


def kernel(number):
    return f"_ZTS8K{number:07}"


def _kernels(count):
    return map(kernel, range(count))


def _functions(count):
    return [f"f{number}" for number in range(count)]


def _code(name=""):
    """A small SPIR-V module. Its kernel and its variables are named after a `kernel`, if given."""
    if len(name) != len(kernel(0)):
        return _SPIRV
    names = {b"_ZTS8Atomic64": name, b"counter": name[5] + name[-6:], b"table": name[5] + name[-4:]}
    code = _SPIRV
    for old, new in names.items():
        code = code.replace(old, new.encode())
    return code


def sycl(*kernels, imports=(), exports=(), calls=(), sets=None, **fields):
    """A SPIR-V image. `calls` has the ids of add-on pairs."""
    ties = {
        IMPORTS: dict.fromkeys(imports, 1),
        EXPORTS: dict.fromkeys(exports, 1),
        ADD_ON_IMAGES: dict.fromkeys(calls, "fp64"),
    }
    sets = {name: values for name, values in ties.items() if values} | (sets or {})
    return image(*kernels, *exports, code=_code(*kernels[:1]), sets=sets, **fields)


def _pair(name, calls=()):
    return [
        sycl(exports=[name], calls=calls, sets={ADD_ON_IMAGE: {name: "real"}}),
        sycl(exports=[name], sets={ADD_ON_IMAGE: {name: "stub"}}),
    ]


def _pairs(count):
    return [half for name in _functions(count) for half in _pair(name)]


def _ring(count):
    """Pairs of which each calls the next, and the last the first."""
    return [half for n in range(count) for half in _pair(f"f{n}", [f"f{(n + 1) % count}"])]


def _chain(count, has_kernels=True, last_imports=()):
    return [
        sycl(
            *([kernel(n)] if has_kernels or not n else []),
            exports=[f"f{n}"],
            imports=[f"f{n + 1}"] if n + 1 < count else last_imports,
        )
        for n in range(count)
    ]


def _importers(count, **fields):
    own = [sycl(kernel(n), imports=[f"f{n}"], **fields) for n in range(count)]
    return [*own, sycl(exports=_functions(count), **fields)]


def _user(number, name):
    return sycl(kernel(number), sets={_VIRTUAL: {"uses-virtual-functions-set": name}})


def _provider(number):
    sets = {_VIRTUAL: {"virtual-functions-set": f"s{number}"}}
    return sycl(f"_ZTS8V{number:07}", sets=sets)


def _wrapped(images):
    return lambda path, count: offbin.wrap(images(count), path, sycl_abi=8)


def _libraries(images):
    """A folder with one file for each image."""

    def write(path, count):
        path.mkdir()
        for number, one in enumerate(images(count)):
            offbin.wrap([one], path / f"{_letters(number)}.o", sycl_abi=8)

    return write


def _letters(number):
    """Files whose names differ only in digits would count as builds of one library."""
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:06}")


def _copies(fixture):
    def write(path, count):
        path.mkdir()
        for number in range(count):
            (path / f"{_letters(number)}.o").write_bytes((FIXTURES / fixture).read_bytes())

    return write


def _archive(path, count):
    data = (FIXTURES / "cuda/axpy.o").read_bytes()
    path.write_bytes(archive({f"m{number}.o/": data for number in range(count)}))


def _fatbins(path, count):
    path.write_bytes((FIXTURES / "cuda/zstd.fatbin").read_bytes() * count)


def cuda_sources(sources):
    """The images of CUDA sources, each given by its kernels, for three targets."""
    return [
        native_image(target, *names, group=group)
        for group, names in enumerate(sources)
        for target in _TARGETS
    ]


# The images of one file, for a count.
IMAGES = {
    "kernels in one image": lambda n: [sycl(*_kernels(n))],
    "kernels that lack one aspect": lambda n: [
        sycl(*_kernels(n), sets={REQUIREMENTS: {"aspects": "gpu"}})
    ],
    "properties": lambda n: [sycl(kernel(0), sets={"ACME/x": dict.fromkeys(_functions(n), 1)})],
    "property sets": lambda n: [sycl(kernel(0), sets={name: {"p": 1} for name in _functions(n)})],
    "letters in a name": lambda n: [sycl(*(f"_ZTS{n + 2}{'K' * n}{i:02}" for i in range(100)))],
    "descriptors": lambda n: [sycl(kernel(i), group=i) for i in range(n)],
    "descriptors with one kernel": lambda n: [sycl(kernel(0), group=i) for i in range(n)],
    "pairs of one kernel": lambda n: [sycl(kernel(0), calls=_functions(n)), *_pairs(n)],
    "kernels that share pairs": lambda n: [sycl(*_kernels(n), calls=_functions(n)), *_pairs(n)],
    "pairs in a ring": lambda n: [sycl(kernel(0), calls=["f0"]), *_ring(n)],
    "images that share a ring": lambda n: [
        *(sycl(name, calls=["f0"]) for name in _kernels(n)),
        *_ring(n),
    ],
    "kernels that share imports": lambda n: [
        sycl(*_kernels(n), imports=_functions(n)),
        sycl(exports=_functions(n)),
    ],
    "kernels that miss imports": lambda n: [sycl(*_kernels(n), imports=_functions(n))],
    "importers of one library": _importers,
    "importers for two targets": lambda n: [*_importers(n), *_importers(n, target="spir64_gen")],
    "importers of a library's pairs": lambda n: [
        *(sycl(name, imports=["g"]) for name in _kernels(n)),
        sycl(exports=["g"], calls=_functions(n)),
        *_pairs(n),
    ],
    "exporters of one function": lambda n: [
        *(sycl(kernel(i), imports=["g"], exports=[f"f{i}"]) for i in range(n)),
        *(sycl(exports=["g"]) for _ in range(n)),
    ],
    "chain of imports": lambda n: _chain(n, has_kernels=False),
    "chain with kernels": _chain,
    "chain that misses an import": lambda n: _chain(n, last_imports=["absent"]),
    "virtual sets": lambda n: [one for i in range(n) for one in (_user(i, f"s{i}"), _provider(i))],
    "users of one virtual set": lambda n: [*(_user(i, "s0") for i in range(n)), _provider(0)],
}

# Each image's link is another, and as large as the file, so together they are its square.
SQUARE_LINKS = {
    "images that share a ring",
    "importers of a library's pairs",
    "exporters of one function",
    "chain with kernels",
    "chain that misses an import",
    "libraries in a chain",
}
# `resolve` prints for each kernel what is as large as the file.
SQUARE_ANSWERS = SQUARE_LINKS | {
    "kernels that share pairs",
    "kernels that share imports",
    "kernels that miss imports",
}

# What writes a file or folder, for a path and a count.
SYCL = {name: _wrapped(images) for name, images in IMAGES.items()} | {
    "libraries that export": _libraries(
        lambda n: [sycl(kernel(i), exports=[f"f{i}"]) for i in range(n)]
    ),
    "libraries in a chain": _libraries(_chain),
    "copies of a SYCL object": _copies("sycl/vadd.wrapper.o"),
}
CUDA = {
    "copies of a CUDA object": _copies("cuda/axpy.o"),
    "members of an archive": _archive,
    "fatbins in one file": _fatbins,
}
