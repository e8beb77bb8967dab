"""Verdicts on many images, without walking the whole link of each.

In a chain of imports each image's link holds all the later ones, so the links together are as large
as the square of the file. `check` needs only their verdicts, and most images cannot change one.
Such an image is *passive*: nothing is wrong with it, each import has one exporter, no other image
has its exports, and it has nothing to do with add-ons or virtual functions. Any other is *active*.
"""

from collections.abc import Hashable, Iterable
from functools import partial

from ...formats.base.graph import reached
from ...formats.sycl.set_names import VIRTUAL_FUNCTIONS
from ..model.image import Image
from ..targets.device import Device
from . import symbols
from .clashes import Process
from .index import SearchPath
from .linked import Link, link_of, of_image
from .linking import Walk, supply

_SEVERAL = 2  # more active images than this need not be told apart


class Shortcuts:
    """Finds links that have the same problems and doubts as an image's own, but are shorter.

    One serves all the files that are judged together for a device. Their search paths must hold
    the same exporters.
    """

    def __init__(self, device: Device, process: Process) -> None:
        self._device, self._process = device, process
        # The active images that each image leads to through passive ones; itself, if it is active.
        self._ahead: dict[Image, tuple[Image, ...]] = {}

    def link(self, files: SearchPath, main: Image) -> Link:
        """Return a link with the verdict of `main`'s. Its images are of no further use."""
        if not (main.properties.imports or main.properties.add_ons):
            return link_of(files, main, self._device, self._process)
        ahead = self._active_ahead(files, main)
        if len(ahead) == 1 and main not in ahead:
            link = files.once(self._short_link, *ahead)
        elif ties := self._ties(files, main):
            first = files.once(_first_with_ties).setdefault(ties, main)
            model = None if first is main else files.once(self._model, first)
            link = model or self._short_link(files, main)
        else:
            link = self._short_link(files, main)
        return link or link_of(files, main, self._device, self._process)

    def _short_link(self, files: SearchPath, main: Image) -> Link | None:
        """Return the link without its idle images; None if those may define a symbol for it."""
        walk = Walk(files, self._device, main, is_idle=partial(self._is_idle, files))
        if any(_needs_all_symbols(files, image) for image in walk.images):
            return None
        return Link(files, self._device, walk, self._process)

    def _model(self, files: SearchPath, main: Image) -> Link | None:
        """Return the image's link, if that holds for other images with the same ties."""
        link = self._short_link(files, main)
        return None if link is None or link.names(main) else link

    def _ties(self, files: SearchPath, main: Image) -> Hashable:
        """Return all that a sound caller of add-ons brings to its link; None for other images."""
        sets = main.properties
        if sets.exports or not (sets.add_ons and self._is_sound(files, main)):
            return None
        pairs = [(*files.pair(main, id_).values(), when) for id_, when in sets.add_ons.items()]
        return main.target, main.group, main.has_selector, sets.imports, *pairs

    def _is_sound(self, files: SearchPath, image: Image) -> bool:
        return not (
            of_image(files, self._device, image)
            or _needs_all_symbols(files, image)
            or any(self._process.of_variables(image))
        )

    def _is_idle(self, files: SearchPath, image: Image) -> bool:
        """Return whether the image and all that it imports from are passive."""
        return not self._active_ahead(files, image)

    def _providers(self, files: SearchPath, image: Image) -> list[Image] | None:
        """Return what a passive image imports from; None for an active one."""
        sets, family = image.properties, image.parsed_target.family
        if sets.add_on or sets.add_ons or symbols.contested(files, image):
            return None
        providers = []
        for symbol in sets.imports:
            chosen = files.once(supply, self._device, symbol, image.target, family, True).chosen
            if chosen is None or symbols.is_contested(files, symbol, family):
                return None
            providers.append(chosen)
        return providers if self._is_sound(files, image) else None

    def _active_ahead(self, files: SearchPath, start: Image) -> tuple[Image, ...]:
        if start not in self._ahead:
            self._explore(files, start)
        return self._ahead[start]

    def _explore(self, files: SearchPath, start: Image) -> None:
        """Visit the new images that `start` leads to, and pass the active ones back along them."""
        importers: dict[Image, list[Image]] = {}

        def following(image: Image) -> Iterable[Image]:
            if image in self._ahead:
                return ()
            providers = self._providers(files, image)
            self._ahead[image] = (image,) if providers is None else ()
            for provider in providers or ():
                importers.setdefault(provider, []).append(image)
            return providers or ()

        changed = [image for image in reached([start], following) if self._ahead[image]]
        for image in changed:
            for importer in importers.get(image, ()):
                known = self._ahead[importer]
                now = tuple(dict.fromkeys(known + self._ahead[image]))[:_SEVERAL]
                if now != known:
                    self._ahead[importer] = now
                    changed.append(importer)


def _first_with_ties(_: SearchPath) -> dict[Hashable, Image]:
    return {}


def _needs_all_symbols(files: SearchPath, image: Image) -> bool:
    """Return whether the verdict on an image hangs on what any other of its link defines."""
    return VIRTUAL_FUNCTIONS in image.properties or bool(symbols.undefined(files, image))
