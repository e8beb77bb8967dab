"""The page in headless Chromium, used by keyboard."""

import json

import pytest

import offbin
from offbin.bundler.model.resources import resources_of
from offbin.bundler.reports.report import report
from support.browser import Browser
from support.reports import CUDA, folder, salvaged, sources
from support.samples import ADD_ON_IMAGES, SYCL, image, main_image, pair, words
from support.toolchains import MissingToolchainError

NAMES = "#kernel-grid .row .code"
VERDICTS = "#kernel-grid .row .verdict"
TILES = ".tile b"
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
    # Without `offbin cc`, the stock runtime ignores add-ons, and so `check` fails.
    assert page.texts("#kernel-detail h4") == ["✗ fails on x86_64", "✗ fails on intel_gpu_pvc"]
    assert page.texts(".tree li li li") == ["if fp64: real, image 3"]
    assert page.texts(".tree li li")[-1] == "if cpu: stub, image 2"
    page.focus(".tree li li li button")
    page.press("Enter")
    assert "real half of b" in page.texts("#image-detail dd")


def test_a_device_leads_to_the_kernels_that_fail_on_it(show):
    page = show(offbin.open(SYCL / "features.perkernel"), "intel_gpu_tgllp")
    page.focus("#devices button")
    page.press("Enter")
    assert set(page.texts(VERDICTS)) == {"✗"}
    assert "fails on intel_gpu_tgllp" in page.texts("#kernel-detail h4")[0]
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
    page.press("Escape")
    page.until("[...document.querySelectorAll('.tile b')].some((b) => b.textContent === 'g')")
    page.press("ArrowRight", "Enter")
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


@pytest.fixture
def mixed(tmp_path):
    """Two CUDA libraries that share `axpy`, of which one lacks sm_75, and a HIP library."""
    return offbin.open(folder(tmp_path))


def search(page, text, box="#kernel-search"):
    page.focus(box)
    page.value("document.activeElement.select()")
    page.type(text)


def until_address(page, view):
    page.until(f"location.hash === {json.dumps(view)}")


def test_the_crosses_in_a_folder_are_the_findings_of_check(show, mixed):
    page, result = show(mixed, "sm_75", "gfx90a"), offbin.check(mixed, "sm_75,gfx90a")
    libraries = page.value(
        "[...document.querySelectorAll('#kernel-grid .row .dim > span')].map((s) => s.title)"
    )
    signs = page.texts(VERDICTS)
    rows = list(zip(libraries, page.texts(NAMES), signs[::2], signs[1::2], strict=True))
    assert {(library, name) for library, name, sign, _ in rows if sign == "✗"} == {
        (one.file, offbin.demangle(name))
        for one in result.findings
        if one.device == "sm_75"
        for name in one.kernels
    }
    assert sorted(sign for _, name, sign, _ in rows if name == "axpy") == ["✓", "✗"]
    assert {row[2] for row in rows if row[0].endswith("hip.so")} == {"\N{EN DASH}"}
    assert page.texts("#outcome") == ["fails"]
    assert len(page.texts(".finding")) == len(result.findings)
    page.click(".finding .link")
    assert page.texts(VERDICTS)[1::2] == ["✗"] * max(len(f.kernels) for f in result.findings)


def test_specialized_kernels_pass_with_the_note_of_check(show):
    fat = sources(("80 90", "plain"), ("90a", "wgmma"))
    page = show(fat, "sm_80")
    assert page.texts("#outcome") == ["passes"]
    assert page.texts("#notes li") == [f"Note: {offbin.check(fat, 'sm_80').notes[0]}"]
    page.click("#devices button", "specialized")
    assert (page.texts(NAMES), page.texts(VERDICTS)) == (["wgmma"], ["◇"])


def test_a_cross_beside_a_dot_is_explained(show):
    page = show(sources(("75 80", "k"), ("80", "k")), "sm_75")
    assert (page.texts(VERDICTS), page.texts("#kernel-grid .row .mark")) == (["✗"], ["◐", "●"])
    assert "image 0 is built for sm_75, but several sources" in page.texts("#kernel-detail")[0]


def test_the_address_holds_the_view(show, mixed, tmp_path):
    def seen():
        parts = (NAMES, CHOSEN, TILES, "#kernel-detail dd", "[aria-sort]", "#image-detail h3")
        controls = "[...document.querySelectorAll('input, select')].map((one) => one.value)"
        return [*map(page.texts, parts), page.value(controls)]

    page = show(mixed, "sm_75")
    start = seen()
    page.click(".tile", "two.so")
    page.focus("#measure")
    page.press("ArrowDown")
    assert "two.so" in page.texts("#trail .dim")[0]
    search(page, "a")
    page.click("#devices button", "runs")
    page.click("#kernel-grid .head button", "Kernel")
    page.focus("#kernel-grid")
    page.press("End")
    page.click("#kernel-detail .link", "image")
    changed, view = seen(), page.value("location.hash")
    assert changed[-1][1:4] == ["unpacked", "a", "sm_75: runs"]
    page.reload()
    assert seen() == changed
    page.value("history.go(-6)")
    until_address(page, "")
    assert seen() == start
    page.open(tmp_path / "report.html", view)
    assert seen() == changed


