"""`offbin resolve`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...bundler.model.describe import plain
from ...bundler.model.file import FatBinary, State
from ...bundler.model.image import Image
from ...bundler.model.names import demangle, short_name
from ...bundler.model.salvage import salvaging
from ...bundler.model.survey import read_kernels
from ...bundler.reading import scan
from ...bundler.resolving import needs
from ...bundler.resolving.definitions import resolve_definitions
from ...bundler.resolving.index import SearchPath
from ...bundler.resolving.resolution import Resolution
from ...bundler.resolving.resolve import resolve_all
from ...bundler.targets.device import Device
from ...bundler.targets.releases import named_runtimes
from ...formats.base.errors import UsageError
from ..options.common import (
    DeviceName,
    File,
    ImageFilter,
    Json,
    KernelFilter,
    Libraries,
    Mangled,
    Runtimes,
    TargetFilter,
    chosen_images,
    open_all,
    report_unopened,
)
from ..render import terminal
from ..render.aspect_text import use_document, use_facts
from ..render.need_text import need_document, need_text
from ..render.property_text import requirements_text

if TYPE_CHECKING:
    from ...bundler.reports.explain import AspectUse
    from ...bundler.runtime.trial import Outcome

Build = Annotated[
    bool,
    typer.Option(
        "--build",
        help="Also build the images, to see whether the driver accepts them. D must be a device "
        "of this machine. Nothing is run.",
    ),
]
_Needs = tuple[needs.Need, ...]
_VERDICTS = {
    True: ("runs", terminal.GREEN),
    False: ("does not run", terminal.RED),
    None: ("may run", terminal.YELLOW),
}


def command(
    file: File,
    device: DeviceName,
    kernel: KernelFilter = None,
    image: ImageFilter = None,
    target: TargetFilter = None,
    library: Libraries = None,
    runtime: Runtimes = None,
    build: Build = False,
    mangled: Mangled = False,
    json: Json = False,
) -> int:
    """Show which images each kernel loads on a device, or why it does not run.

    The exit status is 1 unless every kernel is known to run. --image and --target only choose which
    kernels to ask about; every image in the file is still considered for them.

    Example: offbin resolve app --device intel_gpu_pvc --kernel Saxpy
    """
    if build:
        from ...bundler.runtime import trial
    named = trial.described(device) if build else Device.named(device)
    chosen_device, libraries = named.with_runtimes(named_runtimes(runtime)), open_all(library)
    # A device link that never ran gets a verdict, unless a filter leaves that out.
    answered = None if kernel or image or target else State.UNLINKED

    def read(fat: FatBinary) -> list[Resolution]:
        if any(one.state is not answered for one in fat.unopened):
            chosen_images(fat, None, None, None)  # with no image, the cause is what was not read
        read_kernels(one for opened in (fat, *libraries) for one in opened.images)
        others = [] if kernel or image or target else resolve_definitions(fat, chosen_device)
        if others and not SearchPath(fat, ()).own.kernels:
            return others
        answers = [*resolve_all(fat, chosen_device, kernel, libraries=libraries), *others]
        if not (image or target):
            return answers
        names = {name for one in chosen_images(fat, image, target, None) for name in one.kernels}
        if kept := [answer for answer in answers if answer.kernel in names]:
            return kept
        raise UsageError(f"{file}: no kernel passes the filters")

    opened, answers = salvaging(scan.open(file), read)
    status = report_unopened(opened, but=answered)
    outcomes = trial.build_all(answers, chosen_device) if build else []
    answers = [outcome.answer for outcome in outcomes] or answers
    # The output may be far larger than the file, so it is streamed. What can fail is read first.
    needed = _needs(answers)
    if json:
        builds = ({"built": built, "build_log": log} for _, built, log in outcomes)
        documents = (one | next(builds, {}) for one in map(_document, answers, needed))
        terminal.print_json(file=file, device=chosen_device.name, kernels=documents)
    elif build:
        terminal.print_lines(_build_lines(outcomes, needed, file, mangled))
    else:
        for answer, own in zip(answers, needed, strict=True):
            terminal.print_lines(_lines(answer, own, file, mangled))
    return status or (0 if all(answer.ok for answer in answers) else 1)


def _where(image: Image | None) -> dict[str, Any]:
    return {"image": image and image.index, "file": image and image.origin.file}


def _needs(answers: Sequence[Resolution]) -> list[_Needs]:
    """Return for each answer the oldest release of each runtime that loads all its images."""
    of_images: dict[Image, _Needs] = {}
    of_links: dict[int, _Needs] = {}  # the kernels of one image share their tuple of images
    for answer in answers:
        if id(answer.images) not in of_links and (files := answer.search_path):
            for image in answer.images:
                if image not in of_images:
                    of_images[image] = needs.of_image(files, image, answer.device)
            of_links[id(answer.images)] = needs.latest(
                need for image in answer.images for need in of_images[image]
            )
    return [of_links.get(id(answer.images), ()) for answer in answers]


def _explained(answer: Resolution) -> "list[AspectUse]":
    if not answer.causes:
        return []
    from ...bundler.reports.explain import explain

    return explain(answer)


def _document(answer: Resolution, needed: _Needs) -> dict[str, Any]:
    stock = answer.stock_runtime
    return {
        "name": answer.kernel,
        "demangled": demangle(answer.kernel),
        "ok": answer.ok,
        "main": answer.main and answer.main.index,
        "main_file": answer.main and answer.main.origin.file,
        "add_ons": [
            {
                "id": add_on.id,
                "condition": str(add_on.condition),
                "real": add_on.real,
                **_where(add_on.image),
                "caller": add_on.caller.index,
            }
            for add_on in answer.add_ons
        ],
        "imports": [{"symbol": one.symbol, **_where(one.image)} for one in answer.imports],
        "virtual_functions": [
            {"set": virtual_set, **_where(image)}
            for image in answer.images
            for virtual_set in image.properties.provided_virtual_sets
        ],
        "requirements": plain(answer.requirements),
        "needs": list(map(need_document, needed)),
        "constants": [
            {**_where(image), "id": spec_id, "value": value}
            for image, values in answer.constants.items()
            for spec_id, value in values.items()
        ],
        "rejected": [{**_where(one.image), "reason": one.reason} for one in answer.rejected],
        "problems": answer.problems,
        "causes": [
            {"cause": one.cause, **_where(one.image), "subject": one.subject}
            for one in answer.causes
        ],
        "aspect_uses": list(map(use_document, _explained(answer))),
        "remedies": answer.remedies,
        "unknowns": answer.unknowns,
        "warnings": answer.warnings,
        "stock_runtime": stock and {"ok": stock.ok, **_where(stock.image), "note": stock.note},
    }


def _build_lines(
    outcomes: "list[Outcome]", needed: Sequence[_Needs], file: str, mangled: bool
) -> Iterator[str]:
    """Yield each kernel's lines and what came of its build. A log is shown once for its images."""
    shown = set()
    for (answer, built, log), own in zip(outcomes, needed, strict=True):
        yield from _lines(answer, own, file, mangled)
        if built:
            yield _fact("build", "succeeded")
        if (answer.images, log) not in shown:
            shown.add((answer.images, log))
            yield from (_fact("log", line) for line in log.splitlines() if line.strip())


