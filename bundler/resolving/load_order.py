"""The order in which the loader initializes libraries, which is when they register their images.

glibc lists a program's libraries breadth first. It initializes them from the end of that list, but
each after the libraries that it needs.
"""

import os
from collections.abc import Iterator, Sequence

from ...formats.base.errors import within
from ...formats.base.graph import reached
from ...formats.elf.structs import PT_INTERP
from ..model.file import File

# How the names start of libraries that neither hold device code nor need a library that does.
SYSTEM_LIBRARIES = (
    *("libc.", "libm.", "libdl.", "libgcc", "libstdc++", "libpthread", "ld-"),
    *("libsycl", "libsvml", "libirng", "libimf", "libintlc", "libirc"),
    *("kernel32.", "msvcp", "vcruntime", "api-ms-win-", "ucrtbase", "libmmd", "svml_"),
)
_MAIN = -1
_IMAGE_FILE_DLL = 0x2000


def is_program(file: File) -> bool:
    """Return whether the file is an executable, and no library or object."""
    host = file.host
    if host and host.coff:
        flags = getattr(host.coff.header, "Characteristics", 0)  # a large object has none
        return host.is_linked and not flags & _IMAGE_FILE_DLL
    return bool(host and host.elf and any(one.p_type == PT_INTERP for one in host.elf.segments))


class Dependencies:
    """What some libraries are called and what they need, read once for all the files that use them.

    Attributes:
        places: the place in `libraries` of the library that has each name.
        needed: the names that each library asks for, by its place.
    """

    def __init__(self, libraries: Sequence[File]) -> None:
        self.places = {name: place for place, file in enumerate(libraries) for name in _names(file)}
        self.needed = dict(enumerate(map(_needed, libraries)))


class LoadOrder:
    """The order of some libraries in a process. Each is known by its place in `libraries`.

    `main` is the file that is loaded with them, or None if that is no single file. Unless it is
    linked, the libraries are taken to be in the order of its link.

    Attributes:
        ranks: for each library, a number that is higher the later it registers.
    """

    def __init__(self, main: File | None, libraries: Dependencies) -> None:
        places, everyone = libraries.places, list(libraries.needed)
        needed = libraries.needed | {_MAIN: _needed(main) if main else []}
        self._needs = {
            place: [places[name] for name in names if name in places]
            for place, names in needed.items()
        }
        is_linked = bool(main and main.is_linked)
        if not is_linked:
            self._needs[_MAIN] = everyone
        listed = reached([_MAIN], self._needs.__getitem__)
        order = self._initialized([*listed, *(place for place in everyone if place not in listed)])
        self.ranks = {place: rank for rank, place in enumerate(order)}
        # A library that we have not seen may need any other, and so bring it forward.
        names = (name for place in listed for name in needed[place])
        is_whole = all(
            name in places or name.lower().startswith(SYSTEM_LIBRARIES) for name in names
        )
        # A library's own list counts for little: the program may have named the same ones before.
        starts = not is_linked or bool(main and main.host and main.host.elf and is_program(main))
        self._settled = listed if is_whole and starts else {}

    def _initialized(self, listed: Sequence[int]) -> Iterator[int]:
        seen = {_MAIN}
        path = [(_MAIN, iter(reversed(listed)))]
        while path:
            place, waiting = path[-1]
            if (needed := next((one for one in waiting if one not in seen), None)) is None:
                path.pop()
                yield place
            else:
                seen.add(needed)
                path.append((needed, iter(self._needs[needed])))

    def is_certain(self, earlier: int, later: int) -> bool:
        """Return whether the files show that one library registers before the other."""
        if earlier == later or (earlier in self._settled and later in self._settled):
            return True
        first, second = (reached([one], self._needs.__getitem__) for one in (earlier, later))
        return earlier in second and later not in first


def _needed(file: File) -> list[str]:
    with within(file.origin):
        names = file.host.needed_libraries() if file.host else []
    return list(map(os.path.basename, names))


def _names(file: File) -> list[str]:
    """Return the names by which other files may ask for a library."""
    from ...formats.elf.dynamic import own_names

    with within(file.origin):
        stated = own_names(file.host.elf.data) if file.host and file.host.elf else []
    return [os.path.basename((file.origin.file, *file.origin.members)[-1]), *stated]
