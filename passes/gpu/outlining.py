"""Makes the body of a `gpu.launch` a function of its own, which takes only what a launcher has.

MLIR's `gpu-kernel-outlining` passes whatever the body captures, in the order of its first use. Here
the parameters are a pointer for each buffer and then the descriptors, whatever the body does.
"""

import re

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import constant_integer, definition, erase_dead_ops, nested_ops
from mosaic_opt.core.locations import first_source_location, source_location
from mosaic_opt.dialects.gpu.convention import HostFunction, base_and_offset
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import builtin, llvm

DESCRIPTOR_BYTES = "mosaic_gpu.descriptor_bytes"
"""The attribute of a function whose last parameter is yet to become this many bytes, by value."""

_PURE_PREFIXES = ("arith.", "math.", "vector.broadcast", "builtin.unrealized_conversion_cast")
_PURE_OPS = {
    *("llvm.add", "llvm.mul", "llvm.ptrtoint", "llvm.inttoptr", "llvm.getelementptr"),
    *("llvm.extractvalue", "llvm.insertvalue", "llvm.mlir.constant", "llvm.mlir.undef"),
    *("memref.subview", "memref.cast", "memref.reinterpret_cast", "memref.transpose"),
    *("memref.expand_shape", "memref.collapse_shape", "memref.extract_strided_metadata"),
    *("memref.extract_aligned_pointer_as_index", "memref.view"),
}
"""With `_PURE_PREFIXES`, the host's ops that a thread can compute just as well."""


def default_entry_name(host: HostFunction) -> str:
    """Returns the name that JAX gives the kernel, less the characters that PTX does not take."""
    name = ir.StringAttr(host.function.attributes["sym_name"]).value
    return re.sub(r"[^A-Za-z0-9_]|^(?=\d)", "_", f"{name}_kernel")


def outline(module: ir.Operation, name: str | None) -> None:
    """Leaves in the module only a `gpu.module` with the kernel."""
    host = HostFunction(module)
    host.check_body()
    if op := host.find_use_of_other_gpus():
        raise OpError(op, "this kernel is for several GPUs, and only JAX can launch it")
    for op in nested_ops(host.launch):
        if op.name.startswith("mosaic_gpu."):
            raise OpError(op, f"'{op.name}' acts for a warpgroup; run --mosaic-gpu-lower first")
        if op.name in ("func.call", "llvm.call"):
            raise OpError(op, "a kernel that calls a function cannot be compiled; try --inline")
    erase_dead_ops(host.launch)

    old_ops = list(module.regions[0].blocks[0])
    with first_source_location(host.launch) or host.launch.location:
        entry = _make_function(host, name or default_entry_name(host))
        for op in list(host.launch.body.blocks[0])[:-1]:
            entry.append(op)
        ir.Operation.create("gpu.return", ip=ir.InsertionPoint(entry))
    _Captures(host, entry).replace_all()
    for old in old_ops:
        old.erase()
    _keep_only_lines(entry.owner.operation)


def _make_function(host: HostFunction, name: str) -> ir.Block:
    """Adds a `gpu.module` with an empty kernel to the module, and returns that kernel's block."""
    pointer = ir.Type.parse("!llvm.ptr")
    types = [pointer] * (host.pointer_count + bool(host.descriptor_bytes))
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
        "gpu.kernel": ir.UnitAttr.get(),
    }
    launch = host.launch
    sizes = list(map(constant_integer, (launch.blockSizeX, launch.blockSizeY, launch.blockSizeZ)))
    if None not in sizes:
        attributes["known_block_size"] = ir.DenseI32ArrayAttr.get([size or 0 for size in sizes])
    if host.descriptor_bytes:
        i64 = ir.IntegerType.get_signless(64)
        attributes[DESCRIPTOR_BYTES] = ir.IntegerAttr.get(i64, host.descriptor_bytes)
    container = ir.Operation.create(
        "gpu.module",
        attributes={"sym_name": ir.StringAttr.get("kernels")},
        regions=1,
        ip=ir.InsertionPoint(host.module.regions[0].blocks[0]),
    )
    inside = ir.InsertionPoint(container.regions[0].blocks.append())
    function = ir.Operation.create("gpu.func", attributes=attributes, regions=1, ip=inside)
    return function.regions[0].blocks.append(*types)


class _Captures:
    """Computes in the kernel each value that it took from the host, from the parameters."""

    def __init__(self, host: HostFunction, entry: ir.Block) -> None:
        self._host = host
        self._entry = entry
        self._own: dict[ir.Value, ir.Value] = {}
        """What stands for each of the host's values in the kernel."""
        if host.descriptor_storage is not None:
            self._own[host.descriptor_storage] = entry.arguments[host.pointer_count]

    def replace_all(self) -> None:
        host, function = self._host, self._entry.owner.operation
        values = [result for op in host.block for result in op.results]
        for value in [*host.block.arguments, *values]:
            self._replace_cast_of_descriptors(value)
        start = ir.InsertionPoint(self._entry.operations[0])
        needed = self._find_needed(values)
        for op in host.block:
            if op.operation not in needed:
                continue
            if isinstance(op, llvm.LoadOp):
                self._own[op.result] = self._entry.arguments[base_and_offset(op.addr)[1]]
                continue
            copy = op.operation.clone(ip=start)
            for position, operand in enumerate(op.operands):
                copy.operands[position] = self._own[operand]
            self._own.update(zip(op.results, copy.results, strict=True))
        for value, own in self._own.items():
            for use in list(value.uses):
                if _is_inside(use.owner.operation, function):
                    use.owner.operands[use.operand_number] = own

    def _replace_cast_of_descriptors(self, value: ir.Value) -> None:
        """JAX loads all descriptors as one array, which the body then casts to a pointer."""
        load, storage = definition(value), self._host.descriptor_storage
        if storage is None or not isinstance(load, llvm.LoadOp) or load.addr != storage:
            return
        for use in list(value.uses):
            if isinstance(use.owner.opview, builtin.UnrealizedConversionCastOp):
                use.owner.result.replace_all_uses_with(storage)
                use.owner.erase()

    def _find_needed(self, values: list[ir.Value]) -> set[ir.Operation]:
        """Returns the host's ops that the kernel depends on, or fails if it cannot have one."""
        host, function = self._host, self._entry.owner.operation
        pending = [
            value
            for value in [*host.block.arguments, *values]
            if any(_is_inside(use.owner.operation, function) for use in value.uses)
        ]
        needed: set[ir.Operation] = set()
        while pending:
            value = pending.pop()
            op = definition(value)
            if value in self._own or (op is not None and op.operation in needed):
                continue
            if op is None:
                raise OpError(host.launch, "the kernel uses its host's stream or table of buffers")
            needed.add(op.operation)
            if isinstance(op, llvm.LoadOp) and host.table_entry(op) in host.buffers:
                continue
            name = op.operation.name
            if name not in _PURE_OPS and not name.startswith(_PURE_PREFIXES):
                raise OpError(
                    op, f"the kernel uses the result of '{name}', which only its host has"
                )
            pending += op.operands
        return needed


def _is_inside(op: ir.Operation, function: ir.Operation) -> bool:
    parent = op.parent
    while parent is not None and parent != function:
        parent = parent.parent
    return parent is not None


def _keep_only_lines(function: ir.Operation) -> None:
    """Cuts each op's call stack down to the line that errors name, which PTX then names too."""
    lines: dict[ir.Attribute, ir.Location] = {}
    for op in nested_ops(function):
        if (stack := op.location.attr) not in lines:
            lines[stack] = source_location(op.location) or ir.Location.unknown()
        op.location = lines[stack]
