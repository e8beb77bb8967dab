"""Small wheels with all that an installer asks for."""

import csv
import io
import zipfile
from base64 import urlsafe_b64encode
from hashlib import sha256

from .samples import wheel


def true_rows(members, record_name):
    """The RECORD for these members."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for name, data in members.items():
        digest = urlsafe_b64encode(sha256(data).digest()).decode().rstrip("=")
        writer.writerow([name, f"sha256={digest}", len(data)])
    writer.writerow([record_name, "", ""])
    return text.getvalue().encode()


def release(folder, name, version, files, requires=(), tags="py3-none-any"):
    info = f"{name}-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Dist: {one}" for one in requires]
    members = dict(files)
    members.setdefault(f"{info}/METADATA", "\n".join([*fields, "", "Version: in prose\n"]).encode())
    members[f"{info}/WHEEL"] = b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    members[f"{info}/RECORD"] = true_rows(members, f"{info}/RECORD")
    return wheel(folder / f"{name}-{version}-{tags}.whl", members)


def members_of(path):
    with zipfile.ZipFile(path) as file:
        return {name: file.read(name) for name in file.namelist()}
