"""Which of a kernel's arguments an address may point into."""

from collections.abc import Iterable

from mosaic_opt.core.ir import definition, element_type, nested_ops
from mosaic_opt.dialects.triton.flow import ValueFlow
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tt

_WRITERS = {
    *("tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_store", "tt.descriptor_reduce"),
    *("tt.descriptor_scatter", "ttng.async_tma_copy_local_to_global", "ttng.async_tma_reduce"),
}
"""The ops that write global memory. Their first operand says where."""

Arrays = set[ir.Value | None]
"""Some arguments. None stands for any, which an address that is loaded or computed may be in."""


def may_overlap(first: Arrays, second: Arrays) -> bool:
    """Two different arguments are taken not to."""
    return bool(first and second and (first & second or None in first | second))


def _is_address(value: ir.Value) -> bool:
    return isinstance(element_type(value), tt.PointerType | tt.DescriptorType)


class Origins:
    """Follows the addresses of one module back through its loops, branches and calls."""

    def __init__(self, module: ir.Operation) -> None:
        self._flow = ValueFlow(module)
        ops = nested_ops(module)
        self._described = [op.operands[1] for op in ops if op.name == "ttng.tensormap_create"]

    def written_by(self, ops: Iterable[ir.Operation]) -> Arrays:
        return self.of(*(op.operands[0] for op in ops if op.name in _WRITERS))

    def of(self, *addresses: ir.Value) -> Arrays:
        found: Arrays = set()
        pending, seen = list(addresses), set()
        while pending:
            if (value := pending.pop()) in seen:
                continue
            seen.add(value)
            op, sources = definition(value), self._flow.choices(value)
            if sources is not None:
                pending += sources
            elif op is None:
                found.add(value)
            elif op.operation.name == "ttng.reinterpret_tensor_descriptor":
                pending += self._described
            elif isinstance(op, tt.LoadOp | tt.IntToPtrOp):
                return {None}
            else:
                pending += filter(_is_address, op.operands)
        return found
