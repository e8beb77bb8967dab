"""The page in headless Chromium, used by keyboard."""

import pytest

import offbin
from offbin.bundler.reports.report import report
from support.browser import Browser
from support.samples import ADD_ON_IMAGES, SYCL, image, main_image, pair, words
from support.toolchains import MissingToolchainError

NAMES = "#kernel-grid .row > :first-child"
CHOSEN = "#kernel-detail h3"
HOSTILE = [
    "</script><script>window.ran = 1</script>",
    '"><img src=x onerror="window.ran = 1">',
    "<!--<script>",
    "$data ${script} &amp;",
    "__proto__",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    try:
        started = Browser(tmp_path_factory.mktemp("profile"))
    except MissingToolchainError as missing:
        pytest.skip(str(missing))
    yield started
    started.close()


@pytest.fixture
def show(browser, tmp_path):
    def open_page(images, *devices, name="sample"):
        fat = offbin.FatBinary.of(images, name) if isinstance(images, list) else images
        report(fat, tmp_path / "report.html", devices)
        browser.open(tmp_path / "report.html")
        return browser

    yield open_page
    # A breach of the Content-Security-Policy is a log entry.
    assert browser.seen("Runtime.exceptionThrown", "Log.entryAdded") == []
    requests = browser.seen("Network.requestWillBeSent")
    assert [one["request"]["url"] for one in requests] == [(tmp_path / "report.html").as_uri()]


def test_hostile_names_stay_text(show):
    images = [image(name, target=name, sets={name: {name: 1}}) for name in HOSTILE]
    page = show(images, "x86_64", name=HOSTILE[1])
    assert sorted(page.texts(NAMES)) == sorted(HOSTILE)
    assert page.texts("h1") == [HOSTILE[1]]
    assert page.texts("#image-detail li")[0] == f"{HOSTILE[0]} = 1"
    assert page.value("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        2,
        0,
    ]


def test_invisible_characters_are_spelled_out(show):
    assert show([image("a\u202eb\x1b\udcff")]).texts(CHOSEN) == [r"a\u{202e}b\u{1b}\u{dcff}"]


def test_the_policy_refuses_markup_from_text(show):
    page = show([image("k")])
    assert page.value("try { document.body.innerHTML = '<b>' } catch (e) { e.name }") == "TypeError"
    page.events[:] = [event for event in page.events if event.get("method") != "Log.entryAdded"]


def test_twenty_thousand_kernels(show, tmp_path):
    names = [f"family{number % 50}<{number:05}>" for number in range(20_000)]
    page = show([image(*names[start : start + 100]) for start in range(0, 20_000, 100)], "x86_64")
    assert (tmp_path / "report.html").stat().st_size < 500_000
    assert page.texts("#kernel-count") == ["20,000"]
    page.focus("#kernel-grid")
    page.press("End")
    assert page.texts(CHOSEN) == page.texts(NAMES)[-1:] == [max(names)]
    assert page.value("document.querySelectorAll('*').length") < 3000
    page.press("/")
    page.type("FAMILY7< 1995")
    assert page.texts(NAMES) == ["family7<19957>"]


def test_the_matrix_shows_the_missing_target(show):
    page = show([image("both", "one"), image("both", target="spir64_gen")])
    assert page.texts("#kernel-grid .head .mark") == ["spir64", "spir64_gen"]
    page.focus("#kernel-filter")
    page.press("ArrowDown")
    assert page.texts(NAMES) == ["one"]
    assert page.texts("#kernel-grid .row .mark") == ["●", "·"]


def test_add_ons_nest_under_their_callers(show):
    cpu, fp64 = words(-1, 1), words(-1, 6)
    images = [main_image({"a": cpu}), *pair("a", {ADD_ON_IMAGES: {"b": fp64}}), *pair("b")]
    page = show(images, "x86_64", "intel_gpu_pvc")
    assert page.texts("#kernel-detail h4") == ["✓ runs on x86_64", "✓ runs on intel_gpu_pvc"]
    assert page.texts(".tree li li li") == ["if fp64: real, image 3"]
    assert page.texts(".tree li li")[-1] == "if cpu: stub, image 2"
    page.focus(".tree li li li button")
    page.press("Enter")
    assert "real half of b" in page.texts("#image-detail dd")


def test_a_device_leads_to_the_kernels_that_fail_on_it(show):
    page = show(offbin.open(SYCL / "features.perkernel"), "intel_gpu_tgllp")
    page.focus("#devices button")
    page.press("Enter")
    assert "✓" not in page.texts("#kernel-grid .row .mark")
    assert "does not run on intel_gpu_tgllp" in page.texts("#kernel-detail h4")[0]
    assert "Remedy" in page.texts("#kernel-detail dt")


def test_the_treemap_opens_and_closes(show):
    sizes = {"f<1>": 400, "f<2>": 200, "g": 200}
    page = show([image(name, code=bytes(size)) for name, size in sizes.items()])
    areas = page.value(
        "[...document.querySelectorAll('.tile')].map((t) => t.offsetWidth * t.offsetHeight)"
    )
    assert areas[0] / areas[1] == pytest.approx(3, rel=0.02)
    page.focus(".tile")
    page.press("Enter")
    assert page.texts(".tile b") == ["f<1>", "f<2>"]
    page.press("Escape", "ArrowRight", "Enter")
    assert page.texts(CHOSEN) == ["g"]


def test_a_long_property_set_grows_on_request(show):
    page = show([image("k", sets={"mine": {f"key{number}": number for number in range(150)}})])
    page.focus("#image-detail summary")
    page.press("Enter")
    page.focus("#image-detail details .link")
    page.press("Enter")
    assert page.texts("#image-detail details:first-of-type li")[-1] == "key149 = 149"


def test_a_file_without_kernels(show):
    assert show([image(code=b"")], "x86_64").texts("#kernel-grid .empty") == ["Nothing to show"]


def test_the_colours_follow_the_system(show):
    page, colours = show([image("k")]), set()
    for scheme in ("light", "dark"):
        page.prefer(scheme)
        colours.add(page.value("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
