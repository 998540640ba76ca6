"""Translates PTX once into Python calls, as `sim/interpreter.py` does for MLIR.

A rule takes an `Instruction`, reads its modifiers, and returns the function that runs it:

    @INSTRUCTIONS.add("neg", operands="ds")
    def negate(instruction: Instruction) -> Execute:
        type = instruction.type()
        return lambda warp, x: ...

`operands` has a letter for each operand: `d` is a destination, `s` a register or a number, `l` a
list of those in braces, `v` either, `a` an address, and `t` a descriptor's address with its
coordinates. Those after a `?` are optional, and a `*` takes any. The function gets all but the
destinations, and returns those.

A modifier that the rule has not taken makes the instruction one that cannot be simulated. So none
is ever ignored in silence.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from mosaic_opt.dialects.gpu.ptx import Address, Operand, Scalar, Statement
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.elements import Array, Element, float_element, integer_element
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu.access import Space
from mosaic_opt.sim.gpu.lanes import resize, uniform
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Op
from mosaic_opt.sim.values import Value, choose, derive, join, split

Execute = Callable[..., Any]
"""Runs an instruction in the active lanes. One that can block is a generator."""
Registers = list[Any]

_FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "tf32": np.float32,
    "f64": np.float64,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
}
_TYPE = re.compile(rf"(?P<name>pred|[bsu](?:4|8|16|32|64)|{'|'.join(_FLOATS)})(?P<pair>x2)?")
_SPACES = {
    "global": Space.GLOBAL,
    "shared": Space.SHARED,
    "shared::cta": Space.SHARED,
    "shared::cluster": Space.CLUSTER,
}
SCOPES = ("cta", "cluster", "gpu", "sys")
"""We take any scope as wide enough."""


class PtxType(NamedTuple):
    """A type such as `s32`, or a pair in one register such as `bf16x2`."""

    name: str
    element: Element
    count: int = 1  # type: ignore[assignment]

    @classmethod
    def named(cls, word: str) -> "PtxType | None":
        if not (found := _TYPE.fullmatch(word)):
            return None
        name = found["name"]
        if name in _FLOATS:
            element = float_element(_FLOATS[name])
        else:
            width = 1 if name == "pred" else int(name[1:])
            element = integer_element(width, "si" if name[0] == "s" else "ui")
        return cls(name, element, 2 if found["pair"] else 1)

    @property
    def slot(self) -> int:
        """The bits that each element takes in a register. One of 6 takes a byte."""
        return 8 if self.element.width == 6 else self.element.width

    @property
    def width(self) -> int:
        return self.slot * self.count

    def unpack(self, register: Value) -> Value:
        """Returns a register's elements: (lanes, 2) for a pair, and else (lanes,)."""
        value = resize(register, self.width)
        return value if self.count == 1 else split(value, self.slot, self.count)

    def pack(self, elements: Value) -> Value:
        return elements if self.count == 1 else join(elements, self.slot)

    def map(self, function: Callable[..., Array], *registers: Value) -> Value:
        """Applies a function to the numbers in some registers, element by element."""
        element, operands = self.element, [self.unpack(register) for register in registers]
        numbers = function(*(element.number(operand.bits) for operand in operands))
        return self.pack(derive(element.bits(numbers), element.width, *operands))


