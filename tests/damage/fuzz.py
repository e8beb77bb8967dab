"""Coverage-guided fuzzing of each parser under formats/, from the fixtures alone.

    pip install -e '.[fuzz]'
    python tests/damage/fuzz.py --seconds 10 --keep faults [TARGET...]

A parser may raise OffbinError and nothing else, within 10 s and 2 GiB.
"""

import argparse
import contextlib
import importlib
import itertools
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

_SEEDS, _MAX_SIZE = 40, 40_000


def targets():
    """Return the function that reads a Region, for each target by name.

    The imports are here, so that atheris can instrument the modules.
    """
    import offbin
    from offbin.formats.base import yaml_text, zstd
    from offbin.formats.base.region import decode_name
    from offbin.formats.code import (
        cubin,
        extents,
        interface,
        kernel_code,
        kinds,
        resources,
        spirv_module,
    )
    from offbin.formats.elf import dynamic, file, memory, sections
    from offbin.formats.elf.rewrite import relocations
    from offbin.formats.hosts import (
        DEB_MAGIC,
        archive,
        archive_edit,
        coff,
        coff_memory,
        coff_sections,
        compression,
        cpio,
        deb,
        oci,
        pe_imports,
        rpm,
        tar,
        xz_blocks,
    )
    from offbin.formats.hosts import zip as zip_file
    from offbin.formats.hosts.stream import Stream
    from offbin.formats.llvm import bitcode, debug_records, definitions
    from offbin.formats.offload import (
        bundle,
        bundle_id,
        compressed,
        cuda_fatbin,
        gcc,
        hcf,
        intel_openmp,
        kpack,
        offload_binary,
        openmp,
    )
    from offbin.formats.sycl import (
        conditions,
        descriptor,
        file_table,
        properties,
        syclbin,
        symbol_list,
    )

    def device_code(kind):
        def read(data):
            names = kinds.kernel_reader(kind)(data)
            kinds.processors(kind, data), kinds.triple(kind, data)
            kernel_code.bodies(kind, data, names), interface.of_code(kind, data)
            resources.of_code(kind, data), resources.declarations(kind, data, names)

        return read

    def pointers(data):
        host = file.ElfFile(data)
        return memory.memory_of(host), memory.pointer_areas(host, ())

    def descriptors(data):
        space, areas = pointers(data)
        for image in (i for found in descriptor.find(space, areas) for i in found.images):
            for read in (descriptor.payload, descriptor.strings, descriptor.entry_names):
                read(space, image)
            descriptor.manifest(space, image)
            decoded(descriptor.property_sets(space, image).items(), lambda read: read())

    def decoded(sets, values=lambda values: values):
        raw = {name: values(one) for name, one in sets}
        for abi in (8, 9):
            typed = offbin.PropertySets(raw, abi)
            for view in ("requirements", "spec_constants", "add_ons", "add_on", "exports"):
                getattr(typed, view)
            for name, one in raw.items():
                for key, value in one.items():
                    offbin.formats.sycl.values.decode(name, key, value, abi)

    def uses(data):
        table = relocations.Relocations(file.ElfFile(data))
        for index in range(min(len(table.file.sections), 40)):
            with contextlib.suppress(offbin.UnsupportedError):
                list(table.into(index))

    def fatbins(data):
        cuda_fatbin.is_start(data), device_code(kinds.FATBIN)(data)

    def module(data):
        parsed = spirv_module.SpirvModule(data.read())
        parsed.constant_types()
        for name in kinds.kernel_reader(kinds.SPIRV)(data):
            parsed.parameters(name)

    def archives(data):
        stored = [member.data for member in archive.parse(data) if member.data]
        archive_edit.replace(data, [(member, [b"new"]) for member in stored[:1]])

    def windows(data):
        host = coff.CoffFile(data)
        pe_imports.imported_libraries(host)
        if coff_memory.has_wide_pointers(host):
            areas = [area for _, _, area in coff_memory.loaded_sections(host)]
            list(descriptor.find(coff_memory.memory_of(host), areas))

    def words(data):
        numbers = data.slice(0, len(data) // 4 * 4, "words").view().cast("i").tolist()
        str(conditions.from_words(numbers, 8))

    def everything(data):
        for image in offbin.open(data.read()).images:
            _ = image.kernels, image.properties.requirements, len(image.payload.read())

    def unzipped(data):
        return [list(zip_file.content(data, entry)) for entry in zip_file.directory(data)]

    def untarred(data):  # a sparse member can be endless
        return [next(iter(one.content), None) for one in tar.entries(Stream(data.chunks()))]

    def rpm_header(data):
        header = rpm.parse(data)
        with contextlib.suppress(offbin.OffbinError):  # only very large packages have the list
            header.files()
        return list(header.checked(header.payload.chunks()))

    def ptx_extent(data):
        lead = max(data.find(b".version"), 0)
        extents.ptx_lead(data.slice(0, lead, "lead"))
        return extents.of_ptx(data.slice(lead, len(data) - lead, "PTX")).is_code

    def text(data):
        return decode_name(data.read())

    names = ("SPIRV", "BITCODE", "IR_TEXT", "PTX", "CUBIN", "AMDGPU", "AMDGPU_ASSEMBLY")
    names += ("INTEL_GPU", "INTEL_CPU", "HOST_ELF")
    return {
        **{name.lower(): device_code(getattr(kinds, name)) for name in names},
        "archive": archives,
        "bitcode_variables": lambda d: bitcode.variables_in(d, (".",)),
        "bundle": lambda d: bundle.parse(d.slice, len(d)),
        "bundle_id": lambda d: bundle_id.serves(*[bundle_id.parse(text(d))] * 2),
        "bundle_text": lambda d: bundle.parse_text(d, bundle.comment_of(d.head(99)) or "//"),
        "bitcode_kind": lambda d: (bitcode.language(d), bitcode.is_host_code(d)),
        "coff": windows,
        "coff_sections": lambda d: coff_sections.rewrite(d, "__CLANG", []),
        "compressed": lambda d: sum(map(len, compressed.content(compressed.parse(d)))),
        "compression": lambda d: list(itertools.islice(compression.unpacked(d.chunks()), 16)),
        "condition_text": lambda d: conditions.parse_condition(text(d)),
        "condition_words": words,
        "cpio": lambda d: list(cpio.entries(Stream(d.chunks()), list)),
        "cubin_notes": lambda d: (cubin.toolkit(d), cubin.compatibility(d)),
        "deb": lambda d: d.head(len(DEB_MAGIC)) == DEB_MAGIC and deb.payload(d),
        "debug_records": lambda d: debug_records.shorten(d, bytearray(d.read()), 1),
        "definitions": lambda d: (definitions.defined(d), definitions.from_records(d)),
        "descriptor": descriptors,
        "elf_dynamic": dynamic.needed_libraries,
        "elf_relocations": uses,
        "elf_sections": lambda d: (sections.with_prefix(d, "__"), sections.rewrite(d, "__", [])),
        "extent_elf": lambda d: extents.of_elf(d).is_code,
        "extent_ptx": ptx_extent,
        "extent_spirv": lambda d: extents.of_spirv(d).is_code,
        "fatbin": fatbins,
        "file_table": lambda d: (file_table.parse(d.read()), symbol_list.parse(d.read())),
        "gcc": lambda d: list(gcc.find(*pointers(d))),
        "hcf": lambda d: (hcf.parse(d), list(hcf.find(d))),
        "intel_openmp": lambda d: intel_openmp.is_container(d) and intel_openmp.parse(d),
        "kpack": kpack.parse,
        "kpack_reference": lambda d: kpack.parse_reference(d, [0, 1]),
        "modules": lambda d: list(kinds.modules(d)),
        "oci": lambda d: any(one.layers for one in oci.images(lambda name: d)),
        "offload_binary": lambda d: list(offload_binary.parse(d)),
        "open": everything,
        "openmp": lambda d: list(openmp.find(*pointers(d))),
        "properties": lambda d: decoded(properties.parse(d.read()).items()),
        "rpm": rpm_header,
        "spirv_module": module,
        "syclbin": lambda d: list(map(syclbin.parse, offload_binary.parse(d))),
        "tar": untarred,
        "xz_blocks": lambda d: [b.unpacked() for b in xz_blocks.blocks(d) if b.size < 1 << 24],
        "yaml": lambda d: yaml_text.parse(d.read()),
        "zip": unzipped,
        "zstd": lambda d: (zstd.stream_size(d), zstd.content_size(d.head(zstd.MAX_HEADER))),
    }


def seeds(folder):
    """Return the sound files, their containers and payloads, and small inputs without a file."""
    import offbin
    from offbin.formats.base.region import Region
    from support import FIXTURES, damage
    from support.samples import words

    found = [b"fp64 and not (gpu or intel_gpu_pvc)", b"hip-amdgcn-amd-amdhsa--gfx90a:xnack+"]
    found += [words(4, 1, 6), words(1, 6), *_inner_parts()]
    found += [path.read_bytes() for path in sorted(FIXTURES.glob("ir/specconst/*.prop"))]
    for path in damage.sound_files(folder):
        found.append(path.read_bytes())
        for container in () if path.suffix in (".prop", ".sym") else offbin.open(path).containers:
            found += [container.stored.read()] if container.stored else []
            for image in container.images:
                found.append(image.payload.read())
                if image.payload.is_zstd_frame and isinstance(image.payload.stored, Region):
                    found.append(image.payload.stored.read())
                if image.properties:
                    found.append(offbin.formats.sycl.properties.build(image.properties))
    return sorted({data for data in found if len(data) <= _MAX_SIZE}, key=lambda d: (len(d), d))


def _inner_parts():
    """Yield what a parser is given that is neither a file, a container nor an image."""
    from offbin.formats.base.region import Region
    from offbin.formats.elf.file import SectionTable
    from offbin.formats.hosts import compression, rpm, tar
    from offbin.formats.hosts.stream import Stream
    from support import FIXTURES

    def fixture(name):
        return Region((FIXTURES / name).read_bytes())

    yield SectionTable(fixture("kpack/libtwo.so")).named(".rocm_kpack_ref").read()
    yield SectionTable(fixture("resources/usage.zebin")).named(".ze_info").read()
    intel = SectionTable(fixture("openmp/intel_mixed.so"))
    yield intel.named("__CLANG_OFFLOAD_BUNDLE__openmp-spirv").read()
    payload = rpm.parse(fixture("packages/demo.rpm")).payload
    files = b"".join(compression.unpacked(payload.chunks()))
    yield files[files.rindex(b"070701", 0, files.index(b"axpy_sm80.cubin")) :]  # the small one
    for name in ("packages/oci.tar", "packages/docker.tar.gz"):
        for entry in tar.entries(Stream(compression.unpacked(fixture(name).chunks()))):
            yield b"".join(entry.content)


def attempt(target, data):
    """Tell whether the parser takes the bytes."""
    from offbin.formats.base.errors import OffbinError
    from offbin.formats.base.region import Region

    try:
        target(Region(data))
    except OffbinError:
        return False
    return True


def _corpus(name, target, everything):
    """Return the seeds that the target takes. One that takes any bytes gets those of its kind."""
    from offbin.formats.base.region import Region
    from offbin.formats.code import kinds

    kind = getattr(kinds, name.upper(), None)
    start = {"bundle_text": b"\n", "bundle_id": b"hip-", "openmp": b"\x7fELF"}.get(name, b"")
    taken = [data for data in everything if data.startswith(start) and attempt(target, data)]
    if isinstance(kind, kinds.Code):
        taken = [data for data in taken if kinds.identify(data[: kinds.HEAD_SIZE]) == kind]
    # A parser that passes over foreign bytes would never get beyond its first test.
    taken = [data for data in taken if target(Region(data))] or taken
    return taken[:: len(taken) // _SEEDS + 1] or everything[:4]


def _fuzz(name, arguments):
    import atheris

    with atheris.instrument_imports(include=["offbin"], enable_loader_override=False):
        formats = importlib.import_module("offbin.formats")
        for module in pkgutil.walk_packages(formats.__path__, "offbin.formats."):
            importlib.import_module(module.name)
        target = targets()[name]
    atheris.Setup([sys.argv[0], *arguments], lambda data: attempt(target, data))
    atheris.Fuzz()


def main():
    """Fuzz each target in a process of its own, and return whether any failed."""
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--child"]:
        return _fuzz(sys.argv[2], sys.argv[3:])
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="TARGET", help="default: all")
    parser.add_argument("--seconds", type=int, default=10, help="for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", default="build/fuzz", help="the folder for inputs that fail")
    options = parser.parse_args()
    os.makedirs(options.keep, exist_ok=True)
    known, failed = targets(), False
    with tempfile.TemporaryDirectory() as folder:
        everything = seeds(Path(folder, "sound"))
        for name in options.names or known:
            corpus = Path(folder, name)
            corpus.mkdir()
            for number, data in enumerate(chosen := _corpus(name, known[name], everything)):
                (corpus / str(number)).write_bytes(data)
            flags = [f"-max_total_time={options.seconds}", f"-seed={options.seed}", "-timeout=10"]
            flags += ["-rss_limit_mb=2048", f"-artifact_prefix={options.keep}/{name}-"]
            command = [sys.executable, __file__, "--child", name, corpus, *flags]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            runs = re.findall(r"(?m)^#(\d+)\s.*?cov: (\d+)", done.stderr) or [(0, 0)]
            print(f"{name}: {len(chosen)} seeds, {runs[-1][0]} runs, {runs[-1][1]} edges")
            if done.returncode:
                failed = True
                print(done.stdout[-1500:], done.stderr[-300:], sep="\n")
            sys.stdout.flush()
    return failed


if __name__ == "__main__":
    sys.exit(main())
