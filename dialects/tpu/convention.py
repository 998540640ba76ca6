"""The calling convention: which function is the kernel, and what its arguments are.

A kernel's arguments come in this order, and the function's attributes say how many of each:

    grid indices, scalar prefetch, inputs, outputs, scratch, the table of devices

Nothing in the function says where the inputs end and the outputs begin. Only its call knows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mosaic_opt.core import signature
from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import functions, is_integer, memory_uses
from mosaic_opt.core.signature import Role, is_operand_name
from mosaic_opt.dialects.tpu.attributes import (
    CoreType,
    MemorySpace,
    dimension_semantics,
    stated_core_type,
)
from mosaic_opt.dialects.tpu.symbolic import placeholders
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu

DEVICE_TABLE = "mosaic_opt.device_table"
"""The attribute of a kernel whose last argument maps logical device ids to physical ones."""
FAR_SPACES = ("hbm", "any", "host")
"""The memories that a core reaches only by copies."""


@dataclass(frozen=True)
class Window:
    """The block of an input or output that the kernel sees at each grid step."""

    shape: tuple[int, ...]
    index_map: str
    """The name of the function that gives the block's index at a grid step."""
    padding: tuple[list[int], list[int]] | None
    """The padding before and after the operand, if the index map counts elements, not blocks."""
    revisits_any_block: bool
    """Whether the grid may come back to a block after it has left it."""
    is_synchronous: bool
    """Whether the pipeline was told to keep one buffer."""


@dataclass(frozen=True)
class Operand(signature.Operand):
    """An operand of a TPU kernel. With a window, its `shape` is that of one block."""

    window: Window | None = None


Signature = signature.Signature[Operand]


@dataclass(frozen=True)
class KernelFunction:
    """A kernel's function, with its arguments sorted by the calling convention."""

    function: ir.Operation
    grid: tuple[int | None, ...]
    """The grid's bounds. None stands for one that is given at run time."""
    semantics: tuple[str | None, ...]
    """How each grid dimension may run; see `dimension_semantics`."""
    prefetch: tuple[ir.BlockArgument, ...]
    operands: tuple[ir.BlockArgument, ...]
    """The inputs and then the outputs."""
    windows: tuple[Window | None, ...]
    """The window of each of `operands`. One that is passed whole has None."""
    scratch: tuple[ir.BlockArgument, ...]
    device_table: ir.BlockArgument | None

    @classmethod
    def of(cls, function: ir.Operation) -> "KernelFunction":
        """Raises `OpError` if the function's attributes and arguments do not agree."""
        grid = _read_grid(function)
        arguments = tuple(function.regions[0].blocks[0].arguments)
        device_table = None
        if DEVICE_TABLE in function.attributes and arguments:
            arguments, device_table = arguments[:-1], arguments[-1]
        indices, memrefs = arguments[: len(grid)], arguments[len(grid) :]
        prefetch_count = _read_count(function, "scalar_prefetch")
        scratch_count = _read_count(function, "scratch_operands")
        if (
            len(indices) != len(grid)
            or not all(is_integer(index.type, 32) for index in indices)
            or not all(isinstance(memref.type, ir.MemRefType) for memref in memrefs)
            or prefetch_count + scratch_count > len(memrefs)
        ):
            raise OpError(
                function,
                f"a kernel with this grid takes {len(grid)} i32 indices and then only memrefs, "
                f"of which {prefetch_count} are prefetched and {scratch_count} are scratch",
            )
        if any(size is not None and size < 0 for size in grid):
            raise OpError(function, "iteration_bounds must not be negative")
        first_scratch = len(memrefs) - scratch_count
        operands = memrefs[prefetch_count:first_scratch]
        semantics = (*dimension_semantics(function), *["arbitrary"] * len(grid))
        return cls(
            function=function,
            grid=grid,
            semantics=semantics[: len(grid)],
            prefetch=memrefs[:prefetch_count],
            operands=operands,
            windows=_read_windows(function, operands),
            scratch=memrefs[first_scratch:],
            device_table=device_table,
        )

    @property
    def name(self) -> str:
        return ir.StringAttr(self.function.attributes["sym_name"]).value

    @property
    def leading_count(self) -> int:
        """How many of the call's inputs come before `operands`: grid bounds and prefetch."""
        return self.grid.count(None) + len(self.prefetch)

    def guess_input_count(self, least: int = 0) -> int:
        """Takes the first of `operands` that is written, or else the last, for the first output.

        The first `least` are known to be inputs.
        """
        for number, operand in enumerate(self.operands):
            if number >= least and any(use.writes for use in memory_uses(operand)):
                return number
        return max(len(self.operands) - 1, 0)

    def signature(self, input_count: int | None = None) -> Signature:
        """Names the operands, given how many of `operands` are inputs. By default that is guessed.

        The call's inputs `in0`, `in1`, ... are the dynamic grid bounds, then the scalar prefetch,
        then the other inputs.
        """
        if input_count is None:
            input_count = self.guess_input_count()
        i32 = ir.IntegerType.get_signless(32, self.function.context)
        named = [
            Operand(name=f"in{number}", role=Role.GRID_BOUND, shape=(), element_type=i32)
            for number in range(self.grid.count(None))
        ]
        for argument in self.prefetch:
            named.append(operand_for(argument, f"in{len(named)}", Role.PREFETCH))
        windowed = list(zip(self.operands, self.windows, strict=True))
        for argument, window in windowed[:input_count]:
            named.append(operand_for(argument, f"in{len(named)}", Role.INPUT, window))
        for number, (argument, window) in enumerate(windowed[input_count:]):
            named.append(operand_for(argument, f"out{number}", Role.OUTPUT, window))
        for number, argument in enumerate(self.scratch):
            named.append(operand_for(argument, f"scratch{number}", Role.SCRATCH))
        return Signature(self.grid, tuple(named))


