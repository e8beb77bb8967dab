"""Numbering a part's types anew, so that it does not change when other code does.

LLVM tells types of one name apart by a count across the whole module, as in `%class.anon.12`.
"""

import re
from collections import Counter

from .tokens import NAME, STRING

_DEFINITION = re.compile(rf"\n(%{NAME}) = type .*")
_USE = re.compile(rf"%(?!\d){NAME}|{STRING}")
_COUNT = re.compile(r'(?<![%"])(?:\.\d+)*("?)$')


def renumbered(text: str) -> str:
    """Return a module's text, with the types of one name numbered in the order of their use."""
    definitions = list(_DEFINITION.finditer(text))
    defined = {definition[1] for definition in definitions}
    names: dict[str, str] = {}
    counts = Counter[str]()

    def renamed(use: re.Match[str]) -> str:
        if (old := use[0]) in defined and old not in names:
            stem = _COUNT.sub(r"\1", old, count=1)
            suffix = f".{counts[stem]}" if counts[stem] else ""
            names[old] = f'{stem[:-1]}{suffix}"' if stem.endswith('"') else stem + suffix
            counts[stem] += 1
        return names.get(old, old)

    if not definitions:
        return text
    start = definitions[-1].end()
    code = _USE.sub(renamed, text[start:])
    return _USE.sub(renamed, text[:start]) + code
