"""Printing, for people and for scripts.

terminal        lines, tables, JSON, errors and progress
property_text   property sets and requirements
outcome         what became of a changed file
"""
