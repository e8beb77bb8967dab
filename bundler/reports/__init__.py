"""Answers to questions about fat binaries, as values: check, size, diff, verify, and the page."""
