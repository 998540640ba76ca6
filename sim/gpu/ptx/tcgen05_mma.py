"""Blackwell's `tcgen05.mma`: plain, sparse and scaled, in one block or a pair. None was run.

One thread issues it, and its shape and types are in a 32-bit *instruction descriptor*. In a pair,
each block has half of the rows of A and of the accumulator, and half of the columns of B.

>>> Form.decode(0x0821_0010, "f16", scales=0, group=1)[:5]  # M, N, then the types of D, A and B.
(128, 128, 'f32', 'f16', 'f16')
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.matrices import K_BYTES
from mosaic_opt.layout.gpu.targets import LANES, TMEM_LANES
from mosaic_opt.sim.elements import Array
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu.lanes import from_bytes, resize, to_bytes
from mosaic_opt.sim.gpu.machine import Block
from mosaic_opt.sim.gpu.ptx.instruction import INSTRUCTIONS, Execute, Instruction, PtxType
from mosaic_opt.sim.gpu.ptx.tcgen05 import PipeWork, blocks_of_group
from mosaic_opt.sim.gpu.ptx.wgmma import Factor, SharedOperand, multiply
from mosaic_opt.sim.gpu.tensor_memory import CELL, split_address
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.values import Value, arrange, join, split

_NARROW = {0: "e4m3", 1: "e5m2", 3: "e2m3", 4: "e3m2", 5: "e2m1"}
_INPUT_TYPES = {
    "f16": {0: "f16", 1: "bf16"},
    "tf32": {2: "tf32"},
    "i8": {0: "u8", 1: "s8"},
    "f8f6f4": _NARROW,
    "mxf8f6f4": _NARROW,
    "mxf4": {1: "e2m1"},
    "mxf4nvf4": {1: "e2m1"},
}
"""For each kind, the types of A and B by their codes."""
_TOTAL_TYPES = {0: "f16", 1: "f32", 2: "s32"}
_MAX_COLUMNS = 256

Later = Callable[[], Value]
"""Reads some data when the instruction lands."""


class Form(NamedTuple):
    """What an instruction descriptor says. The pairs are for A and for B."""

    m: int
    n: int
    total_type: str
    a_type: str
    b_type: str
    width: int
    """The room that an element of A or B takes, in bits. Mixed narrow floats take a byte each."""
    is_sparse: bool
    selector: int
    saturates: bool
    negates: bool
    transposes: tuple[bool, bool]
    scale_type: str
    scale_ids: tuple[int, int]

    @classmethod
    @lru_cache
    def decode(cls, bits: int, kind: str, *, scales: int, group: int) -> "Form":
        def field(first: int, count: int = 1) -> int:
            return bits >> first & (1 << count) - 1

        types = [_INPUT_TYPES[kind].get(field(first, 3)) for first in (7, 10)]
        total = "f32" if scales else _TOTAL_TYPES.get(field(4, 2))
        m, n = 128 * field(27, 2) if scales else 16 * field(24, 5), 8 * field(17, 6)
        stated = f"has the instruction descriptor {bits:#010x}"
        if (
            total is None
            or types[0] is None
            or types[1] is None
            or (total == "s32") != (kind == "i8")
        ):
            raise Fault(f"{stated}, whose types do not suit kind::{kind}")
        expect(
            m in (64 * group, 128 * group),
            f"{stated}, whose M of {m} must be {64 * group} or {128 * group}",
        )
        rule = f"must be a multiple of {8 * group} up to {_MAX_COLUMNS}"
        expect(0 < n <= _MAX_COLUMNS and n % (8 * group) == 0, f"{stated}, whose N of {n} {rule}")
        expect(not field(31), f"{stated}, whose K of 96 cannot be simulated")
        return cls(
            m=m,
            n=n,
            total_type=total,
            a_type=types[0],
            b_type=types[1],
            width={"f16": 16, "tf32": 32}.get(kind, 4 if kind.startswith("mxf4") else 8),
            is_sparse=bool(field(2)),
            selector=0 if scales else field(0, 2),
            saturates=bool(field(3)),
            negates=field(13) != field(14),
            transposes=(bool(field(15)), bool(field(16))),
            scale_type="ue8m0" if field(23) else "e4m3",
            scale_ids=(field(29, 2), field(4, 2)),
        )


class _Operands(NamedTuple):
    """One thread's operands. All but the descriptors are addresses in tensor memory."""

    total: int
    a: int
    is_a_in_tensor_memory: bool
    b: int
    metadata: int | None
    scales: tuple[int, ...]
    adds: bool


