"""Translating images to SPIR-V once for all that differ only in the names of add-on functions.

That holds for nearly all stubs, which are half of the images. The names have one length, and are
plain bytes in both bitcode and SPIR-V, so they are masked before the tool and put back after it.
"""

import re
from collections.abc import Sequence

from ....formats.sycl.conditions import ACTION_PREFIX, TAG_DIGITS
from ...system.files import read_file
from .steps import Outcome, Step, run_steps

TRANSLATOR = "llvm-spirv"
_PREFIX = ACTION_PREFIX.encode()
_NAME = re.compile(_PREFIX + b"[0-9a-f]{%d}" % TAG_DIGITS)
_MASK = re.compile(_PREFIX + b"x([0-9]{%d})" % (TAG_DIGITS - 1))


def run_translations(steps: Sequence[Step], jobs: int | None = None) -> Outcome:
    """Do what `run_steps` does, for steps of llvm-spirv with one input and one output each."""
    to_run: list[Step] = []
    by_content: dict[tuple[object, ...], Step] = {}
    copies: list[tuple[Step, Step, list[bytes]]] = []
    for step in steps:
        (source,), (output,) = step.inputs, step.outputs
        code, names = _masked(read_file(source))
        if not names:
            to_run.append(step)
            continue
        key = (code, *_with_paths(step, "", "").command)
        if key not in by_content:
            by_content[key] = _with_paths(step, f"{output}.masked.bc", output)
            to_run.append(by_content[key])
            _write(by_content[key].inputs[0], code)
        copies.append((by_content[key], step, names))
    outcome = run_steps(to_run, jobs)
    if not outcome.status:
        made = {step.outputs[0]: read_file(step.outputs[0]) for step in by_content.values()}
        for model, step, names in copies:
            _write(step.outputs[0], _unmasked(made[model.outputs[0]], names))
    return outcome


def _masked(code: bytes) -> tuple[bytes, list[bytes]]:
    """Return the code with a number in place of each add-on function's name, and those names."""
    numbers: dict[bytes, int] = {}

    def mask(name: re.Match[bytes]) -> bytes:
        return _PREFIX + b"x%0*d" % (TAG_DIGITS - 1, numbers.setdefault(name[0], len(numbers)))

    return _NAME.sub(mask, code), list(numbers)


def _unmasked(code: bytes, names: Sequence[bytes]) -> bytes:
    return _MASK.sub(lambda mask: names[int(mask[1])], code)


def _with_paths(step: Step, source: str, output: str) -> Step:
    new = {step.inputs[0]: source, step.outputs[0]: output}
    return Step([new.get(word, word) for word in step.command], [source], [output])


def _write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
