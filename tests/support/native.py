"""Editing CUDA and HIP files by rules about their images."""

import dataclasses

import offbin
from offbin.bundler.editing.apply import apply
from offbin.bundler.model.changes import Changes

RECENT = {"cuda": (12, 8), "rocm": (6, 4)}


def content(path, *targets):
    """Of the images for `targets`, or of all."""
    images = offbin.open(path).images
    return [(i.target, i.payload.read()) for i in images if i.target in targets or not targets]


def forms(path):
    return {image.payload.compression for image in offbin.open(path).images}


def change(path, output, keep=None, replace=None, **options):
    """`keep` lists targets; `replace` has the new bytes of images, by number."""

    def decide(binary):
        images = {i.index: None for i in binary.images if keep is not None and i.target not in keep}
        for index, code in (replace or {}).items():
            images[index] = dataclasses.replace(binary.images[index], payload=offbin.Payload(code))
        return Changes(images, **options)

    return apply(path, decide, output, allow_empty=True)