def test_escape_goes_back_from_everywhere(show, mixed, tmp_path):
    page = show(mixed, "sm_75")
    search(page, "ax")
    page.type("py")
    page.press("Enter")
    page.click("#kernel-detail .link", "image")
    assert page.value("document.activeElement.id") == "image-grid"
    page.press("Escape")
    until_address(page, "#q=axpy")
    page.until("document.activeElement.id === 'kernel-detail'")
    page.press("Escape")
    until_address(page, "")
    # A link has no earlier step, and Escape must not leave the page.
    page.open(tmp_path / "report.html", "#at=two.so&q=axpy&show=fails+sm_75")
    for left in ("#at=two.so&show=fails+sm_75", "#at=two.so", "", ""):
        page.press("Escape")
        until_address(page, left)
    assert page.texts("#trail .link") == []


def test_an_address_that_names_nothing_shows_all(show, mixed, tmp_path):
    page = show(mixed, "sm_75")
    names = page.texts(NAMES)
    keys = ("by", "bytes", "at", "show", "library", "sort", "target", "kernel", "image", "isort")
    page.open(tmp_path / "report.html", "#" + "&".join(f"{key}=__proto__" for key in keys))
    assert page.texts(NAMES) == names


def test_what_search_finds(show, mixed):
    page = show(mixed)
    last = next(image for image in mixed.images if image.origin.file.endswith("one.cubin"))
    for query, count in {
        "AXPY .cubin": 1,
        "a?p[x-z]": 2,
        "x*": 0,
        "*xp* two.so": 1,
        "[": 0,
    }.items():
        search(page, query)
        assert page.texts(NAMES) == ["axpy"] * count, query
    search(page, f"image {last.index}")
    assert set(page.texts("#kernel-grid .row .dim > span")) == {"one.cubin"}
    search(page, f"#{last.index}", "#image-search")
    assert page.texts("#image-grid .row > :first-child") == [str(last.index)]


def test_long_names_differ_and_are_found_as_shown(show):
    start = "space::gemm<" + "space::Tile<float>, " * 20
    page = show([image(f"{start}{end}>") for end in ("Row", "Column")] + [image("other")])
    search(page, "space::gemm<>")
    names = page.texts(NAMES)
    assert sorted(("Row" in name, "Column" in name) for name in names) == [(0, 1), (1, 0)]
    search(page, names[1])
    assert page.texts(NAMES) == names[1:]


def test_resources_sort(show):
    fat = offbin.open(CUDA / "two_tus.so")
    page, most = show(fat), {}
    for one in fat.images:
        for name, used in resources_of(one).items():
            most[name] = max(most.get(name, 0), used.registers or 0)
    for descending in (True, False):
        page.click("#kernel-grid .head button", "Regs")
        column = page.texts("#kernel-grid .row > :nth-child(3)")
        assert list(map(int, column)) == sorted(most.values(), reverse=descending)
    assert len(set(most.values())) > 1


@pytest.mark.parametrize("width", [900, 390])
def test_the_verdicts_stay_in_sight(show, mixed, width):
    page = show(mixed, "sm_75", "sm_90", "gfx90a")
    page.resize(width, 800)
    try:
        for scrolled in (0, 9999):
            page.value(f"document.getElementById('kernel-grid').scrollLeft = {scrolled}")
            cells = f"[...document.querySelectorAll('{VERDICTS}')]"
            lefts = page.value(f"{cells}.map((cell) => cell.getBoundingClientRect().left)")
            assert 0 <= min(lefts) < max(lefts) < 100
        assert page.value("document.documentElement.scrollWidth") <= width
    finally:
        page.resize(1400, 1000)


def test_a_large_group_opens_into_a_few_tiles(show):
    names = [f"f<{kind}, {number}>" for kind in ("int", "float") for number in range(300)]
    page = show([image(name, code=name.encode()) for name in [*names, "g"]])
    page.click(".tile", "f")
    assert sorted(page.texts(TILES)) == ["…<float… \xd7300", "…<int… \xd7300"]
    page.click(".tile", "int")
    assert len(page.texts(".tile")) == 12
    page.click(".tile")
    assert len(page.texts(".tile")) == 25
    page.click(".tile")
    assert page.texts(CHOSEN)[0].startswith("f<int, ")


def test_a_damaged_member_is_shown_and_keeps_its_numbers(show, tmp_path):
    fat = salvaged(tmp_path)
    page = show(fat, "sm_90")
    assert page.texts("#unopened li")[0].startswith("Not read: a.fatbin")
    numbers = [str(one.index) for one in fat.images]
    assert page.texts("#image-grid .row > :first-child") == numbers
    page.click("#kernel-detail .link", "image")
    assert page.texts("#kernel-detail .tree .link")[0] in page.texts("#image-detail h3")[0]
    assert page.texts("#outcome") == ["fails"]
