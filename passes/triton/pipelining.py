"""Starts a loop's loads some iterations early, as asynchronous copies into rings of buffers.

With 3 stages and one load, the ring has 2 buffers:

    copy iteration 0 into buffer 0; copy iteration 1 into buffer 1
    for each iteration i:
        wait until only 1 copy is in flight; compute with buffer i % 2
        copy iteration i + 2 into buffer i % 2
    wait for all

Each copy is masked by whether its iteration exists, so the loop may have any number of trips.
"""

from collections.abc import Mapping
from typing import NamedTuple

from mosaic_opt.core.ir import constant_bits, definition, functions, nested_ops, shape_of
from mosaic_opt.dialects.triton.encodings import encoding_of, is_tensor
from mosaic_opt.dialects.triton.origins import Origins, may_overlap
from mosaic_opt.dialects.triton.scratch import number_of
from mosaic_opt.layout.triton.cards import MAX_STAGES
from mosaic_opt.layout.triton.distributed import Blocked
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import arith, scf, tt, ttg
from mosaic_opt.passes.rewrite import OpWriter, integer_attribute, integer_type
from mosaic_opt.passes.triton.accesses import addresses_of, bytes_at_once
from mosaic_opt.passes.triton.axis_facts import AxisAnalysis
from mosaic_opt.passes.triton.copies import LEAST_COPY_BYTES
from mosaic_opt.passes.triton.dots import loads_feeding_dots
from mosaic_opt.passes.triton.kinds import architecture_of, is_pure, threads_of_module
from mosaic_opt.passes.triton.loops import Carried, carried_by, carry, erase_unused, terminator
from mosaic_opt.passes.triton.operand_buffers import buffer_encoding, buffer_type

_ORDERING = ("scf.for", "scf.while", "tt.call", "tt.atomic", "gpu.barrier", "ttng.", "ttg.async")
"""A loop with one of these may wait for what others write, or may have copies of its own."""


class _Load(NamedTuple):
    """A load that is to be started early."""

    op: tt.LoadOp
    width: int
    """The elements that a thread copies at once."""
    encoding: str
    """That of its buffers."""
    needs: set[ir.Value]
    """The values of the loop's body that its pointers and its mask are computed from."""


def _address_sources(loop: scf.ForOp, load: tt.LoadOp) -> set[ir.Value] | None:
    """Returns None if they cannot be computed ahead, as when they are loaded in the loop too."""
    yielded = {value.argument: value.yielded for value in carried_by(loop)}
    pending, needs = [load.ptr, *filter(None, [load.mask])], set()
    while pending:
        value, op = pending[-1], definition(pending.pop())
        if value in needs:
            continue
        if value in yielded:
            pending.append(yielded[value])
        elif op is None or op.operation.block != loop.body:
            continue
        elif is_pure(op):
            pending += op.operands
        else:
            return None
        needs.add(value)
    return needs


