"""Clang's offload bundles, plain or compressed, as HIP uses them.

read, write, edit   bundles into images; images into a bundle; changing a finished file
details             `BundleEntry`: the entry's ID and the bundle's form
bundles             the bundles of a file or section, and their entries' payloads
content             the one stream that the entries of a compressed bundle share
"""
