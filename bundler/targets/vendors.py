"""The table of vendors, and the parsing of names by it."""

from functools import lru_cache

from . import amd, intel, nvidia
from .target import Target, Vendor, family_of

# AMD comes before Intel, as its SPIR-V has a triple that starts like Intel's.
VENDORS: tuple[Vendor, ...] = (nvidia.VENDOR, amd.VENDOR, intel.VENDOR)


@lru_cache(maxsize=1024)
def parse_target(text: str, triple: str = "") -> Target:
    """Return the target that `text` names. `triple` is what its container states."""
    for vendor in VENDORS:
        if target := vendor.parse(text, triple):
            return target
    usual = text if "-" in text or not text else f"{text}-unknown-unknown"
    return Target(text, family_of(text), triple=triple or usual)


@lru_cache(maxsize=256)
def find_architecture(name: str) -> tuple[Vendor, str] | None:
    """Return the vendor and the full name of the device that `name` stands for, or None."""
    for vendor in VENDORS:
        if architecture := vendor.architecture(name):
            return vendor, architecture
    return None
