"""The release that some code needs, as text and as JSON."""

from ...bundler.resolving.needs import Need
from ...bundler.targets.releases import version_text


def need_text(need: Need) -> str:
    """Return a line such as "CUDA 13.0 or later, for PTX ISA 9.0"."""
    return f"{need} or later, for {need.reason}"


def need_document(need: Need) -> dict[str, str]:
    """Return the same for JSON."""
    return {"runtime": need.runtime, "version": version_text(need.version), "reason": need.reason}