def _find_loads(
    loop: scf.ForOp, feeding: set[ir.OpView], analysis: AxisAnalysis, origins: Origins
) -> list[_Load]:
    ops = nested_ops(loop)
    if "unsignedCmp" in loop.attributes or any(op.name.startswith(_ORDERING) for op in ops):
        return []
    if any(isinstance(view := op.opview, tt.LoadOp) and view.isVolatile.value for op in ops):
        return []
    written, loads = origins.written_by(ops), []
    for op in loop.body:
        if not isinstance(op, tt.LoadOp) or not is_tensor(op.ptr):
            continue
        is_wanted = op in feeding or "tt.num_stages" in loop.attributes
        if not is_wanted or may_overlap(written, origins.of(op.ptr)):
            continue
        addresses, size = addresses_of(op, analysis), bytes_at_once(op, analysis)
        encoding, needs = encoding_of(op.ptr), _address_sources(loop, op)
        is_coalesced = isinstance(encoding, Blocked) and encoding.order[0] == addresses.dim
        if is_coalesced and size >= LEAST_COPY_BYTES and needs is not None:
            shared = buffer_encoding(op.result, addresses.dim)
            loads.append(_Load(op, size // addresses.size, shared, needs))
    return loads


def _is_zero(value: ir.Value) -> bool:
    op = definition(value)
    return isinstance(op, arith.ConstantOp) and not any(constant_bits(op.attributes["value"]))


class _Pipeline:
    """Rewrites one loop. A *state* is what the loop carries for the addresses, in one iteration."""

    def __init__(self, loop: scf.ForOp, loads: list[_Load], depth: int) -> None:
        self._loop, self._loads, self._depth = loop, loads, depth
        needs = set[ir.Value]().union(*(load.needs for load in loads))
        self._ops = [op for op in loop.body if any(result in needs for result in op.results)]
        self._state = [value for value in carried_by(loop) if value.argument in needs]
        self._rings = [OpWriter(loop).op("ttg.local_alloc", self._type(x, depth)) for x in loads]

    def _type(self, load: _Load, *count: int) -> ir.Type:
        shape, element = shape_of(load.op.result), load.op.result.type.element_type
        return buffer_type((*count, *shape), element, load.encoding, is_mutable=True)

    def _start_copies(
        self, writer: OpWriter, base: ir.Value, ahead: int, state: list[ir.Value], slot: ir.Value
    ) -> list[ir.Value]:
        """Copies the iteration `ahead` steps after `base`, and returns the next state."""
        loop = self._loop
        distance = writer.with_constant("arith.muli", loop.step, ahead)
        exists = writer.compare("slt", base, writer.same("arith.subi", loop.upperBound, distance))
        values = {old.argument: new for old, new in zip(self._state, state, strict=True)}
        values[loop.induction_variable] = writer.same("arith.addi", base, distance)
        for op in self._ops:
            copy = op.operation.clone(ir.InsertionPoint(writer.old)).operation
            for number, operand in enumerate(op.operands):
                copy.operands[number] = values.get(operand, operand)
            values.update(zip(op.results, copy.results, strict=True))
        for load, ring in zip(self._loads, self._rings, strict=True):
            buffer = writer.op("ttg.memdesc_index", self._type(load), ring, slot)
            with ir.InsertionPoint(writer.old), load.op.location:
                _copy(load, values, exists, buffer)
        return [values.get(old.yielded, old.yielded) for old in self._state]

    def run(self) -> None:
        loop, depth, i32 = self._loop, self._depth, integer_type(32)
        before, end = OpWriter(loop), OpWriter(terminator(loop))
        state = [value.first for value in self._state]
        for number in range(depth):
            slot = before.constant(i32, number)
            state = self._start_copies(before, loop.lowerBound, number, state, slot)

        *arguments, slot = (
            loop.body.add_argument(type, loop.location) for type in (*(x.type for x in state), i32)
        )
        with ir.InsertionPoint.at_block_begin(loop.body), loop.location:
            token = ttg.AsyncWaitOp([], (depth - 1) * len(self._loads)).result
        later = self._start_copies(end, loop.induction_variable, depth, arguments, slot)
        following = end.with_constant("arith.addi", slot, 1)
        following = end.select(end.compare("eq", following, depth), end.constant(i32, 0), following)
        for load, ring in zip(self._loads, self._rings, strict=True):
            self._read_buffer(load, ring, slot, token)

        added = [Carried(*ends, None) for ends in zip(state, arguments, later, strict=True)]
        added.append(Carried(before.constant(i32, 0), slot, following, None))
        loop = carry(loop, carried_by(loop) + added)
        with ir.InsertionPoint.after(loop), loop.location:
            ttg.AsyncWaitOp([], 0)
            for ring in self._rings:
                ttg.LocalDeallocOp(ring)

    def _read_buffer(self, load: _Load, ring: ir.Value, slot: ir.Value, token: ir.Value) -> None:
        """A copy writes zeros where its mask is off."""
        op, writer = load.op, OpWriter(load.op)
        buffer = writer.op("ttg.memdesc_index", self._type(load), ring, slot)
        value = writer.op("ttg.local_load", op.result.type, buffer, token)
        if op.mask is not None and op.other is not None and not _is_zero(op.other):
            value = writer.select(op.mask, value, op.other)
        op.result.replace_all_uses_with(value)
        op.erase()


def _copy(
    load: _Load, values: Mapping[ir.Value, ir.Value], exists: ir.Value, buffer: ir.Value
) -> None:
    op, pointers = load.op, ir.RankedTensorType(load.op.ptr.type)
    flags = ir.RankedTensorType.get(pointers.shape, integer_type(1), pointers.encoding)
    mask = tt.SplatOp(flags, exists).result
    if op.mask is not None:
        mask = arith.andi(mask, values.get(op.mask, op.mask))
    copy = ttg.AsyncCopyGlobalToLocalOp(
        values.get(op.ptr, op.ptr),
        buffer,
        mask=mask,
        cache=op.cache,
        evict=op.evict,
        contiguity=integer_attribute(load.width, 32),
    )
    ttg.AsyncCommitGroupOp([copy.result])


def pipeline_loops(module: ir.Operation, stages: int) -> None:
    threads_of_module(module)
    loops = [view for op in nested_ops(module) if isinstance(view := op.opview, scf.ForOp)]
    if not loops or not architecture_of(module).has_ampere_features:
        return
    analysis, origins, plans = AxisAnalysis(module), Origins(module), []
    feeding = set[ir.OpView]().union(*map(loads_feeding_dots, functions(module).values()))
    for loop in loops:
        stated = number_of(loop, "tt.num_stages")
        depth = min(stages if stated is None else stated, MAX_STAGES) - 1
        if depth > 0 and (loads := _find_loads(loop, feeding, analysis, origins)):
            plans.append((loop, loads, depth))
    for plan in reversed(plans):  # A loop's results may be in the plan of a later one.
        _Pipeline(*plan).run()
    erase_unused(module)
