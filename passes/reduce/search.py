"""Tries edits on copies of a module, and keeps each one after which it is still interesting.

Each try runs the kernel, so the coarse ones go first. In a *round*, the ops that each edit applies
to are cut into some parts, and it is tried on each part. The parts get smaller from round to round,
as in delta debugging, until no edit of any single op is kept.
"""

import hashlib
import io
from collections.abc import Callable, Sequence
from functools import partial

from mosaic_opt.core.ir import erase_dead_ops, nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.passes.reduce import edits
from mosaic_opt.passes.reduce.edits import Edit

_GRID_AXES = range(6)
_FINER = 3
_GOOD_ROUND = 0.7
"""After a round that leaves less than this share of the ops, the next one is coarser again."""
_EDITS: Sequence[Edit] = (
    *(
        edits.drop_region,
        edits.inline_first,
        edits.inline_second,
        edits.drop_effect,
        edits.drop_load,
    ),
    *(edits.drop, edits.shorten_loop, *map(edits.bypass, range(3)), edits.drop_for_ones),
    edits.make_splat,
    edits.drop_function,
)


def count_ops(module: ir.Operation) -> int:
    return len(nested_ops(module))


def _is_valid(module: ir.Operation) -> bool:
    try:
        return module.verify()
    except ir.MLIRError:  # type: ignore[attr-defined]  # The bindings' stubs lack it.
        return False


def _merge_constants(module: ir.Operation) -> None:
    """Keeps one of each, at the start of its function or its launch."""
    kept: dict[tuple[ir.Block, ir.Attribute], ir.Operation] = {}
    for op in nested_ops(module):
        if op.name != "arith.constant":
            continue
        top = op
        while top.parent and top.parent.name not in (
            "func.func",
            "tt.func",
            "gpu.launch",
            "builtin.module",
        ):
            top = top.parent
        key = top.block, op.attributes["value"]
        if (first := kept.setdefault(key, op)) is not op:
            op.result.replace_all_uses_with(first.result)
            op.erase()
        elif top is not op:
            op.move_before(top)


class Reducer:
    """`best` is always valid and interesting, so the search may be stopped at any time."""

    def __init__(
        self,
        module: ir.Operation,
        is_interesting: Callable[[ir.Operation], bool],
        on_try: Callable[["Reducer"], None] = lambda reducer: None,
    ) -> None:
        self.best, self.tries = module, 0
        self._is_interesting, self._on_try = is_interesting, on_try
        self._seen: set[bytes] = set()

    def run(self) -> None:
        with self.best.context, ir.Location.unknown():
            parts = 1
            while True:
                before, size = self.best, count_ops(self.best)
                is_finest = self._one_round(parts)
                if count_ops(self.best) < _GOOD_ROUND * size:
                    parts = max(parts // _FINER, 1)
                elif not is_finest:
                    parts *= _FINER
                elif self.best is before:
                    self._try(lambda module: True)  # No edit was kept, but dead ops may still go.
                    return

    def _one_round(self, parts: int) -> bool:
        """Says whether every edit was tried on each op alone."""
        for at_once in True, False:
            for axis in _GRID_AXES:
                while self._try_on_all(edits.shorten_grid(axis, at_once=at_once)):
                    pass
        self._drop_copies()
        counts = [self._try_in_parts(edit, parts) for edit in _EDITS]
        return max(counts) <= parts

    def _drop_copies(self) -> None:
        """They can go only together with their waits, and once nothing loads what they bring."""
        ops = nested_ops(self.best)
        loaded = dict.fromkeys(edits.argument_of(ops[x]) for x in self._places(edits.drop_load))
        for argument in loaded:
            if self._try_on_all(edits.drop_synchronization):
                return
            for edit in edits.drop_for_noise, edits.drop_load:
                if self._try_on_all(edits.only_of(argument, edit)):
                    break
        self._try_on_all(edits.drop_synchronization)

    def _places(self, edit: Edit) -> list[int]:
        """Returns the numbers of the ops that an edit applies to, in pre-order."""
        copy = self.best.clone(ip=False).operation
        ops = nested_ops(copy)
        return [number for number in reversed(range(len(ops))) if edit(ops[number])][::-1]

    def _try_on_all(self, edit: Edit) -> bool:
        return self._try(partial(_apply, edit, range(count_ops(self.best))))

    def _try_in_parts(self, edit: Edit, parts: int) -> int:
        """Goes backwards, so that users go first. Returns how many ops the edit applied to."""
        places = self._places(edit)
        count = end = len(places)
        size = -(-count // parts)
        while end > 0:
            start = max(end - size, 0)
            if self._try(partial(_apply, edit, places[start:end])):
                places = self._places(edit)
            end = min(start, len(places))
        return count

    def _try(self, change: Callable[[ir.Operation], bool]) -> bool:
        module = self.best.clone(ip=False).operation
        if not change(module) or not _is_valid(module):
            return False
        erase_dead_ops(module)
        _merge_constants(module)
        module.write_bytecode(file := io.BytesIO())
        digest = hashlib.sha256(file.getvalue()).digest()
        if digest in self._seen or not _is_valid(module):
            return False
        self._seen.add(digest)
        self.tries += 1
        if is_kept := self._is_interesting(module):
            self.best = module
        self._on_try(self)
        return is_kept


def _apply(edit: Edit, places: Sequence[int], module: ir.Operation) -> bool:
    """Later and inner ops go first, so that no edit meets an op that another has erased."""
    ops = nested_ops(module)
    return sum(edit(ops[place]) for place in reversed(places)) > 0
