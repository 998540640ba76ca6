"""Rewrites ops on logical vectors into ops on vregs: `--tpu-apply-vector-layout`.

Two ideas shape this package. An op that only moves elements makes no vreg op: it changes a map of
where the elements are. And vreg ops are first only recorded, so that several ways to the same
vregs can be tried, and the cheapest kept.

Follow this kernel through the files:

    %x = vector.load %in[0, 0] : vector<128x128xf32>
    %t = tpu.transpose %x, [1, 0]
    %e = math.exp %t
    vector.store %e, %out[0, 0]

1. `driver.py` makes a `Lowering` (`lowering.py`), which calls a rule from `rules/` for each op.
2. The load's rule asks `memory.py` for a `Vector` (`vectors.py`). That has one `Source`
   (`sources.py`): a map from each element to a cell in a `MemoryPool` of 16 vregs, worked out from
   the memref's tiling by `footprints.py`. Nothing is loaded yet.
3. The transpose's rule (`transposes.py`) gives a vector with two sources. One is the same pool
   under a transposed map. The other is a new pool, of what the transpose unit would make.
4. `math.exp` computes, so its rule asks for `vector.vregs(layout)`. For each source, the map is cut
   into a `Pattern` for each vreg, and the `Mover` (`mover.py`) offers its alternatives: to follow
   the planner's plan for each pattern, to let strided loads do the moving (`runs.py`), or to go
   through scratch memory (`scratch.py`). The `Builder` (`builder.py`) records them in turn and
   keeps the cheapest. Here that is the transpose unit, whose pool now asks for the 16 loads.
5. The store's rule chooses, again by cost, which sublanes of memory to write from each vreg
   (`groupings.py`). Its 16 stores are effects: ops that must be kept.
6. `emission.py` turns the effects, and what they need, into IR. Then `views.py` gives tilings to
   the memref views that copies still use, with `retiling.py` for those that split a tile.

Besides these, `packing.py` converts between narrow and 32-bit elements, and `shifts.py` moves
elements by amounts that are known only at run time.

Throughout, `b` is the `Builder` and `ctx` is the `Lowering`. An `element` is an element type as
text, such as "bf16", because text is the key of recorded vreg ops. Its `width` is in bits, and its
`packing` is how many fit in a 32-bit word.
"""
