"""The matrix multiplications whose accumulators are registers: `wgmma` and `mma`."""

from collections.abc import Sequence

import numpy as np

from mosaic_opt.core.ir import element_type, is_vector, shape_of
from mosaic_opt.layout.gpu import matrices
from mosaic_opt.layout.gpu.matrices import K_BYTES, WARP_ROWS, Fragment
from mosaic_opt.layout.gpu.registers import THREADS
from mosaic_opt.layout.gpu.targets import LANES, WARPGROUP
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import mosaic_gpu
from mosaic_opt.passes.gpu.lower.conversions import PTX_NAMES
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Registers, Result, lowers
from mosaic_opt.passes.gpu.lower.matrices import SharedOperand
from mosaic_opt.passes.gpu.lower.views import find_view
from mosaic_opt.passes.gpu.lower.writer import WORD, Element, Output, bit_width, require
from mosaic_opt.passes.rewrite import integer_type

_ROWS = WARPGROUP * WARP_ROWS
_MAX_COLUMNS = 256
_TOTALS = {
    "f16": ("f16", "f32"),
    "e4m3": ("f16", "f32"),
    "e5m2": ("f16", "f32"),
    "bf16": ("f32",),
    "tf32": ("f32",),
    "e2m1": ("f32",),
    "s8": ("s32",),
    "s4": ("s32",),
}
"""For each type of A and B, those that the accumulator can have."""


def type_names(total: ir.Value, a: ir.Value, b: ir.Value) -> tuple[str, str, str]:
    """Returns PTX's names for the elements of a multiplication. Integers are signed."""

    def name(value: ir.Value) -> str:
        type = element_type(value)
        if isinstance(type, ir.IntegerType):
            return f"s{type.width}"
        return PTX_NAMES.get(type.__class__, str(type))

    a_name, b_name = (name(x).replace("f32", "tf32", name(x) == "f32") for x in (a, b))
    for own, value in (a_name, a), (b_name, b):
        problem = f"cannot multiply {element_type(value)} into {element_type(total)}"
        require(name(total) in _TOTALS.get(own, ()), problem)
    return name(total), a_name, b_name


def _elements(
    fragment: Fragment, rows: np.ndarray, columns: np.ndarray | int, stride: int
) -> np.ndarray:
    """Returns each thread's elements of a fragment that starts at a row and column in each warp."""
    corners = np.broadcast_to(rows * stride + columns, WARPGROUP)[:, np.newaxis, np.newaxis]
    return np.reshape(corners + (fragment[0] * stride + fragment[1]).T, (THREADS, -1))


def _operand_words(w: Lowering, elements: list[Element]) -> list[ir.Value]:
    return [w.bitcast(word, integer_type(WORD)) for word in w.to_words(elements)]


def _column_groups(count: int, is_integer: bool) -> list[range]:
    """Above 32 columns, an instruction for integers takes only multiples of 16."""
    groups, first = [], 0
    while first < count:
        size = min(count - first, _MAX_COLUMNS)
        size -= size % 16 if is_integer and size > 32 else 0
        groups.append(range(first, first + size))
        first += size
    return groups


