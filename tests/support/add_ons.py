"""The images that a device takes from a split with conditional calls."""

from functools import cache

import offbin

from .conditional import DEVICES, packed, reached, split
from .ir import CONDITIONAL


@cache
def sample(name):
    return packed(split(CONDITIONAL / name))


def load(images, device="cpu", name="k"):
    return offbin.resolve(packed(images), DEVICES[device], name)


def called(images, device="cpu", name="k"):
    return reached(load(images, device, name).images, name)
