"""The TPU's chips and layouts, as immutable values with no IR in them.

| Module | What it holds |
|---|---|
| `targets`, `costs` | The chips, and what an op costs on each |
| `vector`, `tiled` | The layout of a vector in vregs, and of a memref in memory |
| `cells` | Maps from a vector's elements to positions in vregs. It opens with a worked example |
| `patterns` | What each result vreg takes from the sources, which is the planner's input |
"""
