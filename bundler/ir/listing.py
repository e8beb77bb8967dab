"""One kernel of an image of IR, with all that it needs, as text."""

from ..model.image import Image
from .graph import Graph
from .inputs import load
from .module.part import Printer


def kernel_text(image: Image, kernel: str) -> str:
    """Return a module that holds a kernel and the functions and variables that it reaches."""
    module = load(image, libraries=(), target=None).module
    roots = [entity.key for entity in module.globals.values() if entity.name == kernel]
    return Printer(module).text(Graph(module).reach(roots)) if roots else ""
