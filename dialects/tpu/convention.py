"""The calling convention: which function is the kernel, and what its arguments are."""

from collections.abc import Iterator
from dataclasses import dataclass

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.dialects.tpu.attributes import (
    CoreType,
    MemorySpace,
    dimension_semantics,
    number_lists,
    parameters,
)
from mosaic_opt.mlir import ir
from mosaic_opt.mlir._mlir_libs import _bridge

DEVICE_TABLE = "mosaic_opt.device_table"
"""On a kernel whose last argument maps logical device ids to physical ones."""
FAR_SPACES = ("hbm", "any", "host")


@dataclass(frozen=True)
class Window:
    """The block of an input or output that the kernel sees at each grid step."""

    shape: tuple[int, ...]
    index_map: str
    padding: tuple[list[int], list[int]] | None
    """Before and after the operand, if the index map counts elements and not blocks."""
    revisits_any_block: bool
    is_synchronous: bool
    """Whether the pipeline was told to keep one buffer."""


@dataclass(frozen=True)
class Signature:
    function: ir.Operation
    grid: tuple[int | None, ...]
    """None stands for a dynamic bound."""
    semantics: tuple[str | None, ...]
    prefetch: tuple[ir.BlockArgument, ...]
    operands: tuple[ir.BlockArgument, ...]
    """The inputs and then the outputs."""
    windows: tuple[Window | None, ...]
    scratch: tuple[ir.BlockArgument, ...]
    device_table: ir.BlockArgument | None

    @classmethod
    def of(cls, function: ir.Operation) -> "Signature":
        bounds = function.attributes.get(
            "iteration_bounds", ir.DenseI64ArrayAttr.get([], function.context)
        )
        if not isinstance(bounds, ir.DenseI64ArrayAttr):
            raise OpError(function, "iteration_bounds must be an array<i64>")
        grid = tuple(None if ir.ShapedType.is_dynamic_size(size) else size for size in bounds)
        arguments = tuple(function.regions[0].blocks[0].arguments)
        table = None
        if DEVICE_TABLE in function.attributes and arguments:
            arguments, table = arguments[:-1], arguments[-1]
        indices, memrefs = arguments[: len(grid)], arguments[len(grid) :]
        prefetch, scratch = (
            _count(function, key) for key in ("scalar_prefetch", "scratch_operands")
        )
        if (
            [str(index.type) for index in indices] != ["i32"] * len(grid)
            or not all(isinstance(memref.type, ir.MemRefType) for memref in memrefs)
            or prefetch + scratch > len(memrefs)
        ):
            raise OpError(
                function,
                f"a kernel with this grid takes {len(grid)} i32 indices and then only memrefs, "
                f"of which {prefetch} are prefetched and {scratch} are scratch",
            )
        if any(size is not None and size < 0 for size in grid):
            raise OpError(function, "iteration_bounds must not be negative")
        operands = memrefs[prefetch : len(memrefs) - scratch]
        semantics = (*dimension_semantics(function), *["arbitrary"] * len(grid))[: len(grid)]
        return cls(
            function,
            grid,
            semantics,
            memrefs[:prefetch],
            operands,
            _windows(function, operands),
            memrefs[len(memrefs) - scratch :],
            table,
        )

    def guess_input_count(self) -> int:
        """Only the caller knows. The first operand that is written is likely the first output."""
        written = (
            i
            for i, operand in enumerate(self.operands)
            if any(is_write for _, is_write in accesses(operand))
        )
        return next(written, max(len(self.operands) - 1, 0))


def functions(module: ir.Operation) -> dict[str, ir.Operation]:
    """The functions that have a body, by name."""
    return {
        ir.StringAttr(op.attributes["sym_name"]).value: op
        for op in _bridge.nested_ops(module)
        if op.name == "func.func" and len(op.regions[0].blocks)
    }


