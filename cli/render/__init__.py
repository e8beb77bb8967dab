"""Printing, for people and for scripts.

terminal        lines, tables, JSON, errors and progress
property_text   property sets and requirements
kernel_text     kernels in tables and in JSON
resource_text   their resources and parameters
outcome         what became of a changed file
"""
