"""Packages of a folder's files, made by the real tools. Each function returns the package."""

import json
import os
import shutil
import subprocess

from .toolchains import find

CONTROL = "Package: demo\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: demo\n"
SPEC = """Name: demo
Version: 1
Release: 1
Summary: demo
License: none
AutoReqProv: no
%description
%install
cp -a {tree}/. %{{buildroot}}
%files
/usr
"""


def tool(name, *arguments, cwd=None):
    done = subprocess.run([find(name), *map(str, arguments)], cwd=cwd, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def _copy(tree, output):
    staged = output.with_name(f"{output.name}.files")
    tool("cp", "-a", tree, staged)
    return staged


def tar(tree, output, *options):
    """The suffix of `output` chooses the compression."""
    owner = ["--owner=0", "--group=0", "--numeric-owner", "--sort=name"]
    tool("tar", *owner, *options, "-C", tree, "-caf", output, ".")
    return output


def deb(tree, output, compression="xz", *options):
    staged = _copy(tree, output)
    (staged / "DEBIAN").mkdir()
    (staged / "DEBIAN").chmod(0o755)
    (staged / "DEBIAN/control").write_text(CONTROL)
    tool("dpkg-deb", "--root-owner-group", f"-Z{compression}", *options, "--build", staged, output)
    shutil.rmtree(staged)
    return output


def rpm(tree, output, payload="w3.zstdio"):
    top = output.with_name(f"{output.name}.files")
    top.mkdir()
    (top / "demo.spec").write_text(SPEC.format(tree=tree))
    settings = {
        "_topdir": top,
        "_dbpath": top,
        "_buildhost": "localhost",
        "_binary_payload": payload,
        "_build_id_links": "none",
        "__os_install_post": "%{nil}",  # which would strip the libraries
    }
    tool("rpmbuild", *(f"--define={k} {v}" for k, v in settings.items()), "-bb", top / "demo.spec")
    next(top.glob("RPMS/*/*.rpm")).rename(output)
    shutil.rmtree(top)
    return output


def conda(tree, output):
    """A .conda, or a .tar.bz2."""
    staged = _copy(tree, output)
    (staged / "info").mkdir()
    (staged / "info/index.json").write_text(json.dumps({"name": "demo", "version": "1"}))
    tool("cph", "create", staged, output.name, "--out-folder", output.parent)
    shutil.rmtree(staged)
    return output


def new_image(layout, tag):
    if not layout.exists():
        tool("umoci", "init", "--layout", layout)
    tool("umoci", "new", "--image", f"{layout}:{tag}")
    return layout


def add_layer(layout, tag, change, new_tag=None):
    """Unpack an image, let `change` work on its root folder, and add what differs as a layer."""
    root = unpack(layout, tag)
    change(root)
    tool("umoci", "repack", "--image", f"{layout}:{new_tag or tag}", root.parent)
    return layout


def unpack(layout, tag):
    """Return the image's root folder, as umoci makes it."""
    bundle = layout.with_name(f"{layout.name}.bundle")
    shutil.rmtree(bundle, ignore_errors=True)
    rootless = ["--rootless"] * (os.getuid() != 0)
    tool("umoci", "unpack", *rootless, "--image", f"{layout}:{tag}", bundle)
    return bundle / "rootfs"


def saved(layout, tag, output, transport, *options):
    """`transport` is `docker-archive`, for what `docker save` writes, or `oci-archive`."""
    source, target = f"oci:{layout}:{tag}", f"{transport}:{output}:demo:{tag}"
    tool("skopeo", "--insecure-policy", "copy", "--quiet", *options, source, target)
    return output
