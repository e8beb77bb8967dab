"""The parts of a file's path that change from one release or build of it to the next."""

import re

# A library's version, the hash that a wheel gives its copy, the tag of an extension module, and
# the version of a package.
_RELEASE_MARKS = re.compile(
    r"(?<=\.so)(\.\d+)+$|-[0-9a-f]{8}(?=\.so)|-[0-9a-f]{32}(?=\.dll$)|(?<=64)_\d+(?=\.dll$)"
    r"|\.((cpython-|cp)\d+[\w-]*|abi3)(?=\.(so|pyd)$)"
    r"|-\d[^-]*(-\d[^-]*)?(?=(-[^-]+){3}\.whl$)|[-_]\d.*?(?=\.(deb|rpm|conda|tar(\.\w+)?)$)"
)


def lasting_parts(file: str) -> list[str]:
    """Return the steps of a path, also into packages, without what changes with each release."""
    return [_RELEASE_MARKS.sub("", part) for part in re.split(r"[/()]+", file.rstrip(")"))]