def find_kernel(module: ir.Operation, name: str | None = None) -> ir.Operation:
    """The named function, else the TensorCore's, else `main`, else the only one that could be."""
    found = functions(module)
    if name is not None:
        if name not in found:
            raise OpError(module, f"there is no function '{name}'; there are: {', '.join(found)}")
        return found[name]
    types = {key: CoreType.of(op.attributes.get("tpu.core_type")) for key, op in found.items()}
    for candidates in (
        [key for key in found if types[key] == CoreType.TENSOR_CORE],
        [key for key in found if key == "main"],
        [key for key in found if types[key]],
        [key for key, op in found.items() if str(op.attributes["function_type"]).endswith("-> ()")],
    ):
        if len(candidates) == 1:
            return found[candidates[0]]
        if candidates:
            raise OpError(module, f"choose the kernel with --function: {', '.join(candidates)}")
    raise OpError(module, "the module has no kernel: a function with a body that returns nothing")


def find_kernels(module: ir.Operation, name: str | None = None) -> list[ir.Operation]:
    """Those that run together: one for each core type, with the same operands. Else just one."""
    found = [op for op in functions(module).values() if "tpu.core_type" in op.attributes]
    types = [CoreType.of(op.attributes["tpu.core_type"]) for op in found]
    if name is None and len(set(types)) == len(found) > 1:
        calls = (
            (s.grid.count(None), len(s.prefetch), len(s.operands)) for s in map(Signature.of, found)
        )
        if len(set(calls)) == 1:
            return [found[types.index(each)] for each in CoreType if each in types]
    return [find_kernel(module, name)]


def _count(function: ir.Operation, key: str) -> int:
    count = function.attributes.get(key)
    if count is not None and (not isinstance(count, ir.IntegerAttr) or count.value < 0):
        raise OpError(function, f"{key} must be a count, not {count}")
    return 0 if count is None else count.value


def _windows(
    function: ir.Operation, operands: tuple[ir.BlockArgument, ...]
) -> tuple[Window | None, ...]:
    entries = function.attributes.get("window_params")
    if entries is None:
        return (None,) * len(operands)
    if not isinstance(entries, ir.ArrayAttr) or len(entries) != len(operands):
        message = f"window_params needs an entry for each of the {len(operands)} inputs and outputs"
        raise OpError(function, message)
    return tuple(_window(function, *pair) for pair in zip(entries, operands, strict=True))


def _window(
    function: ir.Operation, entry: ir.Attribute, operand: ir.BlockArgument
) -> Window | None:
    if not isinstance(entry, ir.DictAttr):
        raise OpError(function, f"window_params holds dictionaries, not {entry}")
    keys = {entry[i].name: entry[i].attr for i in range(len(entry))}
    index_map, bounds = keys.get("transform_indices"), keys.get("window_bounds")
    space = MemorySpace.of(operand.type)
    # Some releases give an operand in HBM an index map, but it stays where it is.
    if not isinstance(index_map, ir.FlatSymbolRefAttr) or (space and space.name in FAR_SPACES):
        return None
    whole = ir.MemRefType(operand.type).shape
    shape = tuple(bounds if isinstance(bounds, ir.DenseI64ArrayAttr) else whole)
    padding = number_lists(keys.get("window_kind"), "element_window")
    if min(shape, default=1) < 1 or any(
        len(each) != len(whole) for each in (shape, *(padding or ()))
    ):
        raise OpError(function, f"the window {entry} does not suit its argument, {operand.type}")
    revisits = parameters(keys.get("revisit_mode"), "revisit_mode") == "any"
    is_synchronous = parameters(keys.get("pipeline_mode"), "pipeline_mode") == "synchronous"
    pads = (padding[0], padding[1]) if padding else None
    return Window(shape, index_map.value, pads, revisits, is_synchronous)


def accesses(memref: ir.Value) -> Iterator[tuple[ir.Operation, bool]]:
    """Each op that uses a memref's contents through any views, and whether it writes them."""
    pending = [memref]
    while pending:
        for use in pending.pop().uses:
            op, position = use.owner.operation, use.operand_number
            if views := [each for each in op.results if isinstance(each.type, ir.MemRefType)]:
                pending += views
            elif op.name == "tpu.enqueue_dma":
                sizes = list(ir.DenseI32ArrayAttr(op.attributes["operandSegmentSizes"]))
                yield op, position == sum(sizes[:2])
            elif op.name == "tpu.enqueue_indirect_dma":
                yield op, position == 1
            elif not op.name.startswith("tpu.wait_"):
                yield op, "store" in op.name or op.name == "memref.atomic_rmw"
