"""Translates each function once into lists of Python calls, by the rules that it is given.

Every *rule* has the signature `rule(op: Op) -> Compute`. It is called once for each op in the IR,
reads the op's types and attributes, and returns the function that is called each time the op runs.
Every such function has the signature `compute(frame, *operands)`.

>>> from mosaic_opt.sim.values import derive
>>> rules = RuleSet()
>>> @rules.add("arith.negf")
... def negate(op: Op) -> Compute:
...     element = op.result.element  # Read once, however often the op runs.
...     def compute(frame: Frame, x: Value) -> Value:
...         return derive(element.bits(-element.number(x.bits)), element.width, x)
...     return compute

A rule or a compute raises `Fault` for what the kernel did wrong. Any other error in one is a bug of
ours, and becomes an `InternalError` at the op. The interpreter knows no chip: a backend gives it
rules, a reader for its types, and agents to run as.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from mosaic_opt.core.ir import functions, holds_numbers
from mosaic_opt.mlir import ir
from mosaic_opt.sim.bounds import BoundsRecovery
from mosaic_opt.sim.elements import Array, Type, read_builtin_type
from mosaic_opt.sim.errors import PROGRAMMING_ERRORS, Fault, Report, Site, raise_fault
from mosaic_opt.sim.poison import Origin, Poison
from mosaic_opt.sim.regions import (
    FRAME_SLOT,
    Block,
    Compute,
    Frame,
    Function,
    Instruction,
    Jump,
    Region,
    Results,
)
from mosaic_opt.sim.rules import RuleSet
from mosaic_opt.sim.values import Value

__all__ = ["Compute", "Frame", "Function", "Interpreter", "Jump", "Op", "Results", "RuleSet"]

MAX_REGION_DEPTH = 100
"""Each level takes several of the 1,000 nested calls that Python allows."""

ViewT = TypeVar("ViewT", covariant=True)


class Wrapper(Protocol):
    """Puts a compute of its own around an op's. Those of `sim/observers` are such."""

    def wrap(self, op: "Op", compute: Compute) -> Compute: ...


class Interpreter:
    """A module's functions, each translated when it is first needed."""

    def __init__(
        self,
        module: ir.Operation,
        rules: RuleSet,
        poison: Poison,
        *,
        read_type: Callable[[ir.Type], Type] = read_builtin_type,
        source_name: str = "<kernel>",
        report: Report = raise_fault,
        checks_loads: bool = True,
        observers: Sequence[Wrapper] = (),
    ) -> None:
        """`source_name` is what an internal error calls the kernel, if its op has no location.

        Without `checks_loads`, a load out of bounds gives undefined data; see `bounds.py`.
        """
        self.report = report
        self.recover = BoundsRecovery(poison, report, checks_loads=checks_loads)
        self.rules = rules
        self.observers = observers
        self.poison = poison
        self.source_name = source_name
        self.definitions = functions(module)
        self.declared: dict[Hashable, dict[ir.Value, None]] = defaultdict(dict)
        """The ordered set of values that stand for each allocation, by the allocation's key."""
        self.allocated_bytes = 0
        """The room that rules have given out, for a backend whose allocations have addresses."""
        self._read_type = read_type
        self._functions: dict[str, Function] = {}
        self._types: dict[ir.Type, Type] = {}

    def function(self, name: str) -> Function:
        if name not in self._functions:
            if name not in self.definitions:
                raise Fault(f"needs the function '{name}', which has no body in this module")
            self._functions[name] = _Translator(self).translate_function(self.definitions[name])
        return self._functions[name]

    def excerpt(
        self, ops: Iterable[ir.OpView], inputs: Sequence[ir.Value], outputs: Sequence[ir.Value]
    ) -> Function:
        """Returns some ops as a function, which takes the values that they need from elsewhere."""
        return _Translator(self).translate_excerpt(ops, inputs, outputs)

    def type(self, type: ir.Type) -> Type:
        """Returns the simulator's form of an MLIR type."""
        if (known := self._types.get(type)) is None:
            known = self._types[type] = self._read_type(type)
        return known


