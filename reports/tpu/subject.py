"""The kernel that is being explained, simplified as libtpu would, with a name for each operand."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mosaic_opt.core.diagnostics import OpError, source_line
from mosaic_opt.core.ir import functions, memory_uses
from mosaic_opt.core.kernel import Call
from mosaic_opt.dialects.tpu.attributes import MemorySpace
from mosaic_opt.dialects.tpu.convention import KernelFunction, Window
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.ir_views import definition

Record = dict[str, Any]


def place(location: ir.Location) -> Record:
    file, line = source_line(location) or (None, None)
    return {"file": file, "line": line}


def advice(kind: str, location: ir.Location, message: str, remedy: str) -> Record:
    return {"kind": kind, **place(location), "message": message, "remedy": remedy}


@dataclass(frozen=True)
class Operand:
    name: str
    role: str
    """`prefetch`, `input`, `output` or `scratch`."""
    value: ir.Value
    space: str
    window: Window | None = None
    whole: tuple[int, ...] | None = None
    grid_dims: tuple[frozenset[int], ...] = ()
    """For each dimension of a window, the grid dimensions that its index depends on."""

    @property
    def type(self) -> ir.MemRefType:
        return ir.MemRefType(self.value.type)

    @property
    def moves(self) -> bool:
        return any(self.grid_dims)

    @cached_property
    def uses(self) -> list[tuple[ir.Operation, bool]]:
        return list(memory_uses(self.value))

    @property
    def location(self) -> ir.Location:
        """JAX gives an argument only a name, so this is where it is used, or the kernel's own."""
        owner = self.value.owner
        function = owner.owner if isinstance(owner, ir.Block) else owner
        places = (self.value.location, *(op.location for op, _ in reversed(self.uses)))
        return next((each for each in places if source_line(each)), function.location)


def fix_single_steps(module: ir.Operation, signature: KernelFunction) -> None:
    """An index along a grid dimension of size 1 is 0. `--canonicalize` then folds what it can."""
    found, zero = functions(module), ir.Attribute.parse("0 : i32")
    maps = {each.index_map for each in signature.windows if each}
    for function in (signature.function, *(found[name] for name in maps & found.keys())):
        block = function.regions[0].blocks[0]
        for bound, index in zip(signature.grid, block.arguments, strict=False):
            if bound == 1 and str(index.type) == "i32":
                at = ir.InsertionPoint.at_block_begin(block)
                constant = ir.Operation.create(
                    "arith.constant", [index.type], [], {"value": zero}, ip=at
                )
                index.replace_all_uses_with(constant.result)


def _sources(value: ir.Value) -> Iterator[ir.Value]:
    """The arguments that a value is computed from."""
    pending, seen = [value], {value}
    while pending:
        if (op := definition(value := pending.pop())) is None:
            yield value
            continue
        inner = (
            each for region in op.regions for block in region.blocks for each in block.operations
        )
        new = {each for user in (op, *inner) for each in user.operands} - seen
        seen |= new
        pending += new


def _grid_dims(
    module: ir.Operation, signature: KernelFunction, window: Window
) -> tuple[frozenset[int], ...]:
    function = functions(module).get(window.index_map)
    block = None if function is None else function.regions[0].blocks[0]
    if block is None or len(results := block.operations[-1].operands) != len(window.shape):
        message = (
            f"the index map @{window.index_map} must be a function with {len(window.shape)} results"
        )
        raise OpError(signature.function, message)
    indices = {each: dim for dim, each in enumerate(list(block.arguments)[: len(signature.grid)])}
    return tuple(
        frozenset(indices[each] for each in _sources(value) if each in indices) for value in results
    )


def _space(value: ir.Value, default: str = "vmem") -> str:
    if "semaphore" in str(ir.MemRefType(value.type).element_type):
        return "semaphore_mem"
    return space.name if (space := MemorySpace.of(value.type)) else default


def _name(value: ir.Value, number: str) -> str:
    location = value.location
    return (
        f"{number} ({location.name_str})"
        if location.is_a_name() and isinstance(value, ir.BlockArgument)
        else number
    )


def operands_of(
    module: ir.Operation, signature: KernelFunction, call: Call | None
) -> list[Operand]:
    """Those of the call are named as `mosaic-run` names them."""
    first, count = signature.grid.count(None), len(signature.operands)
    inputs = count - len(call.outputs) if call else signature.guess_input_count()
    leading = first + len(signature.prefetch)
    if call and (inputs < 0 or len(call.inputs) != leading + inputs):
        raise OpError(
            signature.function,
            f"the call has {len(call.inputs)} inputs and {len(call.outputs)} outputs, "
            f"but the kernel takes {leading + count} in all",
        )
    wholes = [*call.inputs[leading:], *call.outputs] if call else [None] * count
    found = [
        Operand(_name(each, f"in{number}"), "prefetch", each, _space(each, "smem"))
        for number, each in enumerate(signature.prefetch, first)
    ]
    for i, (each, window, whole) in enumerate(
        zip(signature.operands, signature.windows, wholes, strict=True)
    ):
        role, number = (
            ("input", f"in{leading + i}") if i < inputs else ("output", f"out{i - inputs}")
        )
        dims = _grid_dims(module, signature, window) if window else ()
        whole = whole if whole is not None and window and len(whole) == len(window.shape) else None
        found.append(Operand(_name(each, number), role, each, _space(each), window, whole, dims))
    return found + [scratch(number, each) for number, each in enumerate(signature.scratch)]


def scratch(number: int, value: ir.Value) -> Operand:
    return Operand(_name(value, f"scratch{number}"), "scratch", value, _space(value))


@dataclass(frozen=True)
class Subject:
    module: ir.Operation
    signature: KernelFunction
    operands: list[Operand]
