"""How a Mosaic GPU kernel is called.

Its host function takes a stream and a table of pointers, which are the call's operands and then its
results. It makes a memref of each that it uses, and TMA descriptors, and ends in one `gpu.launch`.
"""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import cast

from mosaic_opt.core.call import Call
from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import Effect, constant_integer, definition, effects, is_integer, nested_ops
from mosaic_opt.core.signature import Operand, Role, Signature, is_operand_name
from mosaic_opt.dialects.gpu import host_calls, ptx
from mosaic_opt.dialects.gpu.assembly import OP_NAMES, read_assembly
from mosaic_opt.layout.gpu.launch import DESCRIPTOR_SIZE
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import builtin, gpu, llvm, mosaic_gpu

MAX_BUFFERS = 4096
_SEVERAL_GPUS = ("mosaic_gpu.collective_metadata_used", "mosaic_gpu.multimem_used")
"""The attributes of a module whose kernel talks to other GPUs."""
_WRITTEN_OPERAND = {"st": 0, "red": 0, "cp": 0, "atom": 1}
"""For each kind of instruction that can write global memory, the position of that address."""


class HostFunction:
    """The function that launches a module's kernel. Raises `OpError` if it has no such form."""

    def __init__(self, module: ir.Operation) -> None:
        launches = [op for op in nested_ops(module) if op.name == "gpu.launch"]
        if len(launches) != 1:
            message = f"a Mosaic GPU kernel has one gpu.launch, and this has {len(launches)}"
            raise OpError(launches[1] if launches else module, message)
        self.module = module
        self.launch: gpu.LaunchOp = cast(gpu.LaunchOp, launches[0].opview)
        self.function: ir.Operation = self.launch.operation.parent
        self.block: ir.Block = self.launch.operation.block
        pointers = [isinstance(value.type, llvm.PointerType) for value in self.block.arguments]
        if self.function.name != "func.func" or pointers != [True, True]:
            message = "must be directly in a function that takes a stream and a table of buffers"
            raise OpError(self.launch, f"'gpu.launch' {message}")

    @cached_property
    def buffers(self) -> dict[int, ir.Value]:
        """The memref of each buffer, by its place in the table. An unused one may have none."""
        found: dict[int, ir.Value] = {}
        for op in self.block:
            if isinstance(op, builtin.UnrealizedConversionCastOp) and len(op.operands) == 1:
                is_memref = len(op.results) == 1 and isinstance(op.result.type, ir.MemRefType)
                if is_memref and (number := self._buffer_number(op.operands[0])) is not None:
                    found.setdefault(number, op.result)
        return found

    def _buffer_number(self, value: ir.Value) -> int | None:
        """Returns the entry of the table that a memref's descriptor was built from."""
        op = definition(value)
        while isinstance(op, llvm.InsertValueOp):
            op = definition(op.value if list(op.position) == [1] else op.container)
        return self.table_entry(op) if isinstance(op, llvm.LoadOp) else None

    def table_entry(self, load: llvm.LoadOp) -> int | None:
        """Returns the number of the buffer whose address a load reads, if it reads one."""
        base, number = base_and_offset(load.addr)
        return number if base == self.block.arguments[1] and 0 <= number < MAX_BUFFERS else None

    @property
    def pointer_count(self) -> int:
        """The entries of the table, up to the last that the kernel uses."""
        return max(self.buffers, default=-1) + 1

    @cached_property
    def descriptor_calls(self) -> list[ir.OpView]:
        """The calls that make TMA descriptors. The first operand of each is where it goes."""
        names = (host_calls.TILED, host_calls.IM2COL)
        return [op for op in self.block if host_calls.callee(op.operation) in names and op.operands]

    @cached_property
    def descriptor_storage(self) -> ir.Value | None:
        """The address of the one array that holds the descriptors, if there are any."""
        bases = [base_and_offset(call.operands[0])[0] for call in self.descriptor_calls]
        for call, base in zip(self.descriptor_calls, bases, strict=True):
            if base != bases[0]:
                raise OpError(call, "all of a kernel's TMA descriptors must be in one array")
        return bases[0] if bases else None

    @property
    def descriptor_bytes(self) -> int:
        """The size of that array, up to the end of its last descriptor."""
        positions = [base_and_offset(call.operands[0])[1] for call in self.descriptor_calls]
        return max(positions) + DESCRIPTOR_SIZE if positions else 0

    def check_body(self) -> None:
        """Fails unless the launch's body has the form that JAX gives it."""
        blocks = self.launch.body.blocks
        if len(blocks) != 1 or any(True for argument in blocks[0].arguments for _ in argument.uses):
            problem = "must have one block that uses none of its arguments; use gpu.thread_id"
            raise OpError(self.launch, f"'gpu.launch' {problem}")

    def signature(self, call: Call, given: Collection[str] = ()) -> Signature[Operand]:
        """Names the buffers. `given` has the names of the arrays that the user has for them."""
        names = {*filter(is_operand_name, given), *call.mentioned_names, *(call.arrays or ())}
        inputs, outputs = (
            max((int(name[len(kind) :]) + 1 for name in names if name.startswith(kind)), default=0)
            for kind in ("in", "out")
        )
        count = self.pointer_count
        if call.arrays is None and any(name.startswith("out") for name in given):
            inputs = max(inputs, count - outputs)
        elif call.arrays is None:
            inputs = max(inputs, min(self.written_buffers, default=max(count - 1, 0)))
        if inputs + outputs > MAX_BUFFERS:
            raise OpError(self.launch, f"a kernel has at most {MAX_BUFFERS} operands and results")
        unused = ir.IntegerType.get_signless(8, self.module.context)
        operands = []
        for number in range(max(count, inputs + outputs)):
            name = f"in{number}" if number < inputs else f"out{number - inputs}"
            role = Role.INPUT if number < inputs else Role.OUTPUT
            if (memref := self.buffers.get(number)) is None:
                operands.append(Operand(name, role, (None,), unused))
            else:
                type = ir.MemRefType(memref.type)
                shape, element = tuple(type.shape), type.element_type
                operands.append(Operand(name, role, shape, element, "global", memref))
        launch = self.launch
        grid = map(constant_integer, (launch.gridSizeX, launch.gridSizeY, launch.gridSizeZ))
        return Signature(tuple(grid), tuple(operands))

    @cached_property
    def written_buffers(self) -> set[int]:
        """The buffers that some op writes, as far as addresses can be followed back."""
        numbers = {memref: number for number, memref in self.buffers.items()}
        descriptors = {
            base_and_offset(call.operands[0])[1]: call.operands[1] for call in self.descriptor_calls
        }
        pending = [value for op in nested_ops(self.launch) for value in _written_by(op.opview)]
        written, seen = set(), set(pending)
        while pending:
            value = pending.pop()
            if value in numbers:
                written.add(numbers[value])
                continue
            base, offset = base_and_offset(value)
            sources = _address_sources(value)
            if any(isinstance(source.type, llvm.ArrayType) for source in _address_sources(base)):
                sources = [descriptors[offset]] if offset in descriptors else []
            pending += [source for source in sources if source not in seen]
            seen.update(sources)
        return written

    def find_use_of_other_gpus(self) -> ir.Operation | None:
        """Returns an op that shows that the kernel is for several GPUs, if there is one."""
        for op in nested_ops(self.function):
            text = op.opview.asm_string if isinstance(op.opview, llvm.InlineAsmOp) else None
            if "nvshmem" in (host_calls.callee(op) or "") or (text and "multimem." in text.value):
                return op
        is_marked = any(name in self.module.attributes for name in _SEVERAL_GPUS)
        return self.launch.operation if is_marked else None


