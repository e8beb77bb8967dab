"""Container images: their layers, whiteouts and manifests."""

import gzip
import hashlib
import json

import pytest

import offbin
from support.samples import wheel
from support.tars import CUBIN, LIBRARY, Hard, Soft, marks, names, tar

LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
TAG = "org.opencontainers.image.ref.name"


class Layout(dict):
    """The files of an OCI layout."""

    def blob(self, content, **fields):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self[f"blobs/sha256/{hashlib.sha256(data).hexdigest()}"] = data
        return {"digest": f"sha256:{hashlib.sha256(data).hexdigest()}", **fields}

    def image(self, *layers, **fields):
        blobs = [self.blob(gzip.compress(tar(one), mtime=0), mediaType=LAYER) for one in layers]
        return self.blob({"layers": blobs}, **fields)

    def index(self, *manifests):
        self["index.json"] = json.dumps({"manifests": manifests}).encode()
        self["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
        return self


def one_image(*layers):
    layout = Layout()
    return layout.index(layout.image(*layers))


@pytest.mark.parametrize(
    ("lower", "upper", "expected"),
    [
        ({"a": LIBRARY, "b": LIBRARY}, {"a": CUBIN}, {"b": 5, "a": 1}),
        ({"d/a": LIBRARY, "d/b": CUBIN}, {"d/.wh.a": b""}, {"d/b": 1}),
        ({"d/e/a": LIBRARY, "de": CUBIN}, {".wh.d": b""}, {"de": 1}),
        (
            {"d/a": LIBRARY, "e/a": CUBIN},
            {"d/!": CUBIN, "d/.wh..wh..opq": b""},
            {"e/a": 1, "d/!": 1},
        ),
        ({"a": LIBRARY}, {"a": CUBIN, ".wh.a": b""}, {"a": 1}),
        ({"a": LIBRARY, "b": Hard("a")}, {".wh.a": b""}, {"b": 5}),
        ({"a": LIBRARY}, {"b": Hard("a")}, {"a": 5}),
        ({"usr/lib/a": LIBRARY, "lib": Soft("/usr/lib")}, {"lib/a": CUBIN}, {"usr/lib/a": 1}),
        ({"usr/a": CUBIN, "d": Soft("usr")}, {"d": None, "d/.wh..wh..opq": b""}, {"usr/a": 1}),
        ({"a": LIBRARY[:3000]}, {"a": CUBIN}, {"a": 1}),
    ],
)
def test_layers_apply_in_order(lower, upper, expected):
    fat = offbin.open(tar(one_image(lower, upper)))
    assert {one.origin.members[0]: len(one.images()) for one in fat.root.members} == expected
    assert [image.index for image in fat.images] == list(range(sum(expected.values())))
    assert {image.origin.members[0] for image in fat.images} == expected.keys()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def test_a_layout_is_found_in_any_collection(tmp_path):
    layout = one_image({"a": LIBRARY, "b": CUBIN}, {".wh.a": b""})
    below = {f"x/image/{name}": data for name, data in layout.items()} | {"x/image/c": CUBIN}
    assert names(offbin.open(write(tmp_path / "alone", layout))) == ["b"]
    assert names(offbin.open(gzip.compress(tar(below)))) == ["x/image|b", "x/image/c"]
    assert names(offbin.open(wheel(tmp_path / "a.zip", below))) == ["x/image|b", "x/image/c"]
    fat = offbin.open(write(tmp_path / "tree", below))
    assert [str(image.origin).rpartition("/x/")[2] for image in fat.images] == [
        "image(b)",
        "image/c",
    ]


def test_platforms_tags_and_shared_layers(tmp_path):
    layout, base = (
        Layout(),
        {"base": CUBIN, "p.whl": wheel(tmp_path / "p", {"k": CUBIN}).read_bytes()},
    )
    builds = [
        layout.image(base, {cpu: CUBIN}, platform={"os": "linux", "architecture": cpu})
        for cpu in ("amd64", "arm64")
    ]
    proof = {"digest": f"sha256:{'0' * 64}", "annotations": {"vnd.docker.reference.type": "x"}}
    both = {"manifests": [*builds, proof]}
    layout.index(*(layout.blob(both, annotations={TAG: tag}) for tag in ("1.0", "latest")))
    fat = offbin.open(tar(layout))
    assert not fat.unopened
    assert names(fat) == [
        f"1.0 linux/{cpu}|{name}" for cpu in ("amd64", "arm64") for name in ("base", "p.whl|k", cpu)
    ]
    assert [image.index for image in fat.images] == list(range(6))


def test_the_old_layout_of_docker_save():
    first, second, third = (f"{digit * 64}/layer.tar" for digit in "123")
    manifest = [{"Config": "c.json", "RepoTags": None, "Layers": [first, second, third]}]
    files = {
        first: tar(a=CUBIN),
        second: tar({"a": LIBRARY, "b": CUBIN}),
        third: Soft(f"../{first}"),
    }
    fat = offbin.open(tar({**files, "manifest.json": json.dumps(manifest).encode()}))
    assert (names(fat), len(fat.images), marks(fat)) == (["b", "a"], 2, [])


def test_dockers_manifest_names_the_platform_that_was_pulled():
    layout = Layout()
    layout.index(layout.image({"a": CUBIN}), {"digest": f"sha256:{'0' * 64}"})
    assert "0000: is missing" in marks(offbin.open(tar(layout)))[0]
    manifest = [{"RepoTags": ["app:1"], "Layers": [next(iter(layout))]}]
    fat = offbin.open(tar({**layout, "manifest.json": json.dumps(manifest).encode()}))
    assert (names(fat), marks(fat)) == (["a"], [])


@pytest.mark.parametrize(
    ("harm", "word"),
    [(None, "is missing"), (gzip.compress(tar(c=b"")), "digest"), (b"x", "trunc")],
    ids=["missing", "other content", "cut"],  # gzip's bytes hold the time, which differs by worker
)
def test_a_bad_layer_is_named_and_hides_no_other(harm, word):
    layout = one_image({"a": CUBIN}, {"b": CUBIN})
    blob = next(iter(layout))
    layout[blob] = harm
    fat = offbin.open(tar(layout))
    (mark,) = marks(fat)
    assert (names(fat), blob in mark, word in mark) == (["b"], True, True)


@pytest.mark.parametrize(
    "index", [b"", b"[1]", b'{"manifests": [{"digest": "a:../b"}]}', b"[" * 9999]
)
def test_a_malformed_index_is_named(index):
    (mark,) = marks(offbin.open(tar(one_image({"a": CUBIN}) | {"index.json": index})))
    assert mark.startswith("index.json: is no sound")


def test_indexes_that_multiply_are_refused():
    layout = Layout()
    inner = layout.image({"a": CUBIN})
    for _ in range(7):
        inner = layout.blob({"manifests": [inner] * 20})
    assert "more than 4096 manifests" in marks(offbin.open(tar(layout.index(inner))))[0]


def test_a_manifest_cannot_lead_out_of_its_folder(tmp_path):
    (tmp_path / "outside.tar").write_bytes(tar(a=CUBIN))
    manifest = json.dumps([{"Config": "c", "Layers": ["../outside.tar"]}]).encode()
    fat = offbin.open(write(tmp_path / "image", {"manifest.json": manifest}))
    assert (fat.images, len(fat.unopened)) == ((), 1)


def test_another_programs_manifest_is_no_image():
    fat = offbin.open(tar({"manifest.json": b'{"name": "x"}', f"blobs/sha256/{'0' * 64}": CUBIN}))
    assert (len(fat.images), marks(fat)) == (1, [])


def test_an_artifacts_layer_is_one_file():
    layout = Layout()
    title = {"org.opencontainers.image.title": "k.cubin"}
    layer = layout.blob(CUBIN, mediaType="application/octet-stream", annotations=title)
    assert names(offbin.open(tar(layout.index(layout.blob({"layers": [layer]}))))) == ["k.cubin"]


def test_a_platform_that_only_the_index_lists_is_read_if_it_was_saved():
    layout = Layout()
    own = layout.image({"a": CUBIN})
    manifest = [{"RepoTags": ["app:1"], "Layers": [next(iter(layout))]}]
    other = layout.image({"b": LIBRARY}, platform={"os": "linux", "architecture": "arm64"})
    never_pulled = layout.blob({"layers": [{"digest": f"sha256:{'0' * 64}", "mediaType": LAYER}]})
    layout.index(own, other, never_pulled)
    fat = offbin.open(tar({**layout, "manifest.json": json.dumps(manifest).encode()}))
    assert (names(fat), marks(fat)) == (["app:1|a", "linux/arm64|b"], [])
