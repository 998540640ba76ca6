"""The simulator of TTIR and TTGIR. A program is one agent, which computes whole tensors.

`simulation.py` runs the grid, on the arrays of `arguments.py`. `global_memory.py` has their bounds,
and `races.py` the races between programs. `shared_memory.py` has the hazards between the threads of
one, and `program.py` the rest of its state. The rules are in `ops/`.
"""
