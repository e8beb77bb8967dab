"""Printing, for people and for scripts.

terminal        lines, tables, JSON, errors and progress
property_text   property sets and requirements
kernel_text     kernels in tables and in JSON
resource_text   their resources and parameters
family_text     the name of a family of kernels
aspect_text     why a kernel needs an aspect
need_text       the release that some code needs
diff_text       the result of `diff`
findings        the result of `check`
ci_reports      that result as Markdown and as JUnit XML
outcome         what became of a changed file
"""
