"""Translates each region once into a list of Python calls, and runs such lists.

A *rule* is given an `Op`, does all that it can ahead of time, and returns the function that
computes the results from the operands. That function is a generator if the op can block.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.core.ir import functions
from mosaic_opt.mlir import ir
from mosaic_opt.sim.elements import Array, Type, element
from mosaic_opt.sim.errors import Fault, Site
from mosaic_opt.sim.poison import Origin, Poison
from mosaic_opt.sim.tpu.core import Core
from mosaic_opt.sim.tpu.semaphores import Blocking
from mosaic_opt.sim.values import Value

MAX_REGION_DEPTH = 100

Compute = Callable[..., Any]
Rule = Callable[["Op"], Compute]
RULES: dict[str, Rule] = {}


def runs(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


class Frame(list[Any]):
    """The values of one call of a function, by slot."""

    core: Core


class Step(NamedTuple):
    compute: Compute
    blocks: bool
    inputs: list[int]
    outputs: list[int]
    dead: list[int]
    """The slots that no later step reads."""
    site: Site


@dataclass
class Block:
    arguments: list[int]
    steps: list[Step] = field(default_factory=list)


class Jump(NamedTuple):
    """What a branch gives."""

    block: int
    arguments: Sequence[Any]


@dataclass
class Region:
    blocks: list[Block]

    def run(self, frame: Frame, arguments: Sequence[Any] = ()) -> Blocking[Sequence[Any]]:
        """Returns the operands of the terminator that leaves the region."""
        block, core = self.blocks[0], frame.core
        while True:
            for slot, argument in zip(block.arguments, arguments, strict=True):
                frame[slot] = argument
            try:
                for compute, blocks, inputs, outputs, dead, site in block.steps:
                    core.site = site
                    result = compute(*[frame[slot] for slot in inputs])
                    if blocks:
                        result = yield from result
                    for slot in dead:
                        frame[slot] = None
                    if len(outputs) == 1 and not blocks:
                        frame[outputs[0]] = result
                    elif outputs:
                        for slot, each in zip(outputs, result, strict=True):
                            frame[slot] = each
            except Fault as fault:
                fault.site = fault.site or site
                raise
            except (ArithmeticError, IndexError, TypeError, ValueError) as error:
                # Verifiers leave some shapes and attributes unchecked, and numpy finds them.
                raise Fault(
                    f"has operands or attributes that do not agree: {error}", site=site
                ) from error
            if not isinstance(result, Jump):
                return result  # type: ignore[no-any-return]
            block, arguments = self.blocks[result.block], result.arguments


@dataclass
class Function:
    body: Region
    slot_count: int

    def call(self, core: Core, arguments: Sequence[Any]) -> Blocking[Sequence[Any]]:
        frame = Frame([None] * self.slot_count)
        frame[_FRAME_SLOT], frame[_CORE_SLOT], frame.core = frame, core, core
        try:
            return (yield from self.body.run(frame, arguments))
        finally:
            frame.clear()


class Program:
    """A module's functions, each translated when it is first needed."""

    def __init__(self, module: ir.Operation, poison: Poison) -> None:
        self.poison, self.definitions = poison, functions(module)
        self.declared: dict[Hashable, dict[ir.Value, None]] = defaultdict(dict)
        """The values that stand for each allocation, by its key."""
        self._functions: dict[str, Function] = {}
        self._types: dict[ir.Type, Type] = {}

    def function(self, name: str) -> Function:
        if name not in self._functions:
            if name not in self.definitions:
                raise Fault(f"needs the function '{name}', which has no body in this module")
            translator = _Translator(self)
            body = translator.region(self.definitions[name].regions[0])
            self._functions[name] = Function(body, len(translator.slots) + _FIRST_SLOT)
        return self._functions[name]

    def type(self, type: ir.Type) -> Type:
        if (known := self._types.get(type)) is None:
            known = self._types[type] = Type.of(type)
        return known


_FRAME_SLOT, _CORE_SLOT, _FIRST_SLOT = range(3)


