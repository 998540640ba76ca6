"""The buffers that a kernel needs in VMEM and SMEM, and whether they fit."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.attributes import tiled_layout
from mosaic_opt.layout.tpu.targets import SMEM_BYTES, Target
from mosaic_opt.layout.tpu.tiled import TiledLayout
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.accesses import LOADS, STORES
from mosaic_opt.passes.tpu.ir_views import definition, width_of
from mosaic_opt.passes.tpu.memref_layouts import shows_padding, tilings
from mosaic_opt.reports.tpu.subject import Operand, Record, Subject, place, scratch

MIB = 1 << 20
FITS, MAY_NOT_FIT, CANNOT_FIT = "fits", "may not fit", "cannot fit"


class Buffer(NamedTuple):
    operand: Operand
    shape: tuple[int, ...]
    layout: TiledLayout
    copies: int
    scopes: tuple[ir.Operation, ...]
    """The `run_scoped` regions and other ops around an allocation, the outermost first."""
    doubt: str | None
    """Why libtpu may do without it."""

    def bytes_of(self, shape: Sequence[int]) -> int:
        return -(-math.prod(shape) * width_of(str(self.operand.type.element_type)) // 8)

    @property
    def padded(self) -> tuple[int, ...]:
        return self.layout.padded(self.shape)

    @property
    def total(self) -> int:
        return self.bytes_of(self.padded) * self.copies

    def record(self) -> Record:
        operand = self.operand
        return {
            "name": operand.name,
            "role": operand.role,
            "memory": operand.space,
            "scope": "run_scoped" if self.scopes else "pipeline" if operand.window else "kernel",
            **place(operand.location),
            "type": str(operand.type.element_type),
            "shape": list(self.shape),
            "padded_shape": list(self.padded),
            "tiling": str(self.layout),
            "logical_bytes": self.bytes_of(self.shape),
            "padded_bytes": self.bytes_of(self.padded),
            "buffers": self.copies,
            "total_bytes": self.total,
            "doubt": self.doubt,
        }


def _ancestors(op: ir.Operation) -> Iterator[ir.Operation]:
    while (parent := op.parent) is not None and parent.name != "func.func":
        yield (op := parent)


def _comes_first(store: ir.Operation, load: ir.Operation) -> bool:
    around = (each for each in (load, *_ancestors(load)) if each.block == store.block)
    return any(each != store and store.is_before_in_block(each) for each in around)


def _can_be_forwarded(operand: Operand) -> bool:
    """libtpu drops scratch whose loads can all take their values straight from its stores."""
    if any(
        op.name not in (*LOADS, *STORES, "memref.load", "memref.store") for op, _ in operand.uses
    ):
        return False
    stores = [op for op, is_write in operand.uses if is_write]
    loads = (op for op, is_write in operand.uses if not is_write)
    return all(any(_comes_first(store, load) for store in stores) for load in loads)


def _whole_shape(subject: Subject, operand: Operand, shape: tuple[int, ...]) -> Sequence[int]:
    """If the call does not say, the least that it is likely to be."""
    if operand.whole is not None or not operand.moves:
        return operand.whole or shape
    from mosaic_opt.reports.tpu.grid import least_span  # It needs numpy, which few kernels pay for.

    return least_span(subject, operand) or shape


def _can_stay_in_vmem(subject: Subject, buffer: Buffer, target: Target) -> bool:
    """XLA stores an array in the order that pads least. It copies it for a kernel, and may leave
    the copy in VMEM, outside the kernel's limit."""
    if len(buffer.shape) < 2 or buffer.padded == buffer.shape:
        return False
    whole, type = _whole_shape(subject, buffer.operand, buffer.shape), buffer.operand.type

    def size(minor: tuple[int, ...]) -> int:
        shape = [n for dim, n in enumerate(whole) if dim not in minor] + [
            whole[dim] for dim in minor
        ]
        reordered = ir.MemRefType.get(shape, type.element_type)
        return buffer.bytes_of(
            tilings(subject.signature.function, reordered, target, None)[0].padded(shape)
        )

    own = size((len(whole) - 2, len(whole) - 1))
    least = min(map(size, itertools.permutations(range(len(whole)), 2)))
    return least < own <= target.vmem_mib * MIB


def buffers(subject: Subject, target: Target) -> list[Buffer]:
    function, found = subject.signature.function, []
    allocations = (
        op for op in nested_ops(function) if op.name in ("memref.alloca", "memref.alloc")
    )
    scoped = (
        scratch(n, op.result) for n, op in enumerate(allocations, len(subject.signature.scratch))
    )
    for operand in (
        each for each in (*subject.operands, *scoped) if each.space in ("vmem", "smem")
    ):
        window, is_scratch = operand.window, operand.role == "scratch"
        blocks = window.shape if window else [1] * operand.type.rank
        shape = tuple(
            n if n >= 0 else block for n, block in zip(operand.type.shape, blocks, strict=True)
        )
        type = ir.MemRefType.get(shape, operand.type.element_type, None, operand.type.memory_space)
        large, is_padded = () if is_scratch else None, shows_padding(operand.value)
        layout = tiled_layout(operand.type) or tilings(function, type, target, large, is_padded)[0]
        copies = 2 if window and operand.moves and not window.is_synchronous else 1
        allocation = definition(operand.value)
        scopes = (*_ancestors(allocation),)[::-1] if allocation else ()
        buffer = Buffer(operand, shape, layout, copies, scopes, None)
        if is_scratch and _can_be_forwarded(operand):
            buffer = buffer._replace(doubt="its loads may be served from its stores")
        elif (
            operand.space == "vmem"
            and not is_scratch
            and _can_stay_in_vmem(subject, buffer, target)
        ):
            buffer = buffer._replace(doubt="XLA may keep the whole array in VMEM")
        found.append(buffer)
    return found


def peak(found: Sequence[Buffer], space: str, only_certain: bool = False) -> int:
    """Scopes that are not inside each other share their memory."""
    counted = [
        each for each in found if each.operand.space == space and not (only_certain and each.doubt)
    ]

    def within(scopes: tuple[ir.Operation, ...]) -> int:
        return sum(each.total for each in counted if each.scopes == scopes[: len(each.scopes)])

    return max(map(within, {each.scopes for each in counted}), default=0)


def _verdict(certain: int, likely: int, limit: int) -> str:
    return CANNOT_FIT if certain > limit else MAY_NOT_FIT if likely > limit else FITS


def report(
    found: list[Buffer], target: Target, own_limit: int | None, spills: Record | None
) -> Record:
    capacity, default = target.vmem_mib * MIB, target.scoped_vmem_mib * MIB
    limit = min(own_limit or default, capacity)
    least, likely = (spills[key] if spills else 0 for key in ("least_bytes", "likely_bytes"))
    vmem, smem = peak(found, "vmem"), peak(found, "smem")
    verdicts = {
        "vmem": _verdict(peak(found, "vmem", True) + least, vmem + likely, limit),
        "smem": _verdict(peak(found, "smem", True), smem, SMEM_BYTES - 1),  # libtpu needs some too.
    }
    return {
        "verdict": max(verdicts.values(), key=(FITS, MAY_NOT_FIT, CANNOT_FIT).index),
        "buffers": [each.record() for each in found],
        "vmem": {
            "verdict": verdicts["vmem"],
            "total_bytes": vmem,
            "limit_bytes": limit,
            "capacity_bytes": capacity,
            "default_limit_bytes": default,
            "kernel_limit_bytes": own_limit,
        },
        "smem": {"verdict": verdicts["smem"], "total_bytes": smem, "limit_bytes": SMEM_BYTES},
        "spills": spills,
    }
