"""The files that `prune --remove-files` deletes from a wheel or folder, and what that saves."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from ..model.file import File, Packaging
from ..model.image import Origin
from ..model.notes import Note
from ..resolving.per_gpu import processors_in
from ..resolving.sources import Build
from ..resolving.spare_files import Spare, spare_files, with_stand_ins
from ..system.files import real_prefix
from ..targets import amd
from ..targets.device import Device
from . import companions

Sizes = dict[Origin, int]
_OPTION = "--remove-files deletes"


def of_code(root: File, devices: Sequence[Device]) -> Spare:
    """Return the files of code that none of the devices loads."""
    return spare_files(root, devices, _linked_for(root, devices))


def with_companions(root: File, devices: Sequence[Device], code: set[Origin]) -> Sizes:
    """Return the files of `code` and the data that goes with them, each with its stored size."""
    is_linked = _linked_for(root, devices)
    found: Sizes = {}
    for tree in _trees(root):
        with_code = {member.origin for member in tree.members}
        is_amd = any(image.parsed_target.family == amd.FAMILY for image in tree.images())
        if is_amd or not code.isdisjoint(with_code):
            sizes = dict(_files_of(tree))
            gone = code | companions.of_other_gpus(sizes, with_code, code, devices)
            found |= {
                one: size for one, size in sizes.items() if one in gone and not is_linked(one)
            }
    return found


def saving_note(root: File, sizes: Mapping[Origin, int]) -> Note:
    """Return the note that tells what the option would gain."""
    count, size = len(sizes), sum(sizes.values())
    files = "1 file" if count == 1 else f"{count:,} files"
    why = f"{files} of {size:,} bytes for other GPUs; {_OPTION} {'it' if count == 1 else 'them'}"
    return Note.left(why, size, f"files for other GPUs; {_OPTION} them").at(root.origin)


def witness_note(files: Sequence[File]) -> Note:
    """Return the note on the files that stay although no device loads them."""
    why = "`offbin check` needs such files of other GPUs to tell what the devices lack"
    more = f", like {len(files) - 1} more" if files[1:] else ""
    size = sum(len(file.content) for file in files)
    return Note(f"left as it is{more}: {why}", why, size, is_left=True).at(files[0].origin)


def _linked_for(root: File, devices: Sequence[Device]) -> Callable[[Origin], bool]:
    """Return a test of whether a link that is named for one of the devices leads to a file."""
    own = {Build(device.processor, False).processor for device in with_stand_ins(devices)}
    folder = root.origin.file
    targets = tuple(
        real_prefix(path)
        for path in (_paths(folder) if root.packaging is Packaging.FOLDER else ())
        if own & processors_in(path[len(folder) :]) and os.path.islink(path)
    )
    return lambda origin: bool(targets) and real_prefix(origin.file).startswith(targets)


def _paths(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in (*folders, *names))


def _trees(file: File) -> Iterator[File]:
    """Yield the folder or wheel, and the wheels in it."""
    if file.packaging in (Packaging.FOLDER, Packaging.WHEEL):
        yield file
        for member in file.members:
            yield from _trees(member)


def _files_of(tree: File) -> Iterator[tuple[Origin, int]]:
    """Yield the regular files, with or without device code. No link is followed."""
    if tree.packaging is Packaging.WHEEL:
        import zipfile

        with zipfile.ZipFile(tree.content.stream()) as wheel:
            for entry in wheel.infolist():
                yield tree.origin.inside(entry.filename), entry.compress_size
        return
    for path in _paths(tree.origin.file):
        if os.path.isfile(path) and not os.path.islink(path):
            yield Origin(path), os.path.getsize(path)
