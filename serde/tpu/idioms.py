"""Uses of ops that some JAX release refuses although it has the op.

`scripts/idioms.mlir` has an example of each, by which the releases are surveyed.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from operator import mul

from mosaic_opt.dialects.tpu.attributes import CoreType, issuer, number_lists
from mosaic_opt.mlir import ir

REGROUPING = "vector.shape_cast that both splits and joins dimensions"
UNEVEN_PRODUCT = "tpu.matmul without exactly one free dimension on each side"
RESIZING_GATHER = "tpu.dynamic_gather that changes the shape"
NARROW_RECIPROCAL = "tpu.reciprocal of another type than f32"
STRIDED_SLICE = "tpu.memref_slice with a strided layout"


def _shape(value: ir.Value) -> list[int]:
    return value.type.shape if isinstance(value.type, ir.ShapedType) else []


def _regroups(op: ir.Operation) -> bool:
    """Old MLIR wants each dimension of the lower rank to be a run of those of the higher."""
    low, high = sorted((_shape(op.operands[0]), _shape(op.result)), key=len)
    return len(low) < len(high) and not {*accumulate(low, mul)} <= {1, *accumulate(high, mul)}


def _is_uneven(op: ir.Operation) -> bool:
    numbers = number_lists(op.attributes.get("dimension_numbers"), "dot_dimension_numbers")
    return numbers is not None and any(len(each) != 1 for each in numbers[:4])


def _segment(op: ir.Operation, number: int) -> int | None:
    sizes = op.attributes.get("operandSegmentSizes")
    return (
        sizes[number] if isinstance(sizes, ir.DenseI32ArrayAttr) and number < len(sizes) else None
    )


def _has_type(op: ir.Operation, text: str) -> bool:
    return any(text in str(each.type) for each in (*op.operands, *op.results))


_IDIOMS: dict[str, Callable[[ir.Operation], object]] = {
    REGROUPING: _regroups,
    UNEVEN_PRODUCT: _is_uneven,
    RESIZING_GATHER: lambda op: _shape(op.operands[0]) != _shape(op.result),
    NARROW_RECIPROCAL: lambda op: not _has_type(op, "f32"),
    STRIDED_SLICE: lambda op: _has_type(op, "strided<"),
    "tpu.strided_load with a stride of 0": lambda op: (
        0 in ir.DenseI32ArrayAttr(op.attributes["strides"])
    ),
    "tpu.memref_reshape to or from one dimension": lambda op: (
        min(len(_shape(op.operands[0])), len(_shape(op.result))) < 2
    ),
    "tpu.memref_squeeze of tiled memory to one dimension": lambda op: (
        len(_shape(op.result)) == 1 and _has_type(op, "#tpu.tiled<(")
    ),
    "tpu.sem_read of a DMA semaphore": lambda op: _has_type(op, "!tpu.dma_semaphore"),
    "tpu.log on a vector subcore": lambda op: issuer(op) == CoreType.VECTOR_SUBCORE,
    "tpu.enqueue_dma with a regular semaphore": lambda op: _has_type(op, "!tpu.semaphore"),
    "tpu.enqueue_dma without a target semaphore": lambda op: _segment(op, 3) == 0,
    "tpu.enqueue_dma with a source semaphore, but no device or core": lambda op: (
        _segment(op, 1) and not _segment(op, 4) and not _segment(op, 5)
    ),
    "tpu.wait_dma with a subcore_id on another core type": lambda op: (
        _segment(op, 6) and issuer(op) != CoreType.VECTOR_SUBCORE
    ),
    "tpu.vector_store_idx to memory of higher rank": lambda op: (
        len(_shape(op.operands[1])) > len(_shape(op.operands[0]))
    ),
}
"""Each starts with the name of its op."""
_BY_OP = {
    each.split()[0]: [i for i in _IDIOMS if i.split()[0] == each.split()[0]] for each in _IDIOMS
}


def idioms_of(op: ir.Operation, name: str) -> Iterator[str]:
    """The op may be serialized. It must be one that passes the verifier once it is read."""
    return (each for each in _BY_OP.get(name, ()) if _IDIOMS[each](op))
