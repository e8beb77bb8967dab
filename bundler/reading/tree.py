"""The files that a package leaves once its entries are installed, one over the other."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from ...formats.base.limits import Allowance
from ...formats.hosts.stream import EntryKind

_Content = TypeVar("_Content")
_MAX_LINKS = 40  # as Linux has it
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_STEP_COST = 256  # one step along a link takes as long as unpacking so many bytes


class Step(NamedTuple, Generic[_Content]):
    """What one entry installs. A file that is of no interest has no `content`."""

    name: str
    kind: EntryKind
    link: str = ""
    content: _Content | None = None


class _File(NamedTuple, Generic[_Content]):
    order: int
    content: _Content


class _Folder(dict[str, "_Folder[_Content] | _File[_Content] | str"]):
    """The names in a folder. A string is a symbolic link."""


def installed_name(name: str) -> str:
    """Return an entry's name without `./` and needless slashes."""
    return "/".join(_parts(name))


def _parts(name: str) -> list[str]:
    return [part for part in name.split("/") if part not in ("", ".")]


class Tree(Generic[_Content]):
    """A file system in memory, which has only the links and the files of interest."""

    def __init__(self, allowance: Allowance) -> None:
        self._root = _Folder[_Content]()
        self._order = count()
        self._allowance = allowance

    def install(self, step: Step[_Content]) -> None:
        """Put an entry in the place of whatever has its name. Folders merge."""
        *parents, name = _parts(step.name) or [""]
        content = self.find(step.link) if step.kind is EntryKind.HARD_LINK else step.content
        folder = self._folder(parents)
        if step.kind is EntryKind.SYMBOLIC_LINK and name:
            folder[name] = step.link
        elif content is not None:
            folder[name] = _File(next(self._order), content)
        elif not (step.kind is EntryKind.FOLDER and isinstance(folder.get(name), _Folder)):
            folder.pop(name, None)

    def install_layer(self, steps: Iterable[Step[_Content]]) -> None:
        """Install a layer of a container image. Its whiteouts remove only what lies below it."""
        additions = []
        for step in steps:
            *parents, name = _parts(step.name) or [""]
            if name == _OPAQUE:
                self._folder(parents).clear()
            elif name.startswith(_WHITEOUT):
                self._folder(parents).pop(name.removeprefix(_WHITEOUT), None)
            else:
                additions.append(step)
                if step.kind is EntryKind.FOLDER:  # a whiteout must not follow the link it replaces
                    self.install(step)
        for step in additions:
            self.install(step)

    def find(self, name: str, follow: bool = False) -> _Content | None:
        """Return the content of a file; with `follow`, also that of a link's target."""
        for _ in range(_MAX_LINKS):
            *parents, last = _parts(name) or [""]
            node = self._folder(parents, climbs=follow).get(last)
            if not (follow and isinstance(node, str)):
                return node.content if isinstance(node, _File) else None
            name = node if node.startswith("/") else "/".join((*parents, node))
        return None

    def files(self) -> Iterator[tuple[str, _Content]]:
        """Yield the files in the order of their entries, each once.

        Of several hard links the least name stands, whichever order a package has them in.
        """
        found: dict[int, tuple[str, _File[_Content]]] = {}
        folders = [("", self._root)]
        while folders:
            prefix, folder = folders.pop()
            for name, node in folder.items():
                self._allowance.spend(len(prefix))
                if isinstance(node, _Folder):
                    folders.append((f"{prefix}{name}/", node))
                elif isinstance(node, _File):
                    known = found.get(id(node.content))
                    if known is None or prefix + name < known[0]:
                        found[id(node.content)] = prefix + name, node
        for name, node in sorted(found.values(), key=lambda pair: pair[1].order):
            yield name, node.content

    def _folder(self, parts: list[str], climbs: bool = False) -> _Folder[_Content]:
        """Return the folder that a path leads to through any links, and make it if need be.

        Unless it `climbs`, the path's own `..` is a name like any other, and hides no file.
        """
        way, links = [self._root], 0
        ahead = [(part, climbs) for part in reversed(parts)]
        while ahead:
            part, may_climb = ahead.pop()
            node = way[-1].get(part)
            if part == ".." and may_climb:
                del way[max(1, len(way) - 1) :]
            elif isinstance(node, str) and links < _MAX_LINKS:
                links += 1
                self._allowance.spend(_STEP_COST * (1 + node.count("/")))
                if node.startswith("/"):
                    del way[1:]
                ahead += [(one, True) for one in reversed(_parts(node))]
            else:
                if not isinstance(node, _Folder):
                    self._allowance.spend(_STEP_COST * 8)
                    node = way[-1][part] = _Folder()
                way.append(node)
        return way[-1]
