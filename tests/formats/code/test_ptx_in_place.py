"""PTX is searched where it lies, and nothing around it counts."""

from offbin.formats.base.region import Region
from offbin.formats.code import ptx


def test_the_bytes_around_the_text_are_not_read():
    before, text, after = b".entry a /* // ", b".entry b {\n}\n.entry c", b"d {\n} */ .entry e"
    code = Region(before + text + after, len(before), len(text))
    assert ptx.kernels(code) == ["b", "c"]
    bodies = {name: body.read() for name, body in ptx.bodies(code).items()}
    assert bodies == {"b": b".entry b {", "c": b".entry c"}


def test_a_kernel_goes_on_after_the_braces_of_inline_assembly():
    first, second = b".entry a()\n{\n{\nnop;\n}\nret;", b".entry b()\n{\n{\n}\nexit;"
    code = first + b"\n}\n.func f()\n{\n}\n" + second + b"\n}\n.section .debug_str\n{\n}\n"
    bodies = {name: body.read() for name, body in ptx.bodies(Region(code)).items()}
    assert bodies == {"a": first, "b": second}