class _Translator:
    """Translates one function, and gives each of its SSA values a slot in the frame."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter = interpreter
        self._slots: dict[ir.Value, int] = {}
        self._depth = 0
        self._reads: list[int] = []
        """Every slot read so far, in order. An op's reads include those inside its regions."""

    def translate_function(self, function: ir.Operation) -> Function:
        body = self.translate_region(function.regions[0])
        return Function(body, slot_count=FRAME_SLOT + 1 + len(self._slots))

    def translate_excerpt(
        self, ops: Iterable[ir.OpView], inputs: Sequence[ir.Value], outputs: Sequence[ir.Value]
    ) -> Function:
        block = Block([self._slot(value) for value in inputs], list(map(self._translate_op, ops)))
        slots = [self._slot(value) for value in outputs]

        def leave(frame: Frame) -> list[Any]:
            return [frame[slot] for slot in slots]

        site = block.instructions[-1].site if block.instructions else None
        block.instructions.append(Instruction(leave, _fetch_frame, [], [], cast(Site, site)))
        body = Region([block], self.interpreter.source_name)
        return Function(body, slot_count=FRAME_SLOT + 1 + len(self._slots))

    def translate_region(self, region: ir.Region) -> Region:
        self._depth += 1
        if self._depth > MAX_REGION_DEPTH:
            raise Fault(f"is nested more than {MAX_REGION_DEPTH} regions deep, which is the limit")
        is_alone = len(region.blocks) == 1
        blocks = [self._translate_block(block, is_alone) for block in region.blocks]
        self._depth -= 1
        return Region(blocks, self.interpreter.source_name, self.interpreter.recover)

    def _translate_block(self, source: ir.Block, is_alone: bool) -> Block:
        """Only a block that is alone in its region knows the last use of each of its results."""
        block = Block([self._slot(argument) for argument in source.arguments])
        last_use: dict[int, Instruction] = {}
        for op in source.operations:
            first_read = len(self._reads)
            instruction = self._translate_op(op)
            block.instructions.append(instruction)
            for slot in self._reads[first_read:]:
                if slot in last_use:
                    last_use[slot] = instruction
            if is_alone:
                for slot in instruction.outputs:
                    last_use[slot] = instruction
        for slot, instruction in last_use.items():
            if slot not in instruction.outputs:
                instruction.dead.append(slot)
        return block

    def _translate_op(self, view: ir.OpView) -> Instruction:
        source = view.operation
        site = Site.of(source)
        inputs = [self._slot(operand) for operand in source.operands]
        self._reads += inputs
        try:
            rule = self.interpreter.rules.get(site.name)
            if rule is None:
                raise Fault("cannot be simulated")
            op: Op = Op(view, site, self)
            compute = rule(op)
            for observer in self.interpreter.observers:
                compute = observer.wrap(op, compute)
        except Fault as fault:
            fault.site = fault.site or site
            raise
        except PROGRAMMING_ERRORS as error:
            raise site.internal_error(error, self.interpreter.source_name) from error
        fetch = itemgetter(FRAME_SLOT, *inputs) if inputs else _fetch_frame
        outputs = [self._slot(result) for result in source.results]
        return Instruction(compute, fetch, outputs, dead=[], site=site)

    def _slot(self, value: ir.Value) -> int:
        return self._slots.setdefault(value, FRAME_SLOT + 1 + len(self._slots))


def _fetch_frame(frame: Frame) -> Sequence[Any]:
    return (frame,)


class Op(Generic[ViewT]):
    """What a rule is given: one op of the IR. `Op[arith.CmpFOp]` says which class `view` has."""

    def __init__(self, view: ir.OpView, site: Site, translator: _Translator) -> None:
        self.view = cast(ViewT, view)
        """The op as its generated class, which names its operands and attributes."""
        self.source = view.operation
        self.site = site
        self.name = site.name
        self.interpreter = translator.interpreter
        self.poison = translator.interpreter.poison
        self._translator = translator

    # For the rule.

    def type(self, value: ir.Value) -> Type:
        """Returns the type of an operand or a result."""
        return self.interpreter.type(value.type)

    @cached_property
    def operands(self) -> list[Type]:
        """The types of all the operands, for an op that treats them alike."""
        return [self.type(operand) for operand in self.source.operands]

    @cached_property
    def results(self) -> list[Type]:
        return [self.type(result) for result in self.source.results]

    @cached_property
    def result(self) -> Type:
        """The type of the first result."""
        return self.results[0]

    @property
    def has_numbers(self) -> bool:
        """Whether it has results, and each is a number or an array of them."""
        types = self.source.results.types
        return bool(types) and all(map(holds_numbers, types))

    def translate(self, region: ir.Region) -> Region:
        """Returns one of the op's regions, ready to run."""
        return self._translator.translate_region(region)

    def bind(self, compute: Compute, *operands: ir.Value | Iterable[ir.Value] | None) -> Compute:
        """Returns a compute that calls `compute` with the frame and just these operands.

        Name them by `view`, as in `op.bind(load, op.view.base, op.view.indices, op.view.mask)`. A
        variadic operand arrives as a sequence, and an optional one that is absent as None.
        """
        position = {operand: number for number, operand in enumerate(self.source.operands)}
        pickers = [_picker(operand, position) for operand in operands]
        return lambda frame, *values: compute(frame, *[pick(values) for pick in pickers])

    def origin(self, what: str) -> Origin:
        """Returns the origin of undefined data that comes from `what` of this op."""
        return Origin(f"{what} of '{self.name}'", self.site)

    # For the compute. Each reports a `Fault` that names `role`, if the value is undefined.

    def integer(self, value: Value, role: str = "an index") -> int:
        """Returns a scalar of at least 8 bits as a signed number."""
        bits = self.poison.require(value, role)
        number, width = int(bits), 8 * int(bits.itemsize)
        sign = number >> (width - 1)
        return number - (sign << width)

    def integers(self, values: Iterable[Value], role: str = "an index") -> list[int]:
        return [self.integer(value, role) for value in values]

    def mask(self, value: Value, role: str = "a mask") -> Array:
        """Returns a value of `i1` elements as booleans."""
        return self.poison.require(value, role).view(np.bool_)


def _picker(
    operand: ir.Value | Iterable[ir.Value] | None, position: dict[ir.Value, int]
) -> Callable[[Sequence[Any]], Any]:
    """Returns a function that takes one named operand from the values of all an op's operands."""
    if operand is None:
        return lambda values: None
    if isinstance(operand, ir.Value):
        return itemgetter(position[operand])
    numbers = [position[member] for member in operand]
    if len(numbers) > 1:
        return itemgetter(*numbers)
    # Given one number, `itemgetter` would return no sequence.
    return itemgetter(slice(numbers[0], numbers[0] + 1) if numbers else slice(0))
