"""The warning of a split, which keeps its cause apart from the advice that follows it."""

from ...formats.base.errors import OffbinWarning


class SplitWarning(OffbinWarning):
    """The images were made, but they may not do what the source's author meant."""

    def __init__(self, cause: str, place: str = "", advice: str = "") -> None:
        before, after = f"{place}: " if place else "", f"; {advice}" if advice else ""
        super().__init__(before + cause + after)
        self.cause = cause