class _Translator:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.slots: dict[ir.Value, int] = {}
        self._depth = 0
        self._used: list[int] = []
        """Every slot read so far, in order."""

    def slot(self, value: ir.Value) -> int:
        return self.slots.setdefault(value, len(self.slots) + _FIRST_SLOT)

    def region(self, region: ir.Region) -> Region:
        self._depth += 1
        if self._depth > MAX_REGION_DEPTH:
            raise Fault(f"is nested more than {MAX_REGION_DEPTH} regions deep, which is the limit")
        blocks = [self._block(block, alone=len(region.blocks) == 1) for block in region.blocks]
        self._depth -= 1
        return Region(blocks)

    def _block(self, source: ir.Block, alone: bool) -> Block:
        block = Block([self.slot(argument) for argument in source.arguments])
        last_use: dict[int, Step] = {}
        for op in source.operations:
            first_use = len(self._used)
            block.steps.append(step := self._step(op.operation))
            last_use.update((slot, step) for slot in self._used[first_use:] if slot in last_use)
            last_use.update(dict.fromkeys(step.outputs if alone else (), step))
        for slot, step in last_use.items():
            if slot not in step.outputs:
                step.dead.append(slot)
        return block

    def _step(self, source: ir.Operation) -> Step:
        site = Site.of(source)
        inputs = [self.slot(operand) for operand in source.operands]
        self._used += inputs
        try:
            if site.name not in RULES:
                raise Fault("cannot be simulated")
            compute = RULES[site.name](Op(source, site, self))
        except Fault as fault:
            fault.site = fault.site or site
            raise
        code = getattr(compute, "__code__", None)
        first = code.co_varnames[0] if code and code.co_argcount else None
        context = {"frame": [_FRAME_SLOT], "core": [_CORE_SLOT]}.get(first or "", [])
        outputs = [self.slot(result) for result in source.results]
        return Step(
            compute, inspect.isgeneratorfunction(compute), context + inputs, outputs, [], site
        )


class Op:
    """What a rule knows. A function whose first parameter is `core` or `frame` is given that."""

    def __init__(self, source: ir.Operation, site: Site, translator: _Translator) -> None:
        self.source, self.site, self._translator = source, site, translator
        self.name = site.name
        self.program, self.poison = translator.program, translator.program.poison

    @cached_property
    def operands(self) -> list[Type]:
        return [self.program.type(operand.type) for operand in self.source.operands]

    @cached_property
    def results(self) -> list[Type]:
        return [self.program.type(result.type) for result in self.source.results]

    @property
    def result(self) -> Type:
        return self.results[0]

    def region(self, number: int) -> Region:
        return self._translator.region(self.source.regions[number])

    def attribute(self, key: str, default: Any = None) -> Any:
        """Numbers, flags, strings and lists as Python's, types as elements, and enums by name."""
        attribute = self.source.attributes.get(key)
        return default if attribute is None else _plain(attribute)

    def splitter(self) -> Callable[[Sequence[Any]], list[Sequence[Any]]]:
        """Cuts the operands of an op with segments into their groups."""
        ends = np.cumsum(self.attribute("operandSegmentSizes")).tolist()
        cuts = list(map(slice, [0, *ends], ends))
        return lambda operands: [operands[cut] for cut in cuts]

    def origin(self, what: str) -> Origin:
        return Origin(f"{what} of '{self.name}'", self.site)

    def integer(self, value: Value, role: str = "an index") -> int:
        """A defined scalar of at least 8 bits, as a signed number."""
        bits = self.poison.require(value, role)
        number, width = int(bits), 8 * int(bits.itemsize)
        return number - (number >> width - 1 << width)

    def integers(self, values: Sequence[Value], role: str = "an index") -> list[int]:
        return [self.integer(value, role) for value in values]

    def mask(self, value: Value, role: str = "a mask") -> Array:
        return self.poison.require(value, role).view(np.bool_)


def _plain(attribute: ir.Attribute) -> Any:
    if isinstance(attribute, ir.BoolAttr | ir.IntegerAttr | ir.StringAttr | ir.FlatSymbolRefAttr):
        return attribute.value
    if isinstance(attribute, ir.DenseI32ArrayAttr | ir.DenseI64ArrayAttr | ir.DenseBoolArrayAttr):
        return list(attribute)
    if isinstance(attribute, ir.ArrayAttr):
        return [_plain(each) for each in attribute]
    if isinstance(attribute, ir.TypeAttr):
        return element(str(attribute.value))
    return str(attribute).rpartition("<")[2].removesuffix(">")
