"""Attributes that are computed on first use.

In Python 3.11, `functools.cached_property` has one lock for all the objects of a class. A worker
that is forked while another thread holds that lock would wait for it for ever.
"""

import functools
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):  # noqa: N801 - named for what it replaces
        """A `functools.cached_property` without the lock, as Python 3.12 has it."""

        def __get__(self, instance: object, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Threads that compute it at once all get the first one's value.
            return vars(instance).setdefault(self.attrname, self.func(instance))