def base_and_offset(pointer: ir.Value) -> tuple[ir.Value, int]:
    """Undoes a `getelementptr` by one constant, which counts elements."""
    op = definition(pointer)
    if isinstance(op, llvm.GEPOp) and not len(op.dynamicIndices):
        return op.base, next(iter(op.rawConstantIndices), 0)
    return pointer, 0


def _address_sources(value: ir.Value) -> list[ir.Value]:
    """Returns the operands from which an address may have been computed."""
    op = definition(value)
    if op is None or op.operation.name.endswith("load"):
        return []
    kinds = (ir.MemRefType, llvm.PointerType, llvm.StructType, llvm.ArrayType)
    is_offset = isinstance(op, llvm.GEPOp | llvm.AddOp)
    operands = list(op.operands)[:1] if is_offset else list(op.operands)
    return [x for x in operands if isinstance(x.type, kinds) or is_integer(x.type, 64)]


def _written_by(op: ir.OpView) -> Iterator[ir.Value]:
    """Yields the addresses and memrefs that an op writes to."""
    if isinstance(op, mosaic_gpu.AsyncStoreOp | mosaic_gpu.VectorStoreOp):
        yield op.destination
    elif op.operation.name.endswith(".store"):
        yield from (x for n, x in enumerate(op.operands) if effects(op, n) == Effect.WRITE)
    elif op.operation.name in OP_NAMES:
        try:
            assembly = read_assembly(op)
        except ptx.PtxError:
            return
        if assembly is None:
            return
        values = dict(zip((f"${n}" for n in assembly.operand_registers), op.operands, strict=True))
        for statement in assembly.statements:
            position = _WRITTEN_OPERAND.get(statement.words[0])
            if position is None or "prefetch" in statement.words:
                continue
            for address in statement.operands[position : position + 1]:
                if isinstance(address, ptx.Address) and address.base in values:
                    yield values[str(address.base)]
