"""Handing plain words and numbers to a command without pydantic.

typer converts every value with pydantic, whose import is a third of a small job. A value that needs
no checking is passed on here; any other, and so every error, is still typer's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import typer
from typer.models import ParameterInfo

_ITEM_TYPES: dict[object, type] = {
    **dict.fromkeys((str, str | None, list[str], list[str] | None), str),
    **dict.fromkeys((int, int | None, list[int], list[int] | None), int),
}
# The settings of an option or an argument that have no bearing on its value.
_ONLY_FOR_HELP = {"default", "param_decls", "help", "metavar", "show_default", "hidden"}


def pass_plain_values(command: Any, function: Callable[..., object]) -> None:
    """Have `command`, which typer made of `function`, take plain values as they are."""
    context = typer.Context(command, **command.context_settings)
    command.get_help_option(context).default = False  # typer would convert its None
    for parameter in command.params:
        annotation, *settings = get_args(function.__annotations__.get(parameter.name)) or [None]
        if parameter.callback is None:
            is_free = len(settings) == 1 and _sets_no_rule(settings[0])
            item_type = _ITEM_TYPES.get(annotation) if is_free else None
            parameter.process_value = partial(_value, parameter, item_type)


def _sets_no_rule(settings: object) -> bool:
    if not isinstance(settings, ParameterInfo):
        return False
    usual = vars(type(settings)())
    return {key for key, value in vars(settings).items() if value != usual[key]} <= _ONLY_FOR_HELP


def _value(parameter: Any, item_type: type | None, context: Any, given: Any) -> Any:
    if given is None and not parameter.required:
        return None
    is_list = isinstance(given, list | tuple)
    words = given if is_list else [given]
    if item_type and words and all(_is_plain(word, item_type) for word in words):
        return list(map(item_type, words)) if is_list else item_type(given)
    return type(parameter).process_value(parameter, context, given)


def _is_plain(word: object, item_type: type) -> bool:
    """Return whether a word is of this type already, or is a short run of digits."""
    is_number = isinstance(word, str) and word.isascii() and word.isdigit() and len(word) < 20
    return type(word) is item_type or is_number
