"""Finds a kernel's buffers and multicasts, without running its body."""

import math
from collections.abc import Iterator

from mosaic_opt.core.ir import constant_integer, definition, nested_ops
from mosaic_opt.core.locations import nearest_location
from mosaic_opt.dialects.gpu import ptx
from mosaic_opt.dialects.gpu.assembly import OP_NAMES, Assembly, read_assembly
from mosaic_opt.layout.gpu.targets import TMEM_COLUMN_BYTES, tensor_memory_columns
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import gpu, memref, mosaic_gpu
from mosaic_opt.reports.formatting import format_shape
from mosaic_opt.reports.gpu.schema import BufferJson, MulticastJson
from mosaic_opt.reports.schema import place_of
from mosaic_opt.sim.gpu.lanes import read_element
from mosaic_opt.sim.gpu.program import Host


class _Instruction:
    """One statement of PTX, whose operands can be asked for."""

    def __init__(self, host: Host, op: ir.Operation, assembly: Assembly, statement: ptx.Statement):
        self._host = host
        self._values = {
            f"${register}": value
            for register, value in zip(assembly.operand_registers, op.operands, strict=True)
        }
        self.statement = statement
        self.place = place_of(nearest_location(op))

    def numbers(self, position: int) -> list[int | None]:
        """Returns an operand in each block of a cluster, or None where only a run would tell."""
        operand = self.statement.operands[position]
        if isinstance(operand, ptx.Address):
            operand = operand.base
        if isinstance(operand, str) and operand in self._values:
            return self._host.numbers_by_rank(self._values[operand])
        return [operand if isinstance(operand, int) else None] * self._host.plan.cluster_size


def _instructions(host: Host, word: str) -> Iterator[_Instruction]:
    """Yields the instructions that have this in their name."""
    for op in nested_ops(host.source.launch):
        try:
            assembly = read_assembly(op.opview) if op.name in OP_NAMES else None
        except ptx.PtxError:
            continue
        for statement in assembly.statements if assembly else ():
            if assembly and word in statement.name and len(statement.operands) > 1:
                yield _Instruction(host, op, assembly, statement)


def _offset_of(op: ir.OpView) -> int | None:
    """Returns the first byte of the buffer that an op cuts out of shared memory, if it does."""
    if isinstance(op, mosaic_gpu.SliceSMEMOp):
        return int(op.offset.value)
    is_view = isinstance(op, memref.ViewOp)
    if is_view and isinstance(definition(op.operands[0]), gpu.DynamicSharedMemoryOp):
        return constant_integer(op.operands[1])
    return None


def shared_buffers(host: Host) -> list[BufferJson]:
    """Returns them by offset. Those of a union, or of two scopes, overlap."""
    found: dict[tuple[int, str], BufferJson] = {}
    for op in nested_ops(host.source.launch):
        if (offset := _offset_of(op.opview)) is None:
            continue
        if not (type := ir.MemRefType(op.result.type)).has_static_shape:
            continue
        name = format_shape(type.shape, str(type.element_type))
        size = -(-math.prod(type.shape) * read_element(type.element_type).width // 8)
        place = place_of(nearest_location(op))
        found.setdefault(
            (offset, name),
            {"memory": "smem", "type": name, "offset": offset, "total_bytes": size, **place},
        )
    return [found[key] for key in sorted(found)]


def tensor_buffers(host: Host) -> list[BufferJson]:
    """Returns the allocations. JAX makes one for all of a kernel's arrays."""
    sizes = [(own.numbers(1)[0], own.place) for own in _instructions(host, "tcgen05.alloc")]
    for op in nested_ops(host.source.launch):
        if isinstance(view := op.opview, mosaic_gpu.TmemAllocOp):
            columns = tensor_memory_columns(view.result.type.shape[1] // view.packing.value)
            sizes.append((columns, place_of(nearest_location(op))))
    return [
        {
            "memory": "tmem",
            "type": f"{columns} columns",
            "offset": None,
            "total_bytes": columns * TMEM_COLUMN_BYTES,
            **place,
        }
        for columns, place in sizes
        if columns is not None
    ]


def multicasts(host: Host) -> list[MulticastJson]:
    """Returns each distinct one. Its mask is its last operand."""
    box_bytes = {made.address: made.descriptor.box_bytes for made in host.descriptors}
    found: list[MulticastJson] = []
    for own in _instructions(host, "multicast::cluster"):
        words = own.statement.words
        if words[0] == "clusterlaunchcontrol":
            continue
        if "tensor" in words:
            rows = 4 if "tile::gather4" in words else 1
            name = "cp.async.bulk.tensor"
            sizes = [rows * box_bytes[at] if at in box_bytes else None for at in own.numbers(1)]
        elif words[0] == "cp" and len(own.statement.operands) > 2:
            name, sizes = "cp.async.bulk", own.numbers(2)
        else:
            name, sizes = ".".join(words[:2]), [0] * host.plan.cluster_size
        masks = [mask and mask & 0xFFFF for mask in own.numbers(-1)]
        multicast: MulticastJson = {
            "instruction": name,
            "masks": masks,
            "bytes": sizes,
            **own.place,
        }
        if multicast not in found:
            found.append(multicast)
    return found
