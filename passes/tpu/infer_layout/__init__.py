"""Choosing a layout for every vector, and making the disagreements between layouts visible.

`rules.py` and `suggestions.py` derive each op's layouts from those of its operands. `search.py`
tries other layouts where there is a choice. A `LayoutTable` holds them all, and `relayouts.py` puts
an op wherever a value is not in the layout that its user needs.
"""
