"""Has the host function make the TMA descriptors that the lowered copies use."""

from collections.abc import Sequence
from dataclasses import replace

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.gpu import host_calls
from mosaic_opt.dialects.gpu.convention import HostFunction
from mosaic_opt.layout.gpu.launch import DESCRIPTOR_ALIGNMENT, DESCRIPTOR_SIZE, Descriptor
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import builtin, llvm
from mosaic_opt.passes.gpu.lower.writer import CAST, Constants, Refusal, Writer, pointer_type
from mosaic_opt.passes.rewrite import integer_attribute, integer_type


class Descriptors:
    """They join the kernel's own, if it has any, in one array that the launch takes by value."""

    def __init__(self, host: HostFunction, prologue: Writer) -> None:
        self._host = host
        self._prologue = prologue
        self._old_storage, self._size = host.descriptor_storage, host.descriptor_bytes
        self._positions: dict[Descriptor, tuple[int, ir.Location]] = {}
        self._array: ir.Value | None = None
        """Their address inside the launch. Its cast gets an operand when their number is known."""

    def address(self, w: Writer, descriptor: Descriptor) -> ir.Value:
        """Returns the address of a descriptor, whose `position` is ignored."""
        for phrase in descriptor.broken_rules():
            raise Refusal(f"needs a TMA descriptor that has {phrase}")
        if descriptor not in self._positions:
            self._positions[descriptor] = self._size, w.old.location
            self._size += DESCRIPTOR_SIZE
        if self._array is None:
            self._array = self._prologue.op(CAST, pointer_type())
        return w.offset_pointer(self._array, self._positions[descriptor][0])

    def finish(self) -> None:
        """Writes the host's part."""
        if self._array is None:
            return
        start = self._host.block.operations[0]
        constants, type = Constants(start), ir.Type.parse(f"!llvm.array<{self._size} x i8>")
        storage = _allocate(Writer(start, constants), type)
        w = Writer(self._host.launch, constants)
        for descriptor, (position, location) in self._positions.items():
            first = len(w.created)
            self._make(w, storage, replace(descriptor, position=position))
            for op in w.created[first:]:
                op.location = location
        loaded = w.op("llvm.load", type, storage)
        pointer = Writer(self._array.owner, constants).op(CAST, pointer_type(), loaded)
        self._array.replace_all_uses_with(pointer)
        if self._old_storage is not None:
            _replace_storage(self._old_storage, storage, pointer)

    def _make(self, w: Writer, storage: ir.Value, descriptor: Descriptor) -> None:
        code = [type.name for type in host_calls.TMA_TYPES].index(descriptor.type)
        base = pointer_of(w, self._host.buffers[descriptor.buffer])
        operands = [
            w.offset_pointer(storage, descriptor.position),
            w.offset_pointer(base, descriptor.start),
            w.value(code, 64),
            w.value(len(descriptor.sizes), 64),
            _array(w, descriptor.sizes, 64),
            _array(w, descriptor.strides, 64),
            w.value(descriptor.swizzle, 64),
        ]
        if windows := descriptor.windows:
            pixels, channels = descriptor.box
            operands += [_array(w, windows.lower, 32), _array(w, windows.upper, 32)]
            operands += [w.value(channels, 64), w.value(pixels, 64), _array(w, windows.steps, 32)]
        else:
            operands.append(_array(w, descriptor.box, 64))
        name = host_calls.IM2COL if windows else host_calls.TILED
        self._declare(name, [operand.type for operand in operands])
        w.create("func.call", [], operands, {"callee": ir.FlatSymbolRefAttr.get(name)})

    def _declare(self, name: str, types: Sequence[ir.Type]) -> None:
        symbol = ir.StringAttr.get(name)
        if any(op.attributes.get("sym_name") == symbol for op in nested_ops(self._host.module)):
            return
        attributes = {
            "sym_name": symbol,
            "sym_visibility": ir.StringAttr.get("private"),
            "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
        }
        ahead = ir.InsertionPoint(self._host.function)
        ir.Operation.create("func.func", attributes=attributes, regions=1, ip=ahead)


def struct_type(memref: ir.MemRefType, space: int) -> ir.Type:
    """Returns what LLVM has for a memref: two pointers, an offset, the sizes and the strides."""
    lists = f", array<{memref.rank} x i64>" * 2 if memref.rank else ""
    return ir.Type.parse(f"!llvm.struct<(ptr<{space}>, ptr<{space}>, i64{lists})>")


def pointer_of(w: Writer, memref: ir.Value, space: int = 0) -> ir.Value:
    """Returns the pointer from which a memref's offset counts."""
    struct = w.op(CAST, struct_type(ir.MemRefType(memref.type), space), memref)
    position = ir.DenseI64ArrayAttr.get([1])
    return w.op("llvm.extractvalue", pointer_type(space), struct, position=position)


def _allocate(w: Writer, type: ir.Type) -> ir.Value:
    attributes = {
        "elem_type": ir.TypeAttr.get(type),
        "alignment": integer_attribute(DESCRIPTOR_ALIGNMENT),
    }
    return w.op("llvm.alloca", pointer_type(), w.value(1, 64), **attributes)


def _array(w: Writer, numbers: Sequence[int], width: int) -> ir.Value:
    array = _allocate(w, ir.Type.parse(f"!llvm.array<{len(numbers)} x {integer_type(width)}>"))
    for n, number in enumerate(numbers):
        w.create(
            "llvm.store", [], [w.value(number, width), w.offset_pointer(array, n * width // 8)], {}
        )
    return array


def _replace_storage(old: ir.Value, new: ir.Value, in_launch: ir.Value) -> None:
    loads = [use.owner.opview for use in old.uses if isinstance(use.owner.opview, llvm.LoadOp)]
    for load in loads:
        for use in load.result.uses:
            if isinstance(use.owner.opview, builtin.UnrealizedConversionCastOp):
                use.owner.result.replace_all_uses_with(in_launch)
    old.replace_all_uses_with(new)
