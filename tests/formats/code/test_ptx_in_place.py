"""PTX is searched where it lies, and nothing around it counts."""

from offbin.formats.base.region import Region
from offbin.formats.code import ptx


def test_the_bytes_around_the_text_are_not_read():
    before, text, after = b".entry a /* // ", b".entry b {\n}\n.entry c", b"d {\n} */ .entry e"
    code = Region(before + text + after, len(before), len(text))
    assert ptx.kernels(code) == ["b", "c"]
    bodies = {name: body.read() for name, body in ptx.bodies(code).items()}
    assert bodies == {"b": b".entry b {", "c": b".entry c"}
