"""Inline PTX, and the ops that stand for some. `sim/gpu/ptx` has the instructions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mosaic_opt.dialects.gpu.assembly import OP_NAMES, read_assembly
from mosaic_opt.dialects.gpu.ptx import PtxError
from mosaic_opt.layout.gpu.targets import LANES
from mosaic_opt.mlir.dialects import llvm
from mosaic_opt.sim.concurrency.agent import Blocking
from mosaic_opt.sim.elements import MAX_WIDTH, Type, integer_element
from mosaic_opt.sim.errors import Fault, expect
from mosaic_opt.sim.gpu.lanes import Aggregate, Guarded, renaming, resize
from mosaic_opt.sim.gpu.ops.registers import reinterpret
from mosaic_opt.sim.gpu.ptx import INSTRUCTIONS
from mosaic_opt.sim.gpu.ptx.instruction import Snippet
from mosaic_opt.sim.gpu.ptx.wgmma import written_by_hand
from mosaic_opt.sim.gpu.warp import Warp
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.values import Value

RULES = RuleSet()

_Convert = Callable[[Any, Value], Value]


def _register_type(type: Type) -> Type:
    """Returns the integer that holds a scalar or a short vector in one register."""
    width = math.prod(type.shape[:-1]) * type.element.width
    expect(width <= MAX_WIDTH, f"has a value of {width} bits, which fits no register")
    return Type(integer_element(width), type.shape[-1:])


def _indexed(value: Value, index: Any) -> Value:
    """Returns `value[index]`, by a short way. A `wgmma` needs this for each of its registers."""
    if type(value) is Guarded:
        return Guarded(_indexed(value.plain, index), value.guard)
    return Value(value.bits[index]) if value.shadow is None else value[index]


def _to_register(type: Type) -> _Convert | None:
    if type.shape == (1, LANES):
        return lambda frame, value: _indexed(value, 0)
    return reinterpret(type, _register_type(type)) if len(type.shape) > 1 else None


def _from_register(type: Type) -> _Convert:
    register = _register_type(type)
    width, to_type = register.element.width, reinterpret(register, type)
    fit, storage = renaming(lambda frame, value: resize(value, width)), register.element.storage
    index = {(LANES,): ..., (1, LANES): np.newaxis}.get(type.shape, False) if width >= 8 else False

    def convert(frame: Frame, value: Value) -> Any:
        plain = value.plain if isinstance(value, Guarded) else value
        if index is not False and plain.bits.dtype == storage:
            return _indexed(value, index)
        return to_type(frame, fit(frame, value))

    return convert


@RULES.add(*OP_NAMES)
def assembly(op: Op) -> Compute:
    try:
        source = read_assembly(op.view)
    except PtxError as error:
        raise Fault(f"has PTX that cannot be read: {str(error)[:80]!r}") from None
    if source is None:
        raise Fault("cannot be simulated in this form")
    if op.name in ("llvm.inline_asm", "llvm.call_intrinsic") and source.statements:
        op.site.name = _short_name(source.statements[-1].words)
    count = len(source.result_types) + len(source.operand_registers)
    snippet = Snippet(op, source.statements, count, INSTRUCTIONS)
    inputs = list(zip(source.operand_registers, map(_to_register, op.operands), strict=True))
    outputs = [_from_register(op.interpreter.type(type)) for type in source.result_types]
    is_struct = any(isinstance(type, llvm.StructType) for type in op.source.results.types)
    only_renames = all(statement.words[0] == "mov" for statement in source.statements)

    types = [value.type for value in op.source.operands]
    is_tied = source.operand_registers == list(range(len(types))) and source.result_types == types

    def pin(frame: Frame[Warp], *operands: Value) -> Any:
        results = written_by_hand(frame.agent, operands)
        return Aggregate(results) if is_struct else next(iter(results), None)

    def enter(frame: Frame[Warp], operands: tuple[Value, ...]) -> list[Any]:
        registers = snippet.new_registers()
        for (register, convert), operand in zip(inputs, operands, strict=True):
            registers[register] = convert(frame, operand) if convert else operand
        return registers

    def leave(frame: Frame[Warp], registers: list[Any]) -> Any:
        results = [
            convert(frame, value) for convert, value in zip(outputs, registers, strict=False)
        ]
        if only_renames and len(results) == len(inputs):  # This is how JAX pins registers.
            results = written_by_hand(frame.agent, results)
        return Aggregate(results) if is_struct else next(iter(results), None)

    def compute(frame: Frame[Warp], *operands: Value) -> Any:
        registers = enter(frame, operands)
        snippet.run(frame.agent, registers)
        return leave(frame, registers)

    def compute_with_waits(frame: Frame[Warp], *operands: Value) -> Blocking[Any]:
        registers = enter(frame, operands)
        yield from snippet.run_with_waits(frame.agent, registers)
        return leave(frame, registers)

    if is_tied and not source.statements:
        return pin
    return compute_with_waits if snippet.can_block else compute


def _short_name(words: tuple[str, ...]) -> str:
    """Returns what messages call some assembly: its last opcode, with few of its modifiers."""
    return ".".join(words[: max(len(INSTRUCTIONS.opcode_of(words)), 2)])
