"""Stores. Each source of the value is tried with each `Grouping`, and the cheapest is kept."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mosaic_opt.layout.tpu.patterns import PADDING, ZERO
from mosaic_opt.layout.tpu.vector import LANES
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.passes.tpu.accesses import STORES, Store
from mosaic_opt.passes.tpu.apply.builder import Alternative, Node
from mosaic_opt.passes.tpu.apply.groupings import Grouping, find_stored_sublanes
from mosaic_opt.passes.tpu.apply.lowering import Lowered, Lowering, lowers, not_canonical
from mosaic_opt.passes.tpu.apply.memory import AccessedMemory
from mosaic_opt.passes.tpu.apply.runs import run_attributes
from mosaic_opt.passes.tpu.apply.shifts import pad_and_roll
from mosaic_opt.passes.tpu.apply.vectors import MASK, Vector
from mosaic_opt.passes.tpu.planner import tables
from mosaic_opt.passes.tpu.planner.plans import Replication
from mosaic_opt.passes.tpu.planner.vreg_ops import FLAGS, WORDS, dense_array, splat


@lowers(*STORES)
def lower_store(op: Store, ctx: Lowering) -> list[Lowered]:
    stored = op.valueToStore
    memory = AccessedMemory(ctx, op, stored)
    value = ctx.vector(stored).reshape(memory.access.shape)
    flags = None  # The mask, as i32s of all ones or all zeros.
    if isinstance(op, tpu.VectorStoreOp):
        if op.add.value:
            raise not_canonical(op)
        if (stated := op.mask) is not None:
            flags = ctx.vector(stated).to_words().reshape(value.shape)

    if memory.starts_in_cover:
        if flags is None:
            flags = Vector.uniform(ctx.mover, value.shape, "i32", splat(ctx.builder, -1))
        value = _move_into_cover(memory, value, filler=PADDING)
        flags = _move_into_cover(memory, flags, filler=ZERO)
    mask = None if flags is None else flags.retype(MASK)
    if mask is not None and value.width < 32:  # A store's mask can only pick whole words.
        value, mask = _select(mask, value, memory.contents()), None
    _store_in_the_cheapest_way(ctx, memory, value, mask)
    return []


def _move_into_cover(memory: AccessedMemory, part: Vector, filler: int) -> Vector:
    """Returns a vector of the covering block's shape, with `part` where the store puts it.

    With a step of 2 and a start of 1 in a cover of 8, `abc` becomes `a.b.c...`, then `.a.b.c..`.
    """
    for dim, start in memory.starts_in_cover.items():
        size, step = memory.footprint.cells.shape[dim], memory.access.steps[dim]
        count = memory.access.shape[dim]
        spaced = tuple(
            i // step if i % step == 0 and i // step < count else filler for i in range(size)
        )
        part = pad_and_roll(part.take(dim, spaced), dim, start, filler).take(dim, range(size))
    return part


def _select(mask: Vector, new: Vector, old: Vector) -> Vector:
    """Selects between narrow elements, each in a word of its own."""
    b, layout = new.mover.builder, mask.native_layout
    operands = mask.vregs(layout), new.to_words().vregs(layout), old.to_words().vregs(layout)
    words = b.map(b.template("arith.select", (WORDS,)), *operands)
    return Vector.in_vregs(new.mover, new.shape, "i32", layout, words).truncate_words(new.element)


def _store_in_the_cheapest_way(
    ctx: Lowering, memory: AccessedMemory, value: Vector, mask: Vector | None
) -> None:
    sublanes = find_stored_sublanes(memory.footprint)
    if not sublanes.least_stores:  # It is all out of bounds.
        return

    def alternatives() -> Iterator[Alternative]:
        for source in value.sources:
            for grouping in sublanes.groupings(source):
                stamps = grouping.stamps(source.cells, source.sublane_size(value.width))
                for gather in ctx.mover.alternatives(source, stamps):
                    store = partial(_gather_and_store, ctx, memory, grouping, gather, mask)
                    yield Alternative(store, gather.effort)

    good_enough = sublanes.least_stores * (ctx.target.costs.store + value.sources[0].price)
    ctx.builder.effects += ctx.builder.cheapest(alternatives(), good_enough)


def _gather_and_store(
    ctx: Lowering,
    memory: AccessedMemory,
    grouping: Grouping,
    gather: Alternative,
    mask: Vector | None,
) -> list[Node]:
    """Makes a grouping's vregs with `gather`, and returns the ops that store them."""
    b, vregs = ctx.builder, gather.record()
    masks = None
    if mask is not None:
        masks = mask.gather(lambda source: grouping.stamps(source.cells, LANES), len(vregs))

    stores = []
    for batch in grouping.batches():
        values = [vregs[number] for number in batch.vregs]
        if batch.merge is not None:
            columns = [values, memory.load(batch.run, batch.shifts)]
            values = ctx.mover.follow_plan(batch.merge, columns, (Replication(), Replication()))

        guards = None if masks is None else [masks[number] for number in batch.vregs]
        if batch.words is not None:
            untouched = np.array(batch.run.enabled)[:, None] & ~batch.words
            edges = [tables.mask(b, batch.words, untouched)] * len(values)
            both = b.template("arith.andi", (FLAGS,))
            guards = edges if guards is None else b.map(both, guards, edges)

        optional = [] if guards is None else [guards]
        segments = "operandSegmentSizes", dense_array([1, 1, 2, len(optional)])
        template = b.template("tpu.store", (), (*run_attributes(batch.run), segments))
        values = b.cast_all(values, memory.vreg_type)
        addresses = memory.address_operands(batch.run, batch.shifts)
        stores += b.record_all(template, zip(values, *addresses, *optional, strict=True))
    return stores
