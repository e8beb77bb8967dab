"""A wheel under another local version label: its file name, its folders and its METADATA.

The rules are the Python packaging specifications "Binary distribution format" and "Version
specifiers".
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from ...formats.base.errors import FormatError, UsageError
from ...formats.base.region import decode_name, encode_name

_OWN_FOLDER = re.compile(r"([^/]+?)-([0-9vV][^/-]*)(\.(?:dist-info|data)/.*)", re.DOTALL)
_END_OF_FIELDS = re.compile(r"(?<=\n)\r?\n|\Z")  # the description follows an empty line
_FIELD = r"(?im)^({}:[ \t]*)([^\r\n]*(?:\r?\n[ \t][^\r\n]*)*)"  # a value may be folded


class Release(NamedTuple):
    """A project, by its normalized name, in one version."""

    project: str
    version: Version

    @staticmethod
    def of_wheel(file_name: str) -> "Release":
        """Return the release that a wheel's file name states."""
        try:
            return Release(*parse_wheel_filename(file_name)[:2])
        except (InvalidWheelFilename, InvalidVersion):
            raise UsageError(
                "cannot take a label, as it is not named NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
            ) from None

    def is_named(self, project: str, version: str) -> bool:
        """Return whether these are spellings of its name and its version."""
        try:
            return self == (canonicalize_name(project), Version(version))
        except InvalidVersion:
            return False

    def labelled(self, label: str) -> str:
        """Return the version with a label added, as `1.0+sm90` or `1.0+cu130.sm90`."""
        return f"{self.version}{'.' if self.version.local else '+'}{label}"


class Relabelling(NamedTuple):
    """The change of one wheel's version."""

    release: Release
    label: str
    siblings: tuple[Release, ...] = ()  # the other releases that get this label

    @property
    def version(self) -> str:
        """The new version."""
        return self.release.labelled(self.label)

    def file_name(self, old: str) -> str:
        """Return the wheel's new file name. Its build tag and its other tags stay."""
        project, _, tags = old.split("-", 2)
        return f"{project}-{self.version}-{tags}"

    def member_name(self, old: str) -> str:
        """Return a member's new name, which differs in the `.dist-info` and `.data` folders."""
        found = _OWN_FOLDER.fullmatch(old)
        if found and self.release.is_named(found[1], found[2]):
            return f"{found[1]}-{self.version}{found[3]}"
        return old

    def metadata_name(self, names: Iterable[str]) -> str:
        """Return which of the members is METADATA."""
        found = [name for name in names if re.fullmatch(r"[^/]+\.dist-info/METADATA", name)]
        if len(found) != 1:
            raise FormatError(f"has {len(found)} .dist-info folders with METADATA, not one")
        if self.member_name(found[0]) == found[0]:
            raise FormatError(f"its file name and {found[0]} name different releases")
        return found[0]

    def metadata(self, old: bytes, notes: list[str]) -> bytes:
        """Return METADATA with the new version, and its pins of siblings on their new versions.

        All other bytes stay. `notes` gains what an installer will do otherwise than before.
        """
        text = decode_name(old)
        end = next(_END_OF_FIELDS.finditer(text)).start()
        fields = text[:end]
        stated = [version.strip() for _, version in re.findall(_FIELD.format("Version"), fields)]
        if len(stated) != 1 or not self.release.is_named(self.release.project, stated[0]):
            raise FormatError(
                f"its file name has the version {self.release.version}, "
                f"but METADATA has {' and '.join(stated) or 'none'}"
            )
        fields = re.sub(_FIELD.format("Version"), lambda found: found[1] + self.version, fields)
        fields = re.sub(
            _FIELD.format("Requires-Dist"),
            lambda found: found[1] + self._requirement(found[2], notes),
            fields,
        )
        if self.release.version.local:
            pin = f"{self.release.project}=={self.release.version}"
            notes.append(
                f"the pin {pin}, in a package that is not labelled with it, no longer matches; "
                f"=={self.release.version.public} does"
            )
        return encode_name(fields + text[end:])

    def _requirement(self, text: str, notes: list[str]) -> str:
        """Return a requirement with an exact pin of a sibling moved to that one's new version.

        `==1.0+cu130` would match none of the new wheels, and `==1.0` those of all devices.
        """
        try:
            wanted = Requirement(" ".join(text.split()))
        except InvalidRequirement:
            return text
        project = canonicalize_name(wanted.name)
        matching = {
            one
            for one in (self.release, *self.siblings)
            if one.project == project and wanted.specifier.contains(one.version, prereleases=True)
        }
        if wanted.url or not matching:
            return text
        is_exact = any(_is_exact(one.operator, one.version) for one in wanted.specifier)
        if is_exact and len(matching) == 1:
            extras = f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else ""
            marker = "".join(text.partition(";")[1:])
            return f"{wanted.name}{extras}=={matching.pop().labelled(self.label)}{marker}"
        if project != self.release.project:
            notes.append(
                f"it takes {project} of any device, as it pins no single build; "
                "name both labels when installing"
            )
        return text


def _is_exact(operator: str, version: str) -> bool:
    return operator in ("==", "===") and not version.endswith("*")
