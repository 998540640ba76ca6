"""One call of a kernel: its operands in, the grid, and its results out."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import mosaic_opt.sim.ops  # noqa: F401  # It registers the rules.
from mosaic_opt.dialects.tpu.convention import Signature
from mosaic_opt.mlir import ir
from mosaic_opt.sim import arrays
from mosaic_opt.sim.elements import I32, Array, Type
from mosaic_opt.sim.errors import Fault, Site, spell_index
from mosaic_opt.sim.machine import Core
from mosaic_opt.sim.memory import Box, Buffer
from mosaic_opt.sim.operands import Operand, as_array, match, mismatch
from mosaic_opt.sim.poison import Poison
from mosaic_opt.sim.program import Program
from mosaic_opt.sim.values import Value
from mosaic_opt.sim.views import View
from mosaic_opt.sim.windows import IndexMap, Pipeline

Step = tuple[int, ...]


@dataclass(frozen=True)
class Settings:
    track_poison: bool
    seed: int
    max_steps: int
    log: Callable[[str], None]
    progress: Callable[[Iterable[Step], int], Iterable[Step]] | None = None
    """Wraps the grid's steps, given how many there are."""


class Launch:
    def __init__(self, module: ir.Operation, function: ir.Operation, settings: Settings) -> None:
        self.signature, self.settings, self.site = (
            Signature.of(function),
            settings,
            Site.of(function),
        )
        poison = Poison(settings.track_poison, settings.seed)
        self.program = Program(module, poison)
        self.core = Core(poison, settings.seed, settings.max_steps, settings.log)
        self.body = self.program.function(ir.StringAttr(function.attributes["sym_name"]).value)
        self._wholes: dict[str, View] = {}
        self._dtypes: dict[str, np.dtype] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._prefetched: list[View] = []

    def complete(self, given: Mapping[str, Array], seed: int) -> dict[str, Array]:
        """The given arrays, and made-up ones for the rest. An operand spans the blocks visited."""
        operands = match(self.signature, given)
        unknown = [
            each
            for each in operands
            if each.name not in given
            and (
                each.role in ("grid bound", "scalar prefetch")
                or (None in each.type.shape and not each.window)
            )
        ]
        if unknown:
            names = ", ".join(f"{each.name} ({each.role})" for each in unknown)
            raise mismatch(
                f"cannot make up {names}: only the caller knows them; give them with --args",
                unknown,
            )
        self._begin(operands, given)
        made = {}
        for number, each in enumerate(operands):
            if each.name in given:
                made[each.name] = given[each.name]
                continue
            shape = self._span(each) if each.window else each.type.shape
            View.extent(Type(each.type.element), shape)
            if each.role == "output":
                made[each.name] = np.zeros(shape, arrays.result_dtype(each.type.element, None))
            else:
                made[each.name] = arrays.made_up(
                    shape, each.type.element, np.random.default_rng([seed, number])
                )
        return made

    def run(self, given: Mapping[str, Array]) -> dict[str, Array]:
        operands = match(self.signature, given)
        if missing := [each.name for each in operands if each.name not in given]:
            remedy = "give them with --args, or have them made up with --random"
            raise mismatch(f"the operands lack {', '.join(missing)}; {remedy}", operands)
        self._begin(operands, given)
        views, pipelines = [], []
        for each in operands[len(operands) - len(self.signature.operands) :]:
            if each.window is None:
                views.append(self._bind(each, given, in_place=True))
            else:
                index_map = IndexMap(self.program, each.name, each.window)
                pipelines.append(Pipeline(self.core, each, self._bind(each, given), index_map))
                views.append(pipelines[-1].view)
        self._run_grid(views, pipelines)
        return {each.name: self._result(each) for each in operands if each.role == "output"}

    def _begin(self, operands: list[Operand], given: Mapping[str, Array]) -> None:
        """Takes the operands that the grid and the index maps depend on."""
        bounds = []
        for each in operands:
            if each.role == "grid bound":
                bounds.append(int(I32.signed(self._bind(each, given).read_all().bits)))
                if bounds[-1] < 0:
                    raise Fault(f"{each.name} is a grid bound, and cannot be {bounds[-1]}")
        self.core.grid = tuple(
            bounds.pop(0) if size is None else size for size in self.signature.grid
        )
        prefetch = [each for each in operands if each.role == "scalar prefetch"]
        self._prefetched = [self._bind(each, given, in_place=True) for each in prefetch]

    def _bind(self, operand: Operand, given: Mapping[str, Array], in_place: bool = False) -> View:
        """Puts an array in memory. With `in_place`, the view has the type of the argument."""
        array, type = as_array(operand.name, given), operand.type
        shape, width = operand.whole_shape(array), type.element.width
        self._dtypes[operand.name] = arrays.result_dtype(type.element, array.dtype)
        buffer = Buffer(
            operand.name, Value(arrays.to_bits(operand.name, array, type.element)), width
        )
        view = whole = View.over(buffer, replace(type, layout=None), shape)
        if in_place and type.layout is not None:
            padded = tuple(
                size if want is None else want for size, want in zip(shape, type.shape, strict=True)
            )
            view = self.core.allocate(
                operand.name, type, padded, None, f"the tile padding of {operand.name}"
            )
            view.copy_from(whole)
            whole = view.slice((0,) * len(shape), shape)
        self._wholes[operand.name] = whole
        self._shapes[operand.name] = array.shape
        return view

    def _steps(self) -> Iterator[Step]:
        """Row-major, but with each core's steps together."""
        grid, semantics = self.core.grid, self.signature.semantics
        order = sorted(
            range(len(grid)), key=lambda dim: not str(semantics[dim]).endswith("core_parallel")
        )
        for count in range(math.prod(grid)):
            step = [0] * len(grid)
            for dim in reversed(order):
                count, step[dim] = divmod(count, grid[dim])
            yield tuple(step)

    def _span(self, operand: Operand) -> tuple[int, ...]:
        window = operand.window
        if window is None:
            return operand.type.shape
        index_map, ends = IndexMap(self.program, operand.name, window), list(window.shape)
        for step in self._steps():
            self.core.step, self.core.loop_steps = step, 0
            start = index_map.start(
                index_map.index(self.core, [*_indices(step), *self._prefetched])
            )
            ends = [
                max(end, i + size) for end, i, size in zip(ends, start, window.shape, strict=True)
            ]
        self.core.step = ()
        high = window.padding[1] if window.padding else [0] * len(ends)
        return tuple(max(end - after, 1) for end, after in zip(ends, high, strict=True))

    def _run_grid(self, views: list[View], pipelines: list[Pipeline]) -> None:
        core, semantics = self.core, self.signature.semantics
        steps: Iterable[Step] = self._steps()
        if self.settings.progress:
            steps = self.settings.progress(steps, math.prod(core.grid))

        def along(kind: str, numbers: Step, default: int) -> int:
            return numbers[semantics.index(kind)] if kind in semantics else default

        def place(step: Step) -> tuple[int, int]:
            return along("core_parallel", step, 0), along("subcore_parallel", step, 0)

        core.subcore_count = along("subcore_parallel", core.grid, 1)
        for (core.core_id, core.subcore_id), own_steps in itertools.groupby(steps, place):
            scratch = [
                self._scratch(number, each) for number, each in enumerate(self.signature.scratch)
            ]
            for core.step in own_steps:
                core.loop_steps, leading = 0, [*_indices(core.step), *self._prefetched]
                for pipeline in pipelines:
                    pipeline.advance(leading)
                core.run(self.body.call(core, [*leading, *views, *scratch]))
            for pipeline in pipelines:
                pipeline.flush()
            core.step = ()
            core.release_semaphores(0, self.site)
            core.singletons.clear()

    def _scratch(self, number: int, argument: ir.BlockArgument) -> View:
        type = Type.of(argument.type)
        if None in type.shape:
            raise Fault(f"scratch operand {number} needs a static shape")
        return self.core.allocate(f"scratch operand {number}", type, type.shape, None)

    def _result(self, operand: Operand) -> Array:
        whole, element = self._wholes.pop(operand.name), operand.type.element
        if operand.type.layout is not None and operand.window is None:
            plain = Buffer(
                operand.name, Value(np.zeros(whole.shape, element.storage)), element.width
            )
            tiled, whole = whole, View.over(plain, Type(element), whole.shape)
            whole.copy_from(tiled)
        size = math.prod(whole.shape)
        value = whole.buffer.read(Box(0, (size,), (1,)), element.width, final=True).reshape(
            whole.shape
        )
        if value.shadow is not None:
            raise self._undefined_output(operand.name, value.shadow)
        bits = value.bits if value.bits.flags.writeable else value.bits.copy()
        return arrays.from_bits(bits, element, self._dtypes[operand.name]).reshape(
            self._shapes[operand.name]
        )

    def _undefined_output(self, name: str, shadow: Array) -> Fault:
        first = np.unravel_index(np.argmax(shadow != 0), shadow.shape)
        count = (
            f"{np.count_nonzero(shadow)} of {shadow.size} elements, first at {spell_index(first)}"
        )
        notes = [self.core.poison.note(shadow)]
        if stored := self.core.stored_poison.get(int(shadow[first]) >> 32):
            fault = Fault(f"stores undefined data that reaches {name}: {count}", notes, stored[0])
            fault.step = stored[1]
            return fault
        return Fault(f"undefined data reaches {name}: {count}", notes)


def _indices(step: Step) -> list[Any]:
    return [Value(I32.bits(index)) for index in step]