class Instruction:
    """What a rule is given: the modifiers of one statement, which it takes one by one."""

    def __init__(self, op: Op, statement: Statement, opcode: Sequence[str]) -> None:
        self.op = op
        self.statement = statement
        self.opcode = ".".join(opcode)
        self.modifiers = list(statement.words[len(opcode) :])
        self.operand_kinds = "".join(map(_kind_of, statement.operands))
        self.reads_destination = False
        """A rule sets this to be given the destination too, as an accumulator needs."""

    def choice(self, *words: str) -> str | None:
        """Takes the first modifier that is one of these."""
        found = next((word for word in self.modifiers if word in words), None)
        if found is not None:
            self.modifiers.remove(found)
        return found

    def flag(self, word: str) -> bool:
        return self.choice(word) is not None

    def ignore(self, *words: str) -> None:
        """Takes the modifiers that change nothing that is simulated."""
        self.modifiers = [word for word in self.modifiers if word not in words]

    def match(self, pattern: str) -> re.Match[str]:
        """Takes the first modifier that matches a pattern. There must be one."""
        for word in self.modifiers:
            if found := re.fullmatch(pattern, word):
                self.modifiers.remove(word)
                return found
        raise self.unknown()

    def number(self, pattern: str, default: int) -> int:
        """Takes a modifier such as `x4`, if there is one, and returns the number in it."""
        if not any(re.fullmatch(pattern, word) for word in self.modifiers):
            return default
        return int(self.match(pattern)[1])

    def type(self) -> PtxType:
        type = PtxType.named(self.match(_TYPE.pattern)[0])
        assert type, "it matches the pattern"
        return type

    def space(self) -> Space:
        return _SPACES.get(self.choice(*_SPACES) or "", Space.GENERIC)

    def group(self) -> int:
        """Takes the `cta_group`."""
        return self.number(r"cta_group::([12])", default=1)

    def length(self, position: int) -> int:
        """Returns how many registers an operand has."""
        operand = self.statement.operands[position]
        return len(operand) if isinstance(operand, list) else 1

    def require(self, condition: object) -> None:
        if not condition:
            raise self.unknown()

    def require_operands(self, kinds: str) -> None:
        required, _, optional = kinds.partition("?")
        pattern = required + "".join(f"{kind}?" for kind in optional)
        pattern = pattern.replace("d", "[sl]").replace("v", "[sl]").replace("*", ".*")
        self.require(re.fullmatch(pattern, self.operand_kinds))

    def unknown(self) -> Fault:
        return Fault(f"has '{self.statement.name}' in a form that cannot be simulated")


Rule = Callable[[Instruction], Execute]


class InstructionSet:
    """The rule for each opcode. A statement has the longest one that it starts with."""

    def __init__(self) -> None:
        self.rules: dict[tuple[str, ...], tuple[Rule, str]] = {}

    def add(self, *opcodes: str, operands: str = "") -> Callable[[Rule], Rule]:
        def register(rule: Rule) -> Rule:
            self.rules.update({tuple(opcode.split(".")): (rule, operands) for opcode in opcodes})
            return rule

        return register

    def opcode_of(self, words: tuple[str, ...]) -> tuple[str, ...]:
        """Returns an empty one if there is none."""
        prefixes = (words[:length] for length in range(len(words), 0, -1))
        return next((prefix for prefix in prefixes if prefix in self.rules), ())


INSTRUCTIONS = InstructionSet()

_SPECIAL_REGISTERS: dict[str, Callable[[Warp], Value]] = {
    "%laneid": lambda warp: Value(np.arange(LANES, dtype=np.uint32)),
    "%cluster_ctarank": lambda warp: uniform(warp.block.rank),
    "%smid": lambda warp: uniform(warp.block.rank),
    **dict.fromkeys(
        ("%clock", "%clock64", "%globaltimer", "%globaltimer_lo"),
        lambda warp: uniform(warp.read_timer()),
    ),
    "%globaltimer_hi": lambda warp: uniform(0),
}


class _Step(NamedTuple):
    """One statement, ready to run."""

    execute: Execute
    sources: list[Callable[[Registers], Any]]
    destinations: list[int | list[int]]
    guard: int | None
    is_negated: bool
    can_block: bool


