"""Makes vregs from patterns. Each distinct pattern is planned once, and then stamped out."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, repeat
from typing import Any, NamedTuple, cast

from mosaic_opt.layout.tpu.patterns import Pattern, Stamp
from mosaic_opt.layout.tpu.targets import Target
from mosaic_opt.layout.tpu.vector import LANES, SUBLANES
from mosaic_opt.passes.tpu.apply.builder import Alternative, Builder, Node
from mosaic_opt.passes.tpu.apply.packing import pack
from mosaic_opt.passes.tpu.apply.runs import (
    NOT_IN_MEMORY,
    FoldedLoad,
    estimate_loads,
    fold_into_loads,
)
from mosaic_opt.passes.tpu.apply.scratch import (
    SHUFFLE_PITCH,
    Scratch,
    SublaneShuffle,
    find_shuffles,
)
from mosaic_opt.passes.tpu.apply.sources import MemoryPool, Source, VregPool
from mosaic_opt.passes.tpu.planner.planner import make_plan
from mosaic_opt.passes.tpu.planner.plans import TRANSPOSE, Replication
from mosaic_opt.passes.tpu.planner.vreg_ops import (
    BITCAST,
    WORDS,
    is_float,
    splat,
    vreg_type,
    width_of,
)


class _PoolAt(NamedTuple):
    """One of a source's pools, and the number that its first vreg has among those of them all."""

    pool: VregPool
    start: int


