"""Reading the parts that `split` makes, with llvmlite alone."""

import llvmlite.binding as llvm

from . import FIXTURES

IR = FIXTURES / "ir"
CONDITIONAL = FIXTURES / "conditional"


def new_context():
    """Never freed: in a reference cycle, the collector may free a context before its modules."""
    context = llvm.create_context()
    context._dispose = lambda: None
    return context


def parse(image, context=None):
    data, context = image.payload.read(), context or new_context()
    text = image.code == "ir"
    module = (
        llvm.parse_assembly(data.decode(), context) if text else llvm.parse_bitcode(data, context)
    )
    module.verify()
    return module


def defined(values):
    return sorted(value.name for value in values if not value.is_declaration)


def linked(images):
    """Two definitions of one function fail here."""
    context = new_context()
    first, *others = (parse(image, context) for image in images)
    for other in others:
        first.link_in(other)
    first.verify()
    return first


def module_text(body, triple="spir64-unknown-unknown"):
    return f'target datalayout = "e-i64:64"\ntarget triple = "{triple}"\n{body}'.encode()