class Snippet:
    """The statements of one op. Its registers are a list, which starts with `$0`, `$1`, ..."""

    def __init__(
        self, op: Op, statements: Sequence[Statement], count: int, instructions: InstructionSet
    ) -> None:
        self._op = op
        self._unset = op.poison.fill((LANES,), 64, op.origin("a register that is never set"))
        self._first_values: Registers = [self._unset] * count
        self._slots: dict[Scalar, int] = {f"${number}": number for number in range(count)}
        self._steps = [self._translate(statement, instructions) for statement in statements]
        self._special = [
            (slot, _SPECIAL_REGISTERS[name])
            for name, slot in self._slots.items()
            if name in _SPECIAL_REGISTERS
        ]
        self.can_block = any(step.can_block for step in self._steps)

    def new_registers(self) -> Registers:
        return self._first_values.copy()

    def run(self, warp: Warp, registers: Registers) -> None:
        for _ in self.run_with_waits(warp, registers):
            raise AssertionError("the snippet cannot block")

    def run_with_waits(self, warp: Warp, registers: Registers) -> Blocking[None]:
        outer = warp.active
        for slot, read in self._special:
            registers[slot] = read(warp)
        for execute, sources, destinations, guard, is_negated, can_block in self._steps:
            if guard is not None:
                is_true = warp.defined(registers[guard], "a predicate") != 0
                if not (lanes := outer.where(~is_true if is_negated else is_true)):
                    continue
                warp.active = lanes
            results = execute(warp, *[fetch(registers) for fetch in sources])
            if can_block:
                results = yield from results
            if destinations:
                results = results if len(destinations) > 1 else [results]
                _assign(
                    registers, destinations, results, None if guard is None else warp.active.mask
                )
            warp.active = outer

    def _translate(self, statement: Statement, instructions: InstructionSet) -> _Step:
        opcode = instructions.opcode_of(statement.words)
        expect(opcode, f"has the instruction '{statement.name}', which cannot be simulated")
        rule, kinds = instructions.rules[opcode]
        instruction = Instruction(self._op, statement, opcode)
        instruction.require_operands(kinds)
        execute = rule(instruction)
        instruction.require(not instruction.modifiers)
        count = kinds.count("d")
        first_source = 0 if instruction.reads_destination else count
        return _Step(
            execute=execute,
            sources=list(map(self._fetcher, statement.operands[first_source:])),
            destinations=[self._slots_of(operand) for operand in statement.operands[:count]],
            guard=None if statement.guard is None else self._slot(statement.guard),
            is_negated=statement.is_negated,
            can_block=inspect.isgeneratorfunction(execute),
        )

    def _slot(self, name: Scalar) -> int:
        if name not in self._slots:
            is_foreign = (
                isinstance(name, str) and name[0] in "$%" and name not in _SPECIAL_REGISTERS
            )
            expect(not is_foreign, f"uses the register {name}, which cannot be simulated")
            self._slots[name] = len(self._first_values)
            self._first_values.append(uniform(name) if isinstance(name, int) else self._unset)
        return self._slots[name]

    def _slots_of(self, operand: Operand) -> int | list[int]:
        assert not isinstance(operand, Address), "a destination is a register"
        return list(map(self._slot, operand)) if isinstance(operand, list) else self._slot(operand)

    def _fetcher(self, operand: Operand) -> Callable[[Registers], Any]:
        if isinstance(operand, list):
            slots = list(map(self._slot, operand))
            return lambda registers: [registers[slot] for slot in slots]
        if not isinstance(operand, Address):
            return itemgetter(self._slot(operand))
        base, offset = self._fetcher(operand.base), uniform(operand.offset).bits
        if operand.coordinates is not None:
            coordinates = self._fetcher(operand.coordinates)
            return lambda registers: (base(registers), coordinates(registers))
        if not operand.offset:
            return base
        return lambda registers: derive(base(registers).bits + offset, 64, base(registers))


def _kind_of(operand: Operand) -> str:
    if isinstance(operand, Address):
        return "a" if operand.coordinates is None else "t"
    return "l" if isinstance(operand, list) else "s"


def _assign(
    registers: Registers, destinations: Sequence[Any], results: Sequence[Any], mask: Array | None
) -> None:
    """Sets registers. Under a predicate, the other lanes keep what they had."""
    for slot, result in zip(destinations, results, strict=True):
        if isinstance(slot, list):
            _assign(registers, slot, result if isinstance(result, list) else [result], mask)
            continue
        if isinstance(result, list):
            (result,) = result
        if mask is not None:
            result = choose(mask, result, resize(registers[slot], 8 * result.bits.itemsize))
        registers[slot] = result


def as_list(operand: Value | list[Value]) -> list[Value]:
    return operand if isinstance(operand, list) else [operand]


def signed(number: int, width: int = 32) -> int:
    """Reads the low bits of a number as two's complement."""
    sign = 1 << (width - 1)
    return (number & (2 * sign - 1) ^ sign) - sign