@INSTRUCTIONS.add("tcgen05.mma", operands="*")
def issue(instruction: Instruction) -> Execute:
    group, is_sparse = instruction.group(), instruction.flag("sp")
    kind = instruction.match(f"kind::({'|'.join(_INPUT_TYPES)})")[1]
    scales = 0
    if instruction.flag("block_scale"):
        run = instruction.number(r"block(16|32)", default=32)
        scales = instruction.number(r"scale_vec::([124])X", (64 if "mxf4" in kind else 32) // run)
    instruction.require(bool(scales) == kind.startswith("mx"))
    is_in_tensor_memory = instruction.operand_kinds[1:2] == "a"
    a_kind = "a" if is_in_tensor_memory else "s"
    instruction.require_operands(f"a{a_kind}s{'a' * is_sparse}s{'aa' if scales else ''}s")

    def execute(warp: Warp, *values: Value) -> None:
        for lane in warp.active.numbers:
            total, a, b, *rest, adds = (warp.number_in(x, "an operand", lane) for x in values)
            metadata = rest.pop(0) if is_sparse else None
            form = Form.decode(rest[0], kind, scales=scales, group=group)
            expect(form.is_sparse == is_sparse, "must be sparse just if its descriptor says so")
            operands = _Operands(
                total, a, is_in_tensor_memory, b, metadata, tuple(rest[1:]), bool(adds)
            )
            _Multiplication(warp, form, operands, group=group, scales=scales).start()

    return execute


class _Multiplication:
    """One instruction. It finds all its addresses at once, and reads them only when it lands."""

    def __init__(
        self, warp: Warp, form: Form, operands: _Operands, *, group: int, scales: int
    ) -> None:
        self._form, self._operands, self._scale_count = form, operands, scales
        self._blocks = blocks_of_group(warp, group)
        expect(warp.block is self._blocks[0], "must be issued by the first block of its pair")
        self._work = PipeWork(warp, order=(operands.total, form.m, form.n, form.width))
        self._rows = form.m // group
        self._is_folded = group == 2 and self._rows < TMEM_LANES
        """Whether the right half of the accumulator lies under the left."""
        self._stored_k = 8 * K_BYTES // form.width
        self._k = self._stored_k * (2 if form.is_sparse else 1)
        warp.count_product(form.m * form.n * self._stored_k, form.width)

    def start(self) -> None:
        form, columns = self._form, self._form.n // len(self._blocks)
        halves = [
            self._in_shared(
                block, self._operands.b, columns, self._k, form.b_type, form.transposes[1]
            )
            for block in self._blocks
        ]

        def read_b() -> Value:
            return arrange(lambda *parts: np.concatenate(parts), *(half() for half in halves))

        for block in self._blocks:
            self._start_in(block, read_b)

    def _start_in(self, block: Block, read_b: Later) -> None:
        form, operands, memory = self._form, self._operands, block.tensor.memory
        if operands.is_a_in_tensor_memory:
            read_a = self._a_in_tensor_memory(block)
        else:
            read_a = self._in_shared(
                block, operands.a, self._rows, self._stored_k, form.a_type, form.transposes[0]
            )
        read_positions = (
            None if operands.metadata is None else self._positions(block, operands.metadata)
        )
        scales = [
            self._scales(block, side, address) for side, address in enumerate(operands.scales)
        ]
        cells = self._total_cells(block)
        a_type, b_type, total_type = (
            _type(name) for name in (form.a_type, form.b_type, form.total_type)
        )

        def land() -> None:
            factors = [Factor.of(read_a(), a_type), Factor.of(read_b(), b_type)]
            if read_positions:
                factors[0] = _spread(factors[0], read_positions(), self._k)
            for side, read_scales in enumerate(scales):
                factors[side] = _scale(
                    factors[side], Factor.of(read_scales(), _type(form.scale_type))
                )
            if form.negates:
                factors[0] = factors[0]._replace(numbers=-factors[0].numbers)
            element, total = total_type.element, None
            if operands.adds:
                total = resize(from_bytes(memory.read(cells, CELL), 32)[..., 0], element.width)
            result = multiply(factors[0], factors[1], total, element, saturates=form.saturates)
            memory.write(cells, CELL, to_bytes(resize(result, 32), 32))

        self._work.start(land)

    def _lanes(self, first: int) -> Array:
        """Returns the lane of each row. With 64 rows, one block uses half of each quarter."""
        rows = np.arange(self._rows)[:, np.newaxis]
        is_spread = self._rows < TMEM_LANES and not self._is_folded
        return first + (LANES * (rows // 16) + rows % 16 if is_spread else rows)

    def _total_cells(self, block: Block) -> Array:
        lane, column = split_address(self._operands.total)
        lanes, columns = self._lanes(lane), np.arange(self._form.n)
        if self._is_folded:
            halves, columns = np.divmod(columns, self._form.n // 2)
            lanes = lanes + self._rows * halves
        return self._work.cells(block, lanes, column + columns, writes=True)

    def _in_shared(
        self, block: Block, descriptor: int, rows: int, k: int, type: str, is_transposed: bool
    ) -> Later:
        """Where narrow floats take a byte each, every 16 are packed at the start of their chunk."""
        room, width = self._form.width, _type(type).element.width
        operand = SharedOperand.find(block.shared, descriptor, range(rows), k, room, is_transposed)
        self._work.read(operand)
        if width == room:
            return lambda: operand.read(width)

        def unpack() -> Value:
            bits = from_bytes(operand.read_chunks()[..., : CHUNK * width // 8], 2)
            return operand.arrange(join(bits.reshape((*bits.shape[:-1], CHUNK, width // 2)), 2))

        return unpack

    def _read_cells(self, block: Block, lanes: Array, columns: Array) -> Later:
        """Gives the bytes of some cells: (*cells, 4)."""
        cells = self._work.cells(block, lanes, columns, writes=False)
        return lambda: block.tensor.memory.read(cells, CELL)

    def _a_in_tensor_memory(self, block: Block) -> Later:
        form, (lane, column) = self._form, split_address(self._operands.a)
        is_plain = _type(form.a_type).element.width == form.width and not form.transposes[0]
        expect(
            is_plain and not self._is_folded,
            "has A in tensor memory in a form that cannot be simulated",
        )
        read = self._read_cells(block, self._lanes(lane), column + np.arange(K_BYTES // CELL))
        return lambda: from_bytes(read().reshape((self._rows, -1)), form.width)

    def _positions(self, block: Block, address: int) -> Later:
        """Gives the place along K of each stored element of a sparse A: (rows, stored)."""
        form, (lane, column) = self._form, split_address(address)
        expect(
            form.width < 32 and not self._is_folded, "is sparse in a form that cannot be simulated"
        )
        lanes, count = self._lanes(lane), min(self._stored_k, K_BYTES)
        stored = np.arange(count)
        if form.width == 16:
            is_lower = np.arange(self._rows)[:, np.newaxis] // 8 % 2
            lanes = lanes - 8 * is_lower + 8 * (stored // 8)
            columns = column + form.selector + 0 * stored
            pairs = 8 * is_lower + stored % 8
        else:
            columns, pairs = column + stored // 16, stored % 16 + 0 * lanes
        read = self._read_cells(block, lanes, columns)

        def positions() -> Value:
            indices = split(from_bytes(read(), 32)[..., 0], 2, 16)
            own = indices.move(lambda x: np.take_along_axis(x, pairs[..., np.newaxis], -1)[..., 0])
            places = 4 * (stored // 2) + own.bits
            if form.width == 4:  # An index then stands for two elements.
                own = own.move(lambda x: x.repeat(2, -1))
                places = 2 * places[..., np.newaxis] + [0, 1]
            return Value(places.reshape(own.shape), own.shadow)

        return positions

    def _scales(self, block: Block, side: int, address: int) -> Later:
        """Gives the scales of A's rows or B's columns: (lines, runs along K)."""
        form, (lane, column) = self._form, split_address(address)
        lines = np.arange(form.n if side else self._rows)
        lanes = lines % LANES
        if side and self._is_folded:
            halves, lines = np.divmod(lines, form.n // 2)
            lanes = lines % LANES + self._rows * halves
        first = form.scale_ids[side]
        expect(
            first + self._scale_count <= CELL, f"has a scale id of {first}, which leaves its cell"
        )
        read = self._read_cells(block, lane + lanes, column + lines // LANES)
        return lambda: read()[:, first : first + self._scale_count]


def _type(name: str) -> PtxType:
    type = PtxType.named(name)
    assert type, "the tables have only known types"
    return type


def _worse(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else np.maximum(a, b)


def _spread(stored: Factor, positions: Value, k: int) -> Factor:
    """Returns the whole of a sparse matrix."""
    whole = np.zeros((len(stored.numbers), k), stored.numbers.dtype)
    np.add.at(whole, (np.arange(len(whole))[:, np.newaxis], positions.bits), stored.numbers)
    undefined = None if positions.shadow is None else positions.shadow.max(axis=-1)
    return Factor(whole, _worse(stored.shadows, undefined))


def _scale(factor: Factor, scales: Factor) -> Factor:
    run = factor.numbers.shape[1] // scales.numbers.shape[1]
    numbers = factor.numbers * scales.numbers.astype(np.float64).repeat(run, axis=1)
    return Factor(numbers, _worse(factor.shadows, scales.shadows))