def count_inputs(functions: Sequence[KernelFunction], call: Call, given: Iterable[str] = ()) -> int:
    """Returns how many of the `operands` of a call's functions are inputs.

    The call says so, if its arrays are known. If not, a full set of `given` names does. Otherwise
    it is a guess, which agrees with the names in `--alias` and `--undefined`.
    """
    function = functions[0]
    count, leading = len(function.operands), function.leading_count
    if call.arrays is not None:
        inputs, outputs = len(call.names("in")), len(call.names("out"))
        if inputs < leading or inputs + outputs != leading + count:
            message = f"the call has {inputs} inputs and {outputs} outputs"
            raise OpError(
                function.function, f"{message}, but the kernel takes {leading + count} in all"
            )
        return inputs - leading

    names = {*filter(is_operand_name, given), *call.mentioned_names}
    inputs, outputs = _count_up_to(names, "in"), _count_up_to(names, "out")
    if inputs + outputs == leading + count and inputs >= leading and (outputs or not count):
        return inputs - leading
    least = _count_up_to(call.mentioned_names, "in") - leading
    guess = min(function.guess_input_count(least) for function in functions)
    return max(min(guess, count - _count_up_to(call.mentioned_names, "out")), 0)


def _count_up_to(names: Iterable[str], prefix: str) -> int:
    """Returns how many arrays there must be for these names: 3 for `in0` and `in2`."""
    numbers = (int(name.removeprefix(prefix)[:9]) for name in names if name.startswith(prefix))
    return max(numbers, default=-1) + 1


def operand_for(memref: ir.Value, name: str, role: Role, window: Window | None = None) -> Operand:
    """Describes a memref as an operand."""
    type, space = ir.MemRefType(memref.type), MemorySpace.of(memref.type)
    return Operand(
        name=name,
        role=role,
        shape=tuple(None if ir.ShapedType.is_dynamic_size(size) else size for size in type.shape),
        element_type=type.element_type,
        memory=space.name if space else None,
        value=memref,
        window=window,
    )


def find_kernel(module: ir.Operation, name: str | None = None) -> ir.Operation:
    """Returns the named function, else the TensorCore's, else `main`, else the only candidate."""
    found = functions(module)
    if not len(module.regions[0].blocks[0].operations):
        raise OpError(module, "there is no kernel here: the input is empty, or its module is")
    if name is not None:
        if name not in found:
            raise OpError(module, f"there is no function '{name}'; there are: {', '.join(found)}")
        return found[name]
    core_types = {symbol: stated_core_type(function) for symbol, function in found.items()}
    for candidates in (
        [symbol for symbol in found if core_types[symbol] == CoreType.TENSOR_CORE],
        [symbol for symbol in found if symbol == "main"],
        [symbol for symbol in found if core_types[symbol]],
        [symbol for symbol in found if _returns_nothing(found[symbol])],
    ):
        if len(candidates) == 1:
            return found[candidates[0]]
        if candidates:
            raise OpError(module, f"choose the kernel with --function: {', '.join(candidates)}")
    raise OpError(module, "the module has no kernel: a function with a body that returns nothing")


