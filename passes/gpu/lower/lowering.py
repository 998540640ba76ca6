"""What a rule works with: the registers of each old vector, and a writer that knows the kernel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from mosaic_opt.core.ir import AnyOp, Shape, element_type, is_vector, shape_of
from mosaic_opt.dialects.gpu.layouts import read_layout
from mosaic_opt.layout.gpu.registers import (
    SPLAT,
    THREADS,
    LayoutError,
    Table,
    find_sources,
)
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir import ir
from mosaic_opt.passes.divisibility import Divisibility, Promise
from mosaic_opt.passes.gpu.lower.descriptors import Descriptors
from mosaic_opt.passes.gpu.lower.threads import Threads, shuffle
from mosaic_opt.passes.gpu.lower.writer import (
    Constants,
    Element,
    Flag,
    Int,
    Refusal,
    Writer,
    bit_width,
    elements_of,
    elements_per_word,
    require,
)

NOT_INFERRED = "lower the dump that JAX writes after its layout inference"


@dataclass(frozen=True)
class Registers:
    """A vector, as each thread of a warpgroup holds it."""

    table: Table
    elements: Sequence[Element]
    """One for each entry in a thread's part of the table."""
    is_splat: bool = False
    """Whether the one element stands for all of the vector's."""
    is_in_flight: bool = False
    """Whether a `wgmma` wrote it last, so that a wait may lie between there and its use."""

    @property
    def type(self) -> ir.Type:
        return element_type(self.elements[0].source)

    @classmethod
    def splat(cls, element: Element) -> "Registers":
        return cls(SPLAT.table(()), [element], is_splat=True)

    @classmethod
    def of(cls, table: Table, values: Sequence[ir.Value]) -> "Registers":
        """Takes the values that `Lowering.vectors` gives, or scalars."""
        return cls(table, elements_of(*values), is_splat=not table.any())


@dataclass
class KernelState:
    """What the rules share while one kernel is lowered."""

    threads: Threads
    constants: Constants
    descriptors: Descriptors
    buffers: dict[ir.Value, int]
    """The number of each of the kernel's operands and results."""
    lower_ops: Callable[[Sequence[ir.OpView]], None]
    """Applies the rules to some ops of one block, in their order."""
    vectors: dict[ir.Value, Registers] = field(default_factory=dict)
    allocations: dict[ir.Value, ir.Value] = field(default_factory=dict)
    """The address that each `tmem_alloc` has got."""
    promises: dict[ir.Value, int] = field(default_factory=dict)
    """The number that `assume_multiple` says divides a value."""
    is_per_warp: bool = False
    """Whether the ops at hand were inside a `warp_map`."""


