"""Changing the device code of a file, linked or not.

changes    what is to become of each image, and what a planner is
"""