def find_kernels(module: ir.Operation, name: str | None = None) -> list[ir.Operation]:
    """Returns the functions that one call runs together, in the order of `CoreType`.

    That is one for each type of core, if they take the same operands, and else just one.
    """
    found = [op for op in functions(module).values() if "tpu.core_type" in op.attributes]
    by_core_type = {stated_core_type(function): function for function in found}
    if name is None and len(by_core_type) == len(found) > 1:
        operand_counts = {
            (kernel.grid.count(None), len(kernel.prefetch), len(kernel.operands))
            for kernel in map(KernelFunction.of, found)
        }
        if len(operand_counts) == 1:
            return [by_core_type[core] for core in CoreType if core in by_core_type]
    return [find_kernel(module, name)]


def _returns_nothing(function: ir.Operation) -> bool:
    return not ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value).results


def _read_grid(function: ir.Operation) -> tuple[int | None, ...]:
    bounds = function.attributes.get("iteration_bounds")
    if bounds is None:
        return ()
    if not isinstance(bounds, ir.DenseI64ArrayAttr):
        raise OpError(function, "iteration_bounds must be an array<i64>")
    passed = {ir.ShapedType.get_dynamic_size(), *placeholders(function)}
    return tuple(None if size in passed else size for size in bounds)


def _read_count(function: ir.Operation, key: str) -> int:
    count = function.attributes.get(key)
    if count is None:
        return 0
    if not isinstance(count, ir.IntegerAttr) or count.value < 0:
        raise OpError(function, f"{key} must be a count, not {count}")
    return count.value


def _read_windows(
    function: ir.Operation, operands: tuple[ir.BlockArgument, ...]
) -> tuple[Window | None, ...]:
    entries = function.attributes.get("window_params")
    if entries is None:
        return (None,) * len(operands)
    if not isinstance(entries, ir.ArrayAttr) or len(entries) != len(operands):
        message = f"window_params needs an entry for each of the {len(operands)} inputs and outputs"
        raise OpError(function, message)
    return tuple(
        _read_window(function, entry, operand)
        for entry, operand in zip(entries, operands, strict=True)
    )


def _read_window(
    function: ir.Operation, entry: ir.Attribute, operand: ir.BlockArgument
) -> Window | None:
    if not isinstance(entry, ir.DictAttr):
        raise OpError(function, f"window_params holds dictionaries, not {entry}")
    fields = {entry[i].name: entry[i].attr for i in range(len(entry))}
    index_map, space = fields.get("transform_indices"), MemorySpace.of(operand.type)
    # Some releases give an operand in HBM an index map, but it stays where it is.
    if not isinstance(index_map, ir.FlatSymbolRefAttr) or (space and space.name in FAR_SPACES):
        return None

    argument_shape, bounds = ir.MemRefType(operand.type).shape, fields.get("window_bounds")
    shape = tuple(bounds if isinstance(bounds, ir.DenseI64ArrayAttr) else argument_shape)
    kind = fields.get("window_kind")
    padding = (kind.pad_low, kind.pad_high) if isinstance(kind, tpu.ElementWindowAttr) else None
    ranks = {len(sizes) for sizes in (shape, *(padding or ()))}
    if min(shape, default=1) < 1 or ranks != {len(argument_shape)}:
        raise OpError(function, f"the window {entry} does not suit its argument, {operand.type}")

    revisit, pipeline = fields.get("revisit_mode"), fields.get("pipeline_mode")
    return Window(
        shape=shape,
        index_map=index_map.value,
        padding=padding,
        revisits_any_block=isinstance(revisit, tpu.RevisitModeAttr) and revisit.value == "any",
        is_synchronous=(
            isinstance(pipeline, tpu.PipelineModeAttr) and pipeline.value == "synchronous"
        ),
    )
