"""YAML as GPU compilers write it: mappings, lists and plain values."""

from typing import Any

from .errors import FormatError, UnsupportedError

_MAX_DEPTH = 32


def parse(text: bytes) -> Any:
    """Return the first document as dicts, lists and strings. No value is given a type.

    The tree is built from libyaml's events: PyYAML's own loaders take three times as long, and
    recurse on the C stack without a limit.
    """
    import yaml

    top: list[Any] = []
    parents: list[list[Any]] = []
    event: Any
    try:
        for event in iter(yaml.CBaseLoader(text).get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                top.append(event.value)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                parents.append(top)
                top = []
                if len(parents) > _MAX_DEPTH:
                    raise UnsupportedError(f"its YAML is nested more than {_MAX_DEPTH} deep")
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                items, top = top, parents.pop()
                is_list = kind is yaml.SequenceEndEvent
                top.append(items if is_list else dict(zip(items[::2], items[1::2], strict=True)))
            elif kind is yaml.AliasEvent:
                raise UnsupportedError("its YAML has an alias, which no compiler writes")
            elif kind is yaml.DocumentEndEvent:
                break
    except (yaml.YAMLError, TypeError, UnicodeError):
        raise FormatError("its YAML is damaged") from None
    return top[0] if top else {}