class Lowering(Writer):
    """Writes what takes the place of one old op, ahead of it."""

    def __init__(self, old: AnyOp, kernel: KernelState) -> None:
        super().__init__(old, kernel.constants)
        self.kernel = kernel
        self.threads = kernel.threads
        self._numbers: dict[bytes, Int] = {}

    def only_if(self, flag: Flag) -> "Lowering":
        """Returns a writer of ops that only the threads with the flag set run."""
        return self if flag is True else Lowering(self.guard(flag), self.kernel)

    @property
    def is_leader(self) -> Flag:
        """Whether this is the one thread that acts for its warpgroup, or its warp."""
        return self.threads.leads_warp if self.kernel.is_per_warp else self.threads.leads_warpgroup

    def synchronize(self) -> None:
        """Waits for the rest of the warpgroup, or of the warp. Barrier 0 is the whole block's."""
        if self.kernel.is_per_warp:
            self.create("nvvm.bar.warp.sync", [], [self.value(-1)], {})
        else:
            self.ptx(f"bar.sync ?, {THREADS};", self.add(self.threads.warpgroup, 1))

    def by_thread(self, numbers: np.ndarray) -> Int:
        """Gives each thread its own of 128 numbers."""
        key = numbers.astype(np.int64).tobytes()
        if key not in self._numbers:
            self._numbers[key] = self.threads.look_up(self, numbers)
        return self._numbers[key]

    def divisor(self, index: Int) -> int:
        """Returns a number that is known to divide an index of the old ops."""
        if isinstance(index, int):
            return abs(index)
        promises = self.kernel.promises

        def read_promise(op: ir.OpView) -> Promise | None:
            multiple = promises.get(op.results[0])
            return Promise(op.operands[0], multiple) if multiple else None

        return Divisibility(read_promise).divisor(index)

    def tables(self, attribute: str, values: Sequence[ir.Value]) -> list[Table]:
        """Returns the table of each vector among the values, from the old op's list of layouts."""
        vectors = [value for value in values if is_vector(value)]
        layouts = inferred(self.old, attribute)
        count = len(layouts)
        remedy = f"; {NOT_INFERRED}" if not count else ""
        require(
            count == len(vectors), f"has {count} {attribute} for {len(vectors)} vectors{remedy}"
        )
        return [table_of(layouts[n], shape_of(vector)) for n, vector in enumerate(vectors)]

    @property
    def result_table(self) -> Table:
        """The table of the old op's first vector."""
        return self.tables("out_layouts", list(self.old.results))[0]

    def held(self, vector: ir.Value, *, waits: bool = True) -> Registers:
        """Returns the registers of an old vector.

        LLVM does not know that a `wgmma` writes its results late, and could move their uses ahead
        of the wait. So they are pinned here, unless they only go on to the next `wgmma`.
        """
        require(vector in self.kernel.vectors, f"uses a vector that has no layout; {NOT_INFERRED}")
        registers = self.kernel.vectors[vector]
        return self.pinned(registers) if waits and registers.is_in_flight else registers

    def pinned(self, registers: Registers) -> Registers:
        words = [self.pin(word) for word in self.to_words(registers.elements)]
        elements = self.from_words(words, registers.type)
        return replace(registers, elements=elements, is_in_flight=False)

    def in_layout(self, vector: ir.Value, table: Table, *, waits: bool = True) -> Registers:
        """Returns an old vector with its elements where a table has them."""
        registers = self.held(vector, waits=waits)
        is_splat = not table.any()
        if is_splat and not registers.is_splat:
            raise Refusal("needs a splat, and has a vector whose elements may differ")
        elements = self.gather(registers, table)
        return Registers(table, elements, is_splat, registers.is_in_flight)

    def vectors(self, registers: Registers) -> list[ir.Value]:
        """Returns a value for each register of the table."""
        size, elements = registers.table.shape[2], registers.elements
        return [self.pack(elements[n : n + size]) for n in range(0, len(elements), size)]

    def gather(self, registers: Registers, wanted: np.ndarray) -> list[Element]:
        """Gives each thread the elements in its row of `wanted`, by their row-major indices.

        That is free where all threads find one in the same register of their own. Otherwise each
        register that some thread needs is fetched, by a shuffle if need be, and threads select.
        """
        held, wanted = registers.table.reshape(THREADS, -1), wanted.reshape(THREADS, -1)
        if registers.is_splat:
            return [registers.elements[0]] * wanted.shape[1]
        if np.array_equal(held, wanted):
            return list(registers.elements)
        sources = find_sources(held, wanted)
        if sources is None:
            remedy = "store the vector to shared memory, and load it in the other layout"
            raise Refusal(f"would move elements from one warp to another; {remedy}")
        shuffled: dict[tuple[int, bytes], list[Element]] = {}
        per_word = elements_per_word(bit_width(registers.type))

        def fetch(slot: int, lanes: np.ndarray) -> Element:
            if (lanes == np.arange(THREADS) % LANES).all():
                return registers.elements[slot]
            first = slot - slot % per_word
            if (key := (first, lanes.tobytes())) not in shuffled:
                words = self.to_words(registers.elements[first : first + per_word])
                moved = [shuffle(self, "idx", word, self.by_thread(lanes)) for word in words]
                shuffled[key] = self.from_words(moved, registers.type)
            return shuffled[key][slot - first]

        elements = []
        for lanes, slots in zip(sources.lanes.T, sources.slots.T, strict=True):
            first, *others = np.unique(slots).tolist()
            element = fetch(first, lanes)
            for slot in others:
                is_own = self.compare("eq", self.value(self.by_thread(slots - first)), slot - first)
                choices = self.scalar(fetch(slot, lanes)), self.scalar(element)
                element = Element(self.select(is_own, *choices))
            elements.append(element)
        return elements


def inferred(op: AnyOp, name: str) -> list[ir.Attribute]:
    """Returns one of the lists that layout inference puts on an op, such as `out_layouts`."""
    attribute = op.attributes.get(name)
    return list(attribute) if isinstance(attribute, ir.ArrayAttr) else []


def table_of(layout: ir.Attribute, shape: Shape) -> Table:
    try:
        return read_layout(layout).table(shape)
    except LayoutError as error:
        raise Refusal(f"cannot have {layout} for the shape {list(shape)}: {error}") from None


Result = ir.Value | Registers | None
"""What takes the place of a result. None leaves it to `views.py`, which reads the old op."""
Rule = Callable[[Any, Lowering], Sequence[Result] | None]
"""A rule gives None to keep its op, and otherwise what takes the place of each result."""
AnyRule = TypeVar("AnyRule", bound=Rule)

RULES: dict[str, Rule] = {}


def lowers(*names: str) -> Callable[[AnyRule], AnyRule]:
    """Returns a decorator that makes a function the rule for these ops."""

    def register(rule: AnyRule) -> AnyRule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register
