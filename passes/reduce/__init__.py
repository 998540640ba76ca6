"""Shrinking a kernel: `edits.py` has the ways, and `search.py` the order."""