@lowers("mosaic_gpu.wgmma")
def lower_wgmma(op: mosaic_gpu.WGMMAOp, w: Lowering) -> Sequence[Result]:
    """The dump has its own commit and wait, but leaves the fence before the first to us."""
    (m, k), n, width = shape_of(op.a), shape_of(op.b)[1], bit_width(element_type(op.b))
    names, step = type_names(op.accumulator, op.a, op.b), 8 * K_BYTES // width
    require(width >= 8, f"cannot multiply {element_type(op.b)}")
    require(k % step == n % 8 == 0, f"needs K to be a multiple of {step}, and N of 8")
    steps = [range(first, first + step) for first in range(0, k, step)]
    warp_rows = {row: row + WARP_ROWS * np.arange(WARPGROUP) for row in range(0, m, _ROWS)}
    start = w.held(op.accumulator, waits=False)
    tables = {
        (row, columns): _elements(
            matrices.accumulator_fragment(len(columns)), rows, columns.start, n
        )
        for row, rows in warp_rows.items()
        for columns in _column_groups(n, is_integer=names[0] == "s32")
    }
    totals = {
        key: list(map(w.pin, w.to_words(w.gather(start, own)))) for key, own in tables.items()
    }

    lefts: dict[tuple[int, range], tuple[ir.Value | list[ir.Value], bool]] = {}
    a = w.held(op.a) if is_vector(op.a) else SharedOperand(w, "a", find_view(w, op.a), k_dim=1)
    for row, rows in warp_rows.items():
        for own in steps:
            if isinstance(a, SharedOperand):
                lefts[row, own] = a.piece(range(row, row + _ROWS), own)
                continue
            wanted = _elements(matrices.lhs_fragment(4, WORD // width), rows, own.start, k)
            lefts[row, own] = list(map(w.pin, _operand_words(w, w.gather(a, wanted)))), False
    b = SharedOperand(w, "b", find_view(w, op.b), k_dim=0)
    rights = {(columns, own): b.piece(columns, own) for _, columns in tables for own in steps}

    w.ptx("wgmma.fence.sync.aligned;")
    for own in steps:
        for (row, columns), words in totals.items():
            (left, flips_a), (right, flips_b) = lefts[row, own], rights[columns, own]
            is_k_major = not flips_a and not flips_b
            require(
                width == 16 or is_k_major, "must have K contiguous, unless it has 16-bit floats"
            )
            options = [1] if names[0] == "s32" else [1, 1, 1]  # It adds, and negates neither side.
            if width == 16:
                options += (
                    [int(flips_b)] if isinstance(left, list) else [int(flips_a), int(flips_b)]
                )
            form = f"m64n{len(columns)}k{step}.{'.'.join(names)}"
            instruction = f"wgmma.mma_async.sync.aligned.{form} ?, ?, ?{', ?' * len(options)};"
            outputs = [Output(word.type, word) for word in words]
            totals[row, columns] = w.ptx(instruction, outputs, left, right, *options)
    elements = w.from_words([word for words in totals.values() for word in words], start.type)
    result, table = Registers(np.hstack(list(tables.values())), elements), w.result_table
    return [Registers(table, w.gather(result, table), is_in_flight=True)]


@lowers("mosaic_gpu.mma")
def lower_mma(op: mosaic_gpu.MMAOp, w: Lowering) -> Sequence[Result]:
    """Each warp computes the tiles of 16 by 8 that the result's layout gives it."""
    k, n, width = shape_of(op.a)[1], shape_of(op.b)[1], bit_width(element_type(op.a))
    total, a_name, b_name = type_names(op.accumulator, op.a, op.b)
    require(a_name != "e2m1", f"cannot multiply {element_type(op.a)}")
    step, packing, table = 8 * K_BYTES // width, WORD // width, w.result_table
    require(k % step == n % 8 == 0, f"needs K to be a multiple of {step}, and N of 8")
    rows, columns = np.divmod(table.reshape(THREADS, -1)[::LANES], n)
    is_corner = ((rows % WARP_ROWS == 0) & (columns % 8 == 0)).all(axis=0)
    require(is_corner.sum() * 4 == is_corner.size, "needs a layout with tiles of 16 by 8 in a warp")
    start, a, b = (w.held(operand) for operand in op.operands)
    instruction = (
        f"mma.sync.aligned.m16n8k{step}.row.col.{total}.{a_name}.{b_name}.{total} ?, ?, ?, ?;"
    )
    tables, elements = [], []
    for row, column in zip(rows.T[is_corner], columns.T[is_corner], strict=True):
        tables.append(_elements(matrices.accumulator_fragment(8), row, column, n))
        words = w.to_words(w.gather(start, tables[-1]))
        for first in range(0, k, step):
            left = _elements(matrices.lhs_fragment(4, packing), row, first, k)
            right = _elements(matrices.rhs_fragment(2, packing)[::-1], np.array(first), column, n)
            sides = [_operand_words(w, w.gather(*side)) for side in ((a, left), (b, right))]
            words = w.ptx(instruction, [Output(word.type) for word in words], *sides, words)
        elements += w.from_words(words, start.type)
    return [Registers(table, w.gather(Registers(np.hstack(tables), elements), table))]
