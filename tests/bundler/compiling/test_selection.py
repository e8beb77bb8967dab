"""The C++ selector and `resolve`, on one table of cases."""

import shutil
import subprocess
import tomllib

import pytest

import offbin
from offbin.bundler.compiling.cc.headers import INCLUDE
from offbin.formats.sycl import architectures, aspects
from support import FIXTURES
from support.samples import ADD_ON_IMAGES, REQUIREMENTS, image, pair, words, wrapped

TABLE = tomllib.loads((FIXTURES / "conditional/cases.toml").read_text())
UNKNOWN = 0x99 << 56
MESSAGES = {
    "unmet": "it needs aspect 5, which it lacks",
    "disagree": "its conditions disagree",
    "malformed": "its condition is malformed",
    "twin": "it and another device have the same aspects but need different branches; "
    "leave one out with ONEAPI_DEVICE_SELECTOR",
}
each_case = pytest.mark.parametrize("case", TABLE["cases"].values(), ids=list(TABLE["cases"]))


@pytest.fixture(scope="module")
def selector(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("g++ is not on PATH")
    program = tmp_path_factory.mktemp("selector") / "cases"
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-D_GLIBCXX_DEBUG", f"-I{INCLUDE}"]
    subprocess.run(["g++", *flags, FIXTURES / "conditional/cases.cpp", "-o", program], check=True)
    return program


def listed(items):
    return " ".join(map(str, [len(items), *items]))


def numbers(names):
    return [aspects.number_of(name, 8) for name in names]


@each_case
@pytest.mark.parametrize("order", [1, -1], ids=["forward", "backward"])
def test_selector(selector, case, order):
    names = list(case["takes"])[::order]
    devices = [
        f"{architectures.VALUES.get(d['architecture'], UNKNOWN)} {listed(numbers(d['aspects']))}"
        for d in map(TABLE["devices"].get, names)
    ]
    lists = [devices, list(map(listed, case["conditions"])), numbers(case.get("needs", []))]
    result = subprocess.run(
        [selector], input="\n".join(map(listed, lists)), capture_output=True, text=True, check=True
    )
    *taken, required = result.stdout.splitlines()
    outcomes = ["twin" if name in case.get("twins", ()) else case["takes"][name] for name in names]
    assert taken == [MESSAGES.get(outcome, outcome) for outcome in outcomes]
    assert list(map(int, required.split())) == numbers(case.get("requires", []))


def outcome(folder, case, name):
    """Each caller but the first is the real image of a pair that every device takes."""
    first, *others = (words(*condition) for condition in case["conditions"])
    always = {f"via {n}": "cpu or not cpu" for n in range(len(others))}
    images = [image("k", sets={ADD_ON_IMAGES: {"1": first, **always}})]
    for pair_id, condition in zip(always, others, strict=True):
        images += pair(pair_id, {ADD_ON_IMAGES: {"1": condition}})
    images += pair("1", {REQUIREMENTS: {"aspects": words(*numbers(case.get("needs", [])))}})
    facts = TABLE["devices"][name]
    device = offbin.Device(name, facts["architecture"], frozenset(facts["aspects"]))
    try:
        answer = offbin.resolve(wrapped(folder, images), device)
    except offbin.FormatError as error:
        return "malformed" if "malformed condition" in str(error) else str(error)
    for problem in answer.problems:
        return "disagree" if "disagree" in problem else "unmet" if "lacks" in problem else problem
    return "real" if answer.add_ons[0].real else "stub"


@each_case
def test_resolver(tmp_path, case):
    assert {name: outcome(tmp_path, case, name) for name in case["takes"]} == case["takes"]
