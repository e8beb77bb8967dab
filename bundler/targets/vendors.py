"""The table of vendors, and the parsing of names by it."""

from functools import lru_cache

from .amd import Amd
from .intel import Intel
from .nvidia import Nvidia
from .target import Target, Vendor, family_of

NVIDIA: Vendor = Nvidia()
AMD: Vendor = Amd()
INTEL: Vendor = Intel()
# AMD comes before Intel, as its SPIR-V has a triple that starts like Intel's.
VENDORS = (NVIDIA, AMD, INTEL)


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