def _fact(title: str, text: str) -> str:
    return terminal.safe(f"  {title:9}{text}")


def _lines(answer: Resolution, needed: _Needs, file: str, mangled: bool) -> Iterator[str]:
    def label(image: Image) -> str:
        elsewhere = "" if image.origin.file == file else f" of {image.origin.file}"
        return f"image {image.index}{elsewhere}"

    name = str if mangled else short_name if terminal.on_terminal() else demangle
    verdict = terminal.styled(*_VERDICTS[answer.ok])
    kernel = terminal.styled(terminal.safe(name(answer.kernel)), terminal.BOLD)
    yield f"{kernel}: {verdict} on {terminal.safe(answer.device.name)}"
    facts = []
    if answer.main:
        facts.append(("main", f"{label(answer.main)} ({answer.main.target})"))
    for pair_id, condition, real, image, caller in answer.add_ons:
        half = f"{'real' if real else 'stub'}, {label(image)}" if image else "undecided"
        nested = "" if caller is answer.main else f", called from {label(caller)}"
        facts.append(("add-on", f"{pair_id} ({condition}): {half}{nested}"))
    facts += [
        ("import", f"{name(s)} from {label(image)}") for s, image, _ in answer.imports if image
    ]
    facts += [
        ("virtual", f"the set {name(virtual_set)} from {label(image)}")
        for image in answer.images[1:]
        for virtual_set in image.properties.provided_virtual_sets
    ]
    facts += [
        ("constant", f"id {spec_id} of {label(image)} = {str(value).lower()}")
        for image, values in answer.constants.items()
        for spec_id, value in values.items()
        if value is not None
    ]
    if required := requirements_text(answer.requirements):
        facts.append(("requires", required))
    facts += [("needs", need_text(need)) for need in needed]
    # Beside a chosen image, those that cause no failure are merely not needed.
    faulty = {problem.image for problem in answer.causes}
    for image, reason in answer.rejected:
        is_refused = not answer.ok and (answer.main is None or image in faulty)
        facts.append(("refused" if is_refused else "unused", f"{label(image)} {reason}"))
    refused = {rejection.image for rejection in answer.rejected}
    facts += [("problem", str(one)) for one in answer.causes if one.image not in refused]
    facts += [fact for use in _explained(answer) for fact in use_facts(use, label, mangled)]
    facts += [("remedy", text) for text in answer.remedies]
    facts += [("unknown", text) for text in answer.unknowns]
    facts += [("warning", text) for text in answer.warnings]
    if answer.stock_runtime:
        facts.append(("stock", f"the stock runtime {answer.stock_runtime.note}"))
    yield from (_fact(title, text) for title, text in facts)
