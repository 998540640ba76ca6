"""Which bytes of which buffers a `!ttg.memdesc` may stand for."""

from collections.abc import Iterator

import numpy as np

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_integer, definition
from mosaic_opt.dialects.triton.encodings import (
    buffer_bytes,
    byte_offsets,
    element_bytes,
    tensor_of,
)
from mosaic_opt.dialects.triton.flow import ValueFlow
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import ttg

Bytes = int
"""A set of bytes, as the bits of a number."""

_VIEWS = (
    ttg.MemDescIndexOp,
    ttg.MemDescSubsliceOp,
    ttg.MemDescTransOp,
    ttg.MemDescReshapeOp,
    ttg.MemDescReinterpretOp,
)
_MAX_VIEWS = 6
"""A longer chain of views, such as one that goes round a loop, stands for its whole buffer."""


def byte_range(start: int, size: int) -> Bytes:
    return (1 << size) - 1 << start


class Views:
    """Follows views back through loops, branches, selects and calls."""

    def __init__(self, module: ir.Operation) -> None:
        self._flow = ValueFlow(module)
        self._known: dict[ir.Value, dict[ir.Value, Bytes]] = {}

    def bytes_of(self, view: ir.Value) -> dict[ir.Value, Bytes]:
        """Returns, for the result of each `local_alloc`, those of its own bytes that are meant."""
        if view not in self._known:
            found = self._known[view] = {}
            for buffer, chain in self._paths(view):
                found[buffer] = found.get(buffer, 0) | _bytes(buffer, chain)
        return self._known[view]

    def _paths(self, view: ir.Value) -> Iterator[tuple[ir.Value, tuple[ir.OpView, ...] | None]]:
        """Yields each buffer with the views that lead from it, or None if they are too many."""
        pending: list[tuple[ir.Value, tuple[ir.OpView, ...] | None]] = [(view, ())]
        seen = set()
        while pending:
            if (path := pending.pop()) in seen:
                continue
            seen.add(path)
            value, chain = path
            op = definition(value)
            if isinstance(op, ttg.LocalAllocOp):
                yield value, chain
            elif isinstance(op, _VIEWS):
                longer = None if chain is None or len(chain) == _MAX_VIEWS else (op, *chain)
                pending.append((op.src, longer))
            elif (choices := self._flow.choices(value)) is not None:
                pending += [(choice, chain) for choice in choices]
            elif op is None or op.operation.name not in ("ub.poison", "ttng.tmem_alloc"):
                owner = op or ir.BlockArgument(value).owner.owner
                raise OpError(owner, "this buffer in shared memory comes from no ttg.local_alloc")


def _bytes(buffer: ir.Value, chain: tuple[ir.OpView, ...] | None) -> Bytes:
    size = buffer_bytes(buffer)
    if not chain or any(isinstance(op, ttg.MemDescReinterpretOp) for op in chain):
        return byte_range(0, size)
    offsets = byte_offsets(buffer)[np.newaxis]  # The first axis has each that it may be.
    for op in chain:
        shape = tensor_of(op.result).shape
        if isinstance(op, ttg.MemDescIndexOp):
            index = constant_integer(op.index)
            is_known = index is not None and 0 <= index < offsets.shape[1]
            offsets = offsets[:, index] if is_known else offsets.reshape(-1, *shape)
        elif isinstance(op, ttg.MemDescSubsliceOp):
            window = (slice(at, at + n) for at, n in zip(op.offsets, shape, strict=True))
            offsets = offsets[:, *window]
        elif isinstance(op, ttg.MemDescTransOp):
            offsets = offsets.transpose(0, *(dim + 1 for dim in op.order))
        else:
            offsets = offsets.reshape(-1, *shape)
    flags = np.zeros(size, bool)
    flags[np.add.outer(offsets, range(element_bytes(tensor_of(buffer))))] = True
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
