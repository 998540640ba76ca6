"""The one planner of data movement: from a pattern to the vreg ops that make it.

A pattern (`layout/tpu/patterns.py`) says, for each position of one result vreg, which position of
which source vreg it takes, or that it is padding. Every pattern has a plan.

Take rows 3 to 10 of a 16x128 vector of 32-bit elements. The vector is in two vregs, and the result
needs the last five sublanes of the first, and then the first three of the second:

>>> from mosaic_opt.layout.tpu.cells import Cells
>>> from mosaic_opt.layout.tpu.targets import TARGETS
>>> from mosaic_opt.layout.tpu.vector import VectorLayout
>>> layout = VectorLayout.native(32)
>>> rows = Cells.in_layout(layout, (16, 128)).take(axis=0, indices=range(3, 11))
>>> [stamp] = rows.patterns(layout, sublane_size=128)
>>> [divmod(cell // 128, 8) for cell in stamp.pattern.cells[:, 0].tolist()]  # (source, sublane)
[(0, 3), (0, 4), (0, 5), (0, 6), (0, 7), (1, 0), (1, 1), (1, 2)]

The direct way is to rotate each source, and then to blend the two. But they are needed in different
sublanes, so the planner blends them first, and saves a rotate. `%0` and `%1` are the sources:

>>> unknown = Replication()
>>> print(make_plan(stamp.pattern.key, (unknown, unknown), 32, TARGETS["v5e"]))
%2 = arith.constant() value = 3 : index
%3 = arith.constant() value = 0 : index
%4 = arith.constant() value = 8 : index
%5 = arith.constant() value = 128 : index
%6 = tpu.create_mask(%2, %3, %4, %5)
%7 = arith.select(%6, %0, %1)
%8 = arith.constant() value = 5 : i32
%9 = tpu.dynamic_rotate(%7, %8) dimension = 0 : si32
return %9

If each source has the same contents in all its sublanes, nothing has to move, and the blend is all:

>>> same = Replication(same_sublanes=True)
>>> plan = make_plan(stamp.pattern.key, (same, same), 32, TARGETS["v5e"])
>>> [op.name for op in plan.ops if op.name != "arith.constant"]
['tpu.create_mask', 'arith.select']

The chip moves only whole 32-bit words, which `routes.py` plans. `subelements.py` reduces the moves
of packed elements to those.
"""

from functools import lru_cache

import numpy as np

from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.passes.tpu.planner.plans import Plan, Replication
from mosaic_opt.passes.tpu.planner.routes import move_words
from mosaic_opt.passes.tpu.planner.subelements import move_with_words, repack
from mosaic_opt.passes.tpu.planner.words import Words


@lru_cache(maxsize=4096)
def make_plan(key: bytes, sources: tuple[Replication, ...], width: int, target: Target) -> Plan:
    """Returns the cheapest plan that it finds for the pattern whose `key` this is.

    `sources` says what is known of each source, and ends with the vreg of zeros if the pattern has
    zeros. Both the sources and the result have elements of `width` bits. The plan's result has the
    right bits, but may be a vreg of any type.
    """
    # Every array here has the pattern's shape, (8 * packing, 128), or broadcasts to it.
    packing = 32 // width
    cells = np.frombuffer(key, np.int32).astype(np.int64).reshape(-1, LANES)
    source, position = divmod(cells, cells.size)  # Padding has the source -1.
    row, lane = divmod(position, LANES)
    sublane, subelement = divmod(row, packing)

    # Where a source repeats itself, take the copy that is in the result's position already.
    result_sublane, result_subelement = divmod(np.arange(len(cells))[:, None], packing)
    same_sublanes = np.array([known.same_sublanes for known in sources])[source]
    same_lanes = np.array([known.same_lanes for known in sources])[source]
    same_subelements = np.array([known.same_subelements == width for known in sources])[source]
    words = Words(
        source=source,
        sublane=np.where(same_sublanes, result_sublane, sublane),
        lane=np.where(same_lanes, np.arange(LANES), lane),
    )
    subelement = np.where(same_subelements, result_subelement, subelement)

    plan = Plan(len(sources), target)
    if packing == 1:
        result = move_words(plan, words, range(len(sources)))
    elif ((subelement == result_subelement) | (source < 0)).all():
        is_zero = np.array([known.is_zero for known in sources])[source] & (source >= 0)
        result = move_with_words(plan, words, is_zero, width)
    else:
        result = repack(plan, words, subelement, width)
    return plan.extract(result)
