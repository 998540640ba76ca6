"""Packing vregs of 32-bit elements into one of narrow elements, and unpacking them.

Only the compressed format is used. In it, a vreg of 16 rows of bf16 unpacks to a vreg of rows 0 to
7 (slot 0) and a vreg of rows 8 to 15 (slot 1). So if vreg `n` unpacks to vregs `2n` and `2n + 1`,
every element keeps its cell, and a vector's map is the same before and after.
"""

from collections.abc import Sequence

from mosaic_opt.passes.tpu.apply.builder import Builder, Node, OpTemplate
from mosaic_opt.passes.tpu.apply.sources import VregPool
from mosaic_opt.passes.tpu.planner.plans import Replication
from mosaic_opt.passes.tpu.planner.vreg_ops import WORDS, dense_array, splat, vreg_type, width_of

_COMPRESSED = ("pack_format", "#tpu.pack_format<compressed>")


def pack(b: Builder, parts: dict[int, list[Node]], element: str) -> list[Node]:
    """Returns vregs of a narrow type. The `k`th has `parts[slot][k]` in each slot that is given."""
    attributes = ("positions", dense_array(list(parts))), _COMPRESSED
    template = b.template("tpu.pack_subelements", (vreg_type(element),), attributes)
    return b.map(template, *parts.values())


def unpack_pool(
    b: Builder, pool: VregPool, narrow: str, wide: str, *, sign_extends: bool, zero_extends: bool
) -> VregPool:
    """Returns the pool that has the same elements at the same cells, converted to a 32-bit type.

    Unless `sign_extends` or `zero_extends` is set, an integer's upper bits may be anything.
    """
    width = width_of(narrow)
    packing = 32 // width
    has_equal_rows = pool.replication.same_sublanes and pool.replication.same_subelements == width

    def template_for(slot: int) -> OpTemplate:
        attributes = (
            ("index", f"{0 if has_equal_rows else slot} : i32"),  # Equal ops are recorded once.
            _COMPRESSED,
            ("integer_extended", "true" if sign_extends or zero_extends else "false"),
        )
        return b.template("tpu.unpack_subelements", (vreg_type(wide),), attributes)

    def unpack(numbers: Sequence[int]) -> list[Node]:
        packed = b.cast_all(
            pool.vregs([number // packing for number in numbers]), vreg_type(narrow)
        )
        made: dict[int, Node] = {}
        for slot in range(packing):
            members = [i for i, number in enumerate(numbers) if number % packing == slot]
            unpacked = b.map(template_for(slot), [packed[i] for i in members])
            made.update(zip(members, unpacked, strict=True))
        vregs = [made[i] for i in range(len(numbers))]
        if not zero_extends:
            return vregs
        low_bits = [splat(b, (1 << width) - 1)] * len(vregs)
        return b.map(b.template("arith.andi", (WORDS,)), vregs, low_bits)

    return VregPool(
        count=pool.count * packing,
        replication=Replication(
            same_sublanes=has_equal_rows, same_lanes=pool.replication.same_lanes
        ),
        vregs=unpack,
        price=1 + pool.price / packing,
        depth=pool.depth + 1,
    )
