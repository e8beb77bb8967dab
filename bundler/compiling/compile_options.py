"""The compiler options that `compile` refuses, because they would break the build or its cache."""

import re
from collections.abc import Sequence

from ...formats.base.errors import UsageError

_REFUSED = {
    "changes what the compiler writes": (
        r"-(c|S|E|M[DFGJMPQTV]?|M[FJQT].+|MMD|o(?!penmp).*|x.*|###|v|emit-.*|-?save-temps.*"
        r"|fsyntax-only|fsycl-link.*|fsyclbin.*|fsycl-device-obj.*|fsycl-host-.*|fno-sycl"
        r"|-output.*|-?help.*|-version|-?print-.*|dump.*|Wp,-M.*|-precompile|-preprocess)"
    ),
    "changes the target, which is always spir64": (
        r"-(fsycl-targets.*|fopenmp-targets.*|-?target(=.*)?|triple|-offload.*|m32|fintelfpga"
        r"|Xs.*)"
    ),
    "reads files that the cache cannot follow": (
        r"@.*|-(-config.*|include-pch|fmodules|fmodule-.*|fplugin.*|fpass-plugin.*|ivfsoverlay.*)"
    ),
}
_TAKES_A_WORD = (
    r"-([DUI]|include|imacros|isystem|iquote|idirafter|isysroot|-sysroot|mllvm|Xclang"
    r"|Xarch_device|Xpreprocessor)"
)


def check_options(options: Sequence[str]) -> None:
    """Raise a `UsageError` for the first option that is refused, malformed or lacks its value."""
    previous = ""
    for option in options:
        is_value = re.fullmatch(_TAKES_A_WORD, previous)
        if not is_value or previous.startswith("-X") or option.startswith("@"):
            for reason, pattern in _REFUSED.items():
                if re.fullmatch(pattern, option):
                    raise UsageError(f"build option {option} is refused: it {reason}")
        if "\0" in option or not (is_value or re.match(r"--?[^-]", option)):
            raise UsageError(f"{option!r} is no build option; the source is the only input")
        previous = "" if is_value else option
    if re.fullmatch(_TAKES_A_WORD, previous):
        raise UsageError(f"build option {previous} needs a value")
