"""Writes python.md, the Python reference, from the docstrings. `make docs` runs it.

Docstrings and types are read from the source text, since what `inspect` prints for them differs
between releases of Python. In a docstring, `Image`, `wrap()` and `Device.named()` become links.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from enum import Enum
from importlib import import_module
from pathlib import Path

import offbin

PAGE = Path(__file__).with_name("python.md")

INTRODUCTION = """\
<!-- Written by `make docs` from the docstrings. Change those, or docs/make_python.py. -->

# Python reference

The package `offbin` is the library behind the commands. This example opens a CUDA library, looks up
a kernel, and asks which of its images an `sm_86` GPU would load:

```pycon
>>> import offbin
>>> with offbin.open("fixtures/cuda/two_tus.so") as fat:
...     names = [kernel.demangled for kernel in offbin.kernels(fat.images, "scale*")]
...     choice = offbin.resolve(fat, "sm_86", "scale")
>>> names
['scale(float*)']
>>> choice.ok, choice.main.target
(True, 'sm_80')
```

Functions return their results and do not print them. They raise an [`OffbinError`](#offbinerror)
for bad input, and issue warnings as [`OffbinWarning`](#offbinwarning). A path may be a `str` or any
path-like object. [Concepts](concepts.md) explains terms such as image, container and add-on.
Members that this page does not list are for offbin's own use.
"""

# Each public name belongs to one group. Functions come first, then types as they are met in use.
GROUPS = {
    "Open and inspect": """
        open select kernels targets resources kernel_details dump demangle FatBinary Image Payload
        Kernel Container State File Packaging Origin Kind LibraryTargets Coverage Need
        KernelResources Resources KernelDetails Parameter Location""",
    "SYCL properties": """
        read_properties PropertySets Requirements ConditionalAspects SpecConstant Leaf AddOnRole
        RemovedArguments DeviceGlobal ByteArray""",
    "Build and package": """
        wrap extract split compile cc config cache_usage clear_cache EntryPoint Compiled Config
        CacheUsage""",
    "Resolve and check": """
        resolve resolve_all explain check gate verify Resolution AddOn Import Rejection Problem
        Cause StockRuntime AspectUse Basis Call Check Finding Detail Gate Rules FileRule
        Verification Fault""",
    "Compare and measure": """
        diff code_diff size report Difference Change Pair Regression Summary Tally Totals Size Share
        FileSize PackageSize Duplicate DuplicateKernel""",
    "Shrink and edit": """
        prune prune_each compress decompress edit Outcome EditedFile Uncovered Variant""",
    "Load and run": "load link accessor Program Definition Local",
    "Devices and conditions": """
        live_devices parse_condition Device Target Vendor Condition Has ArchIs Not And Or""",
    "Errors": "OffbinError FormatError UnsupportedError UsageError CompileError OffbinWarning",
}

# The classes that callers construct. The others are results, so their constructors are not shown.
CONSTRUCTED = """
    Image Payload PropertySets ByteArray Rules FileRule Definition Local Device Has ArchIs Not And
    Or"""

# Methods and properties that offbin's packages call across modules, and that users do not need.
INTERNAL = {
    "ByteArray": "parse build",
    "Container": "unsupported broken",
    "Device": "is_served_by fit remedy",
    "Difference": "named about",
    "FatBinary": "holding",
    "File": "content release",
    "Image": "code_type kernels_in entries",
    "OffbinError": "at",
    "Origin": "inside at",
    "Packaging": "is_tree",
    "Payload": """
        of_file reduce_in_place stating code_type kernels undefined lane is_zstd_frame region
        outline unpacked""",
    "Problem": "at",
    "Program": "launch_fenced",
    "PropertySets": "encoded",
    "Regression": "counts_as gravity",
    "Target": "usual_kind",
    "Vendor": "parse architecture features device_target sycl_families fit remedy",
}

SECTION_TITLES = {"Args:": "Parameters", "Returns:": "Returns", "Raises:": "Raises"}
ATTRIBUTES, PROSE = "Attributes:", ""


class UndocumentedError(Exception):
    """A public name, member or parameter that the page cannot describe."""


def page() -> str:
    """Return the text of python.md."""
    groups = {title: names.split() for title, names in GROUPS.items()}
    listed = [name for names in groups.values() for name in names]
    if sorted(listed) != offbin.__all__:
        odd = {name for name in {*listed, *offbin.__all__} if listed.count(name) != 1}
        odd |= set(listed) - set(offbin.__all__)
        raise UndocumentedError(f"GROUPS must list each public name once: {sorted(odd)}")
    blocks = [INTRODUCTION.rstrip(), index(groups)]
    for title, names in groups.items():
        blocks.append(f"## {title}")
        for name in names:
            blocks += [f"### {heading(name)}", *entry(name)]
    return "\n\n".join(blocks) + "\n"


def index(groups: dict[str, list[str]]) -> str:
    """Return a table with the functions and the types of each group."""
    rows = ["| Topic | Functions | Types |", "|---|---|---|"]
    for title, names in groups.items():
        functions = ", ".join(link(name, name) for name in names if name.islower())
        types = ", ".join(link(name, name) for name in names if not name.islower())
        rows.append(f"| [{title}](#{anchor(title)}) | {functions} | {types} |")
    return "\n".join(rows)


def heading(name: str) -> str:
    """Return a name's heading. Anchors ignore case, so `check` keeps its own and `Check` yields."""
    return f"{name} (class)" if not name.islower() and name.lower() in offbin.__all__ else name


def anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title).replace(" ", "-").lower()


def link(name: str, text: str) -> str:
    return f"[`{text}`](#{anchor(heading(name))})"


def entry(name: str) -> Iterator[str]:
    """Yield the blocks of Markdown that describe one public name."""
    value = getattr(offbin, name)
    is_alias = not (inspect.isclass(value) or inspect.isroutine(value))
    module = f"offbin.{offbin._MODULE_OF[name]}" if is_alias else value.__module__
    statements = ast.parse(inspect.getsource(import_module(module))).body
    for node, following in zip(statements, [*statements[1:], None], strict=True):
        match node, following:
            case ast.FunctionDef(), _ if node.name == name:
                yield signature(f"offbin.{name}", value, node.returns)
                yield from described(name, sections(name, ast.get_docstring(node)))
                return
            case ast.ClassDef(), _ if node.name == name:
                yield from class_entry(value, node)
                return
            # A type alias is documented by the string that follows it.
            case ast.Assign([ast.Name(alias)]), ast.Expr(ast.Constant(str(text))) if alias == name:
                yield from described(name, sections(name, inspect.cleandoc(text)))
                return
    raise UndocumentedError(f"{name} has no docstring")


def class_entry(cls: type, node: ast.ClassDef) -> Iterator[str]:
    """Yield a class's description, then its fields and properties, and then its methods."""
    name = node.name
    parts = sections(name, ast.get_docstring(node))
    if name in CONSTRUCTED.split():
        yield signature(f"offbin.{name}", cls)
    yield from described(name, parts)
    if bases := [base for base in map(ast.unparse, node.bases) if base in offbin.__all__]:
        yield f"A subclass of {link(bases[0], bases[0])}."

    texts = dict(line.split(": ", 1) for line in parts.get(ATTRIBUTES, []))
    types = field_types(cls, node)
    if missing := [field for field in types if field not in texts]:
        raise UndocumentedError(f"{name} does not describe {', '.join(missing)}")
    attributes = [item(name, field, types.get(field), text) for field, text in texts.items()]
    methods = []
    for member in node.body:
        if not isinstance(member, ast.FunctionDef) or member.name.startswith("_"):
            continue
        own = sections(f"{name}.{member.name}", ast.get_docstring(member))
        if member.name in INTERNAL.get(name, "").split():
            continue
        decorators = " ".join(map(ast.unparse, member.decorator_list))
        if "property" in decorators:
            text = " ".join(own[PROSE])
            attributes.append(item(name, member.name, type_text(member.returns), text))
        else:
            owner = name if re.search("(static|class)method", decorators) else instance_name(name)
            methods += [
                f"#### {name}.{member.name}",
                signature(f"{owner}.{member.name}", getattr(cls, member.name), member.returns),
                *described(name, own),
            ]
    if attributes:
        yield "**Values**" if issubclass(cls, Enum) else "**Attributes**"
        yield "\n".join(attributes)
    yield from methods


def field_types(cls: type, node: ast.ClassDef) -> dict[str, str | None]:
    """Return the type of each public field, where it is declared; for an enum, each value."""
    if issubclass(cls, Enum):
        return {member.name: f'"{member.value}"' for member in cls}
    found: dict[str, str | None] = {}
    for part in node.body:
        match part:
            case ast.AnnAssign(ast.Name(field), annotation):
                found[field] = type_text(annotation)
            case ast.FunctionDef("__init__"):
                for one in ast.walk(part):
                    match one:
                        case ast.Attribute(ast.Name("self"), field, ast.Store()):
                            found.setdefault(field, None)
    return {field: text for field, text in found.items() if not field.startswith("_")}


def instance_name(name: str) -> str:
    """Return what an example would call an instance, such as `fat_binary` for `FatBinary`."""
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def type_text(annotation: ast.expr | None) -> str:
    """Return an annotation as the source has it, less quotes and the names of modules."""
    return re.sub(r"'|\b[a-z_]+\.", "", ast.unparse(annotation)) if annotation else ""


def signature(name: str, function: Callable[..., object], returns: ast.expr | None = None) -> str:
    """Return a block of code with the parameters and their defaults, and the result's type."""
    plain = [
        parameter.replace(annotation=parameter.empty, default=shown_default(parameter.default))
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = name + str(inspect.Signature(plain)).replace("'", '"').replace("Ellipsis", "...")
    lines = textwrap.fill(text, 80, subsequent_indent="    ", break_on_hyphens=False)
    result = f" -> {type_text(returns)}" if returns else ""
    return f"```python\n{lines}{result}\n```"


def shown_default(value: object) -> object:
    """Return a default that prints as a literal, or else `...`."""
    if isinstance(value, Enum):
        return value.value
    is_literal = type(value) in (str, int, bool, tuple, type(None))
    return value if is_literal or value is inspect.Parameter.empty else ...


def sections(name: str, docstring: str | None) -> dict[str, list[str]]:
    """Split a docstring into its paragraphs and the items of each section, one line for each."""
    if not docstring:
        raise UndocumentedError(f"{name} has no docstring")
    found: dict[str, list[str]] = {PROSE: []}
    for block in docstring.split("\n\n"):
        title, _, body = block.partition("\n")
        if title in (*SECTION_TITLES, ATTRIBUTES):
            items = [body] if title == "Returns:" else re.split(r"\n    (?=\S)", body)
            found[title] = [" ".join(one.split()) for one in items]
        else:
            found[PROSE].append(" ".join(block.split()))
    return found


def described(owner: str, parts: dict[str, list[str]]) -> Iterator[str]:
    """Yield a docstring's paragraphs, and then its parameters, result and errors."""
    for paragraph in parts[PROSE]:
        yield linked(owner, paragraph)
    for key, title in SECTION_TITLES.items():
        if key == "Returns:" and key in parts:
            yield f"**{title}:** {linked(owner, parts[key][0])}"
        elif key in parts:
            pairs = (line.split(": ", 1) for line in parts[key])
            yield f"**{title}**"
            yield "\n".join(item(owner, term, None, text) for term, text in pairs)


def item(owner: str, term: str, type_: str | None, text: str) -> str:
    """Return one entry of a list. A property's sentence loses its capital, to match a field's."""
    text = re.sub(r"^(?!True|False|None|Intel)[A-Z](?=[a-z ])", lambda word: word[0].lower(), text)
    return linked(owner, f"- `{term}` (`{type_}`): {text}" if type_ else f"- `{term}`: {text}")


def linked(owner: str, text: str) -> str:
    """Link each span of code that names a public class, or calls a public function or method."""

    def replace(span: re.Match[str]) -> str:
        code = span[1]
        if (method := re.fullmatch(r"(\w+)\.\w+\(\)", code)) and method[1] in offbin.__all__:
            return f"[{span[0]}](#{anchor(code)})"
        names = re.findall(r"^([a-z_]+)\(\)$", code) or re.findall(r"\b[A-Z]\w+", code)
        others = [name for name in names if name in offbin.__all__ and name != owner]
        return link(others[0], code) if others else span[0]

    return re.sub("`([^`]+)`", replace, text)


if __name__ == "__main__":
    PAGE.write_text(page())
