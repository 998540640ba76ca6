"""Chooses the layouts of a whole function, and gives it the conversions that they need.

- `recomputation.py` finds the values that are cheap enough to make again in any layout.
- `graph.py` has the other ops as the `nodes.py` of a graph, with no conversions in it.
- `search.py` improves their encodings by cost, with `candidates.py` and `cut.py`.
- `rewriting.py` writes a choice of encodings back.
"""