class Mover:
    """Records the ops that bring elements from a `Source` to their positions in vregs.

    It works on stamps. A stamp has a pattern, the result vregs that have that pattern, and a base
    for each of them: the number to add to the pattern's source vregs. Say that a pattern takes from
    vregs 0 and 1, with results `[0, 1, 2]` and bases `[0, 1, 2]`. The planner runs once, and each
    op of its plan is recorded three times, on source vregs (0, 1), (1, 2) and (2, 3).

    There is one mover for a function, and all of its vectors hold it. So it also remembers the two
    things that they share: which integers stand for masks, and the pools of constants.
    """

    def __init__(self, builder: Builder, target: Target, scratch_sublanes: int) -> None:
        self.builder = builder
        self.target = target
        self.scratch = Scratch(builder, scratch_sublanes)
        self._masks: dict[Node, Node] = {}
        self._constant_pools: dict[Node, VregPool] = {}

    def remember_masks(self, integers: list[Node], masks: list[Node]) -> None:
        """Notes that each of these vregs of all-ones and all-zeros was made from that mask."""
        self._masks.update(zip(integers, masks, strict=True))

    def original_masks(self, integers: list[Node], otherwise: list[Node]) -> list[Node]:
        """Returns the mask that each vreg was made from, or else its entry in `otherwise`."""
        return list(map(self._masks.get, integers, otherwise))

    def constant_pool(self, vreg: Node, replication: Replication) -> VregPool:
        """Returns the pool of just this vreg. Equal constants share it, and so need no blend."""
        if vreg not in self._constant_pools:
            pool = VregPool(1, replication, lambda numbers: [vreg] * len(numbers))
            self._constant_pools[vreg] = pool
        return self._constant_pools[vreg]

    def alternatives(self, source: Source, stamps: list[Stamp]) -> list[Alternative]:
        """Returns the ways to make the stamps' results, the likely cheapest first.

        Each gives the vregs in the order of their numbers, in whichever types need no cast.
        """
        moving = [stamp.pattern for stamp in stamps if not stamp.pattern.is_in_place]
        effort = sum(len(pattern.sources) * pattern.moves_per_source for pattern in moving)
        in_registers = Alternative(partial(self._gather, source, stamps, folds_loads=False), effort)
        if source.is_in_memory:
            effort = sum(estimate_loads(pattern) * pattern.moves_per_source for pattern in moving)
            by_loads = partial(self._gather, source, stamps, folds_loads=True)
            return [Alternative(by_loads, effort), in_registers]
        if not source.packs_to and self.scratch.sublanes and (shuffles := find_shuffles(stamps)):
            through_scratch = partial(self._gather_through_scratch, source, stamps, shuffles)
            return [in_registers, Alternative(through_scratch, effort)]
        return [in_registers]

    def _gather(self, source: Source, stamps: list[Stamp], folds_loads: bool) -> list[Node]:
        """Makes every result by its pattern's plan. With `folds_loads`, loads move sublanes."""
        make = self._move_and_pack if source.packs_to else self._move
        vregs: list[Any] = [None] * sum(len(stamp.results) for stamp in stamps)
        for pattern, results, bases in stamps:
            made = make(source, pattern, bases, folds_loads)
            for result, vreg in zip(results, made, strict=True):
                vregs[result] = vreg
        return vregs

    def _gather_through_scratch(
        self, source: Source, stamps: list[Stamp], shuffles: list[SublaneShuffle]
    ) -> list[Node]:
        """Makes the shuffles' results by stores and loads, where it can, and the rest as usual."""
        vregs = self._gather(source, stamps, folds_loads=False)
        for shuffle in shuffles:
            fits = len(shuffle.sources) * SHUFFLE_PITCH <= self.scratch.sublanes
            if not fits or (loads := shuffle.loads()) is None:
                continue
            ((_, pools),) = _group_by_pools(source.pools, shuffle.sources, bases=[0])
            stored = [
                pool.vregs([number - start])[0]
                for number, (pool, start) in zip(shuffle.sources, pools, strict=True)
            ]
            spill = self.scratch.spill(stored, SHUFFLE_PITCH)
            for result, run in zip(shuffle.results, loads, strict=True):
                vregs[result] = self.scratch.reload(spill, self.builder.index(run.first), run)
        return vregs

    def _move_and_pack(
        self, source: Source, pattern: Pattern, bases: list[int], folds_loads: bool
    ) -> list[Node]:
        """Returns a packed vreg for each base. The elements move while they are still words."""
        b = self.builder
        wide = vreg_type("f32") if is_float(source.packs_to) else WORDS
        parts = {
            slot: b.cast_all(self._move(source, part, bases, folds_loads), wide)
            for slot, part in enumerate(pattern.unpacked)
            if part.sources or part.has_zeros
        }
        if not parts:
            return [splat(b, 0)] * len(bases)
        return pack(b, parts, source.packs_to)

    def _move(
        self, source: Source, pattern: Pattern, bases: list[int], folds_loads: bool
    ) -> list[Node]:
        """Returns a vreg with this pattern for each base."""
        if not pattern.sources:
            return [splat(self.builder, 0)] * len(bases)
        vregs: list[Any] = [None] * len(bases)
        for members, pools in _group_by_pools(source.pools, pattern.sources, bases):
            if len(members) == len(bases):
                return self._move_from_pools(pattern, pools, bases, folds_loads)
            made = self._move_from_pools(pattern, pools, [bases[i] for i in members], folds_loads)
            for member, vreg in zip(members, made, strict=True):
                vregs[member] = vreg
        return vregs

    def _move_from_pools(
        self, pattern: Pattern, pools: list[_PoolAt], bases: list[int], folds_loads: bool
    ) -> list[Node]:
        """Does `_move` for bases at all of which `pattern.sources[i]` lies in `pools[i]`."""
        pool_of = dict(zip(pattern.sources, pools, strict=True))
        first_load = pattern.sources[-1] + 1
        loads: list[FoldedLoad] = []
        if folds_loads:
            # A memory's number is its first position in `pools`.
            memories = tuple(
                pools.index(entry) if isinstance(entry.pool, MemoryPool) else NOT_IN_MEMORY
                for entry in pools
            )
            pattern, loads = fold_into_loads(pattern, memories)

        columns, replications = [], []
        for number in pattern.sources:
            if number < first_load:
                pool, start = pool_of[number]
                columns.append(pool.vregs([base + number - start for base in bases]))
                replications.append(pool.replication)
            else:
                memory, run = loads[number - first_load]
                pool, start = pools[memory]
                shifts = [(base - start) * SUBLANES for base in bases]
                columns.append(cast(MemoryPool, pool).load(run, shifts))
                replications.append(Replication())
        return self.follow_plan(pattern, columns, tuple(replications))

    def follow_plan(
        self, pattern: Pattern, columns: list[list[Node]], replications: tuple[Replication, ...]
    ) -> list[Node]:
        """Records a pattern's plan several times over, and returns the result of each.

        `columns[i][k]` is the vreg that stands for `pattern.sources[i]` the `k`th time, and
        `replications[i]` is true of that whole column.
        """
        if pattern.is_in_place:
            return columns[0]
        b, count = self.builder, len(columns[0])
        width = 32 * LANES // pattern.sublane_size
        # The plan's values by number: a column of vregs, or one node that serves every time.
        values: list[Any] = [b.cast_all(column, WORDS) for column in columns]
        if pattern.has_zeros:
            values.append(splat(b, 0))
            zeros = Replication(
                same_sublanes=True, same_lanes=True, same_subelements=width, is_zero=True
            )
            replications = (*replications, zeros)
        plan = make_plan(pattern.key, replications, width, self.target)

        def as_column(value: list[Node] | Node) -> Iterable[Node]:
            return repeat(value, count) if isinstance(value, Node) else value

        for name, type, operands, attributes in plan.ops:
            inputs = [values[number] for number in operands]
            if name == TRANSPOSE:
                ((_, wanted),) = attributes  # Which of the block's 16 result vregs to take.
                blocks = zip(*map(as_column, inputs), strict=True)
                values.append([self.transpose_block(block)[int(wanted)] for block in blocks])
            elif all(isinstance(value, Node) for value in inputs):
                values.append(b.op(name, type, *inputs, **dict(attributes)))
            elif name == BITCAST:
                values.append(b.cast_all(inputs[0], type))
            else:
                values.append(b.map(b.template(name, (type,), attributes), *map(as_column, inputs)))
        return list(as_column(values[plan.result]))

    def transpose_block(self, vregs: Sequence[Node], element: str = "i32") -> list[Node]:
        """Takes the vregs of a 128x128 block, top to bottom, through the transpose unit."""
        b, type = self.builder, vreg_type(element)
        square = f"vector<{LANES}x{LANES}x{element}>"
        block = b.op("tpu.roll_vectors", square, *b.cast_all(vregs, type))
        block = b.op("tpu.transpose", square, block, permutation="array<i64: 1, 0>")
        count = LANES // SUBLANES * width_of(element) // 32
        return b.results(b.record_pure(b.template("tpu.unroll_vectors", (type,) * count), (block,)))


def _group_by_pools(
    pools: Sequence[VregPool], sources: Sequence[int], bases: list[int]
) -> Iterator[tuple[Sequence[int], list[_PoolAt]]]:
    """Groups a stamp's bases by the pools that its source vregs then fall in.

    Yields the positions in `bases` of each group, and the pool of each of `sources`. Over pools A
    and B of two vregs each, sources `[0, 1]` at bases `[0, 1, 2]` fall in AA, AB and BB.
    """
    if len(pools) == 1:
        yield range(len(bases)), [_PoolAt(pools[0], 0)] * len(sources)
        return
    starts = [0, *accumulate(pool.count for pool in pools)]
    groups: dict[tuple[int, ...], list[int]] = {}
    for member, base in enumerate(bases):
        pool_numbers = tuple(bisect_right(starts, base + source) - 1 for source in sources)
        groups.setdefault(pool_numbers, []).append(member)
    for pool_numbers, members in groups.items():
        yield members, [_PoolAt(pools[number], starts[number]) for number in pool_numbers]
