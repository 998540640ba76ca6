"""Tries edits on copies of a module, and keeps each one after which it is still interesting.

It goes from the coarse edits to the fine ones, since each try runs the kernel. An edit is tried on
many ops at once, then on half as many, and so on, as in delta debugging.
"""

import hashlib
from collections.abc import Callable

from mosaic_opt.core.ir import erase_dead_ops, nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.passes.reduce import edits
from mosaic_opt.passes.reduce.edits import Edit

_GRID_AXES = range(6)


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
            self._try(lambda module: True)
            while True:
                before = self.best
                self._one_round()
                if self.best is before:
                    return

    def _one_round(self) -> None:
        for at_once in True, False:
            for axis in _GRID_AXES:
                while self._sweep(edits.shorten_grid(axis, at_once=at_once)):
                    pass
        edit: Edit
        for edit in edits.drop_effect, edits.inline_first, edits.inline_second, edits.drop:
            self._sweep(edit)
        while self._sweep(edits.shorten_loop):
            pass
        for edit in *map(edits.bypass, range(3)), edits.drop_for_ones, edits.drop_function:
            self._sweep(edit)

    def _places(self, edit: Edit) -> list[int]:
        """Returns the numbers of the ops that an edit applies to, in pre-order."""
        copy = self.best.clone(ip=False).operation
        ops = nested_ops(copy)
        places = [number for number in reversed(range(len(ops))) if edit(ops[number])]
        return places[::-1]

    def _sweep(self, edit: Edit) -> bool:
        """Says whether the edit has helped anywhere. It goes backwards, so that users go first."""
        before, places = self.best, self._places(edit)
        size = len(places)
        while size:
            end = len(places)
            while end > 0:
                chunk, start = places[max(end - size, 0) : end], max(end - size, 0)
                if self._try(lambda module, chunk=chunk: _apply(edit, module, chunk)):  # type: ignore[misc]
                    places = self._places(edit)
                end = min(start, len(places))
            size = min(size, len(places)) // 2 if size > 1 else 0
        return self.best is not before

    def _try(self, change: Callable[[ir.Operation], bool]) -> bool:
        module = self.best.clone(ip=False).operation
        if not change(module) or not _is_valid(module):
            return False
        erase_dead_ops(module)
        _merge_constants(module)
        digest = hashlib.sha256(str(module).encode()).digest()
        if digest in self._seen or not _is_valid(module):
            return False
        self._seen.add(digest)
        self.tries += 1
        if is_kept := self._is_interesting(module):
            self.best = module
        self._on_try(self)
        return is_kept


def _apply(edit: Edit, module: ir.Operation, places: list[int]) -> bool:
    """Later and inner ops go first, so that no edit meets an op that another has erased."""
    ops = nested_ops(module)
    return sum(edit(ops[place]) for place in reversed(places)) > 0
