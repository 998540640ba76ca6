"""Loads and stores of vectors, and of single elements in buffers that have transforms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mosaic_opt.core.ir import shape_of
from mosaic_opt.layout.gpu.launch import CHUNK
from mosaic_opt.layout.gpu.pieces import (
    MatrixMove,
    deal_out,
    first_holders,
    plan_matrix_moves,
    plan_pieces,
)
from mosaic_opt.layout.gpu.registers import THREADS, as_bit_fields
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import memref, mosaic_gpu
from mosaic_opt.passes.gpu.lower.conversions import PTX_NAMES
from mosaic_opt.passes.gpu.lower.lowering import Lowering, Registers, Result, lowers
from mosaic_opt.passes.gpu.lower.threads import linear_index
from mosaic_opt.passes.gpu.lower.views import (
    ASSUME_MULTIPLE,
    CLUSTER,
    GLOBAL,
    SHARED,
    View,
    find_view,
    in_block,
    is_transformed,
    offset_along,
    shared_address,
)
from mosaic_opt.passes.gpu.lower.writer import (
    WORD,
    Element,
    Int,
    Output,
    bit_width,
    elements_of,
    require,
)
from mosaic_opt.passes.rewrite import integer_attribute, integer_type, vector_type

SEVERAL_GPUS = "is for several GPUs, and cannot be lowered"
_SPACE_NAMES = {GLOBAL: "global", SHARED: "shared::cta", CLUSTER: "shared::cluster"}


class Addresses:
    """Computes each thread's address of an element, with as little as it can for each further one.

    Most addresses are an earlier one plus a constant, which costs nothing. With a swizzle that
    holds for constants that are whole repetitions of its pattern.
    """

    def __init__(self, w: Lowering, view: View) -> None:
        self._w, self._view = w, view
        self._known: dict[tuple[bytes, int], Int] = {}

    def _split(self, elements: np.ndarray) -> tuple[Int, int]:
        w, view = self._w, self._view
        offsets = view.storage.offsets(elements)
        own, first = offsets - offsets[0], int(offsets[0])
        if as_bit_fields(own) is None or np.abs(own).max() >= 1 << 31:
            return view.swizzled(w, view.start(w, self._offset_by_division(elements))), 0
        period = 8 * view.swizzle * 8 // view.width if view.swizzle != CHUNK else 1
        if (key := (own.tobytes(), first % period)) not in self._known:
            start = view.start(w, w.add(w.by_thread(own), first % period))
            self._known[key] = view.swizzled(w, start)
        return self._known[key], (first - first % period) * view.width // 8

    def _offset_by_division(self, elements: np.ndarray) -> Int:
        w, offset = self._w, 0
        flat: Int = w.value(w.by_thread(elements), 64 if self._view.space == GLOBAL else WORD)
        for dim in reversed(self._view.storage.dims):
            offset = w.add(offset, offset_along(w, dim, w.remainder(flat, dim.size)))
            flat = w.divide(flat, dim.size)
        return offset

    def pointer(self, elements: np.ndarray) -> ir.Value:
        """Takes the row-major index of an element for each thread."""
        address, rest = self._split(elements)
        return self._w.offset_pointer(self._view.pointer(self._w, address), rest)

    def operand(self, elements: np.ndarray) -> Int:
        """Returns the same address as PTX takes it."""
        if self._view.space == GLOBAL:
            return self.pointer(elements)
        return self._w.add(*self._split(elements))


def _pieces(view: View, held: np.ndarray, most_bits: int = 8 * CHUNK) -> np.ndarray:
    """Returns the slots that each access moves: (accesses, elements of one)."""
    require(view.width > 1, "cannot keep i1 in memory; extend it to i8")
    most = max(min(view.alignment, most_bits) // view.width, 1)
    pieces = plan_pieces(view.storage.offsets(held), most)
    problem = f"would move less than a byte at once; if its slice is aligned, {ASSUME_MULTIPLE}"
    require(pieces.shape[1] * view.width >= 8, problem)
    return pieces


def _matrix_moves(view: View, held: np.ndarray) -> list[MatrixMove] | None:
    if view.space != SHARED or view.alignment < 8 * CHUNK or not 1 < view.width <= 16:
        return None
    return plan_matrix_moves(view.storage.offsets(held), held, bits=view.width)


def _matrix_form(move: MatrixMove) -> str:
    return (
        f"sync.aligned.m8n8.x{len(move.slots)}{'.trans' if move.is_transposed else ''}.shared.b16"
    )


def load(w: Lowering, view: View, table: np.ndarray) -> list[Element]:
    held, addresses = table.reshape(THREADS, -1), Addresses(w, view)
    loaded: dict[int, Element] = {}
    if moves := _matrix_moves(view, held):
        for move in moves:
            outputs = [Output(integer_type(WORD))] * len(move.slots)
            address = addresses.operand(move.rows)
            words = w.ptx(f"ldmatrix.{_matrix_form(move)} ?, [?];", outputs, address)
            loaded.update(
                zip(move.slots.ravel().tolist(), w.from_words(words, view.type), strict=True)
            )
    else:
        for slots in _pieces(view, held).tolist():
            bits = len(slots) * view.width
            word = view.type if view.width >= WORD else integer_type(min(bits, WORD))
            count = bits // bit_width(word)
            type = word if count == 1 else vector_type([count], word)
            pointer = addresses.pointer(held[:, slots[0]])
            piece = w.op("llvm.load", type, pointer, alignment=integer_attribute(bits // 8))
            words = [w.scalar(element) for element in elements_of(piece)]
            loaded.update(zip(slots, w.from_words(words, view.type), strict=True))
    return [loaded[slot] for slot in range(held.shape[1])]


def _stored_pieces(
    w: Lowering, view: View, registers: Registers, most_bits: int
) -> Iterator[tuple[Lowering, Int, list[ir.Value]]]:
    """Yields a writer, an address and the words of each access. One thread stores each element."""
    held = registers.table.reshape(THREADS, -1)
    pieces, is_first = _pieces(view, held, most_bits), first_holders(held)
    groups: dict[bytes, list[list[int]]] = {}
    for slots in pieces.tolist():
        groups.setdefault(is_first[:, slots[0]].tobytes(), []).append(slots)
    for group in groups.values():
        inside = w.only_if(w.threads.flag(w, is_first[:, group[0][0]]))
        addresses = Addresses(inside, view)
        for slots in group:
            words = inside.to_words([registers.elements[slot] for slot in slots])
            yield inside, addresses.operand(held[:, slots[0]]), words


def store(w: Lowering, view: View, registers: Registers) -> None:
    held = registers.table.reshape(THREADS, -1)
    if first_holders(held).all() and (moves := _matrix_moves(view, held)):
        addresses = Addresses(w, view)
        for move in moves:
            words = w.to_words([registers.elements[slot] for slot in move.slots.flat])
            address = addresses.operand(move.rows)
            w.ptx(f"stmatrix.{_matrix_form(move)} [?], ?;", address, words)
        return
    for inside, address, words in _stored_pieces(w, view, registers, 8 * CHUNK):
        piece = words[0] if len(words) == 1 else inside.pack(elements_of(*words))
        alignment = integer_attribute(len(words) * bit_width(words[0].type) // 8)
        inside.create(
            "llvm.store", [], [piece, view.pointer(inside, address)], {"alignment": alignment}
        )


def _to_store(w: Lowering, vector: ir.Value, view: View) -> Registers:
    """A splat is dealt out among the threads."""
    registers, size = w.held(vector), math.prod(shape_of(vector))
    if not registers.is_splat:
        return registers
    table = deal_out(size, max(8 * CHUNK // view.width, 1))
    return Registers(table, w.gather(registers, table))


@lowers("mosaic_gpu.vector_load")
def lower_load(op: mosaic_gpu.VectorLoadOp, w: Lowering) -> Sequence[Result]:
    view, table = find_view(w, op.source), w.result_table
    is_uniform = all(dim.size == 1 or dim.stride == 0 for dim in view.storage.dims)
    require(table.any() or is_uniform, "cannot give a splat, as its elements may differ")
    return [Registers(table, load(w, view, table), is_splat=not table.any())]


@lowers("mosaic_gpu.vector_store")
def lower_store(op: mosaic_gpu.VectorStoreOp, w: Lowering) -> Sequence[Result]:
    """The warpgroup acts as one thread, though another layout has other threads use an element."""
    require(not op.multimem.value, SEVERAL_GPUS)
    view = find_view(w, op.destination)
    registers = _to_store(w, op.valueToStore, view)
    w.synchronize()
    if op.atomic_type is None:
        store(w, view, registers)
    else:
        _store_atomically(w, view, registers, op.atomic_type)
    w.synchronize()
    return []


def _atomic_form(view: View, kind: ir.IntegerAttr, count: int) -> str:
    """Returns the operation and the type of a `red` on `count` elements. Integers are signed."""
    name = mosaic_gpu.AtomicOpType(kind.value).name.lower()
    is_bitwise = name in ("and", "or", "xor")
    unsupported = f"cannot {name} elements of {view.type} atomically in this memory"
    if isinstance(view.type, ir.IntegerType):
        require(view.width >= WORD, unsupported)
        return f"{name}.{'b' if is_bitwise else 'u' if name == 'add' else 's'}{view.width}"
    type = PTX_NAMES.get(view.type.__class__) if view.width >= 16 else None
    has_extremes = view.width == 16 and view.space == GLOBAL and count == 2
    require(type and not is_bitwise and (name == "add" or has_extremes), unsupported)
    if name != "add":
        return f"{name}.noftz.v2.{type}"
    return f"add.noftz.{type}{'x2' if count == 2 else ''}" if view.width == 16 else f"add.{type}"


def _store_atomically(w: Lowering, view: View, registers: Registers, kind: ir.IntegerAttr) -> None:
    scope = {GLOBAL: "gpu", SHARED: "cta", CLUSTER: "cluster"}[view.space]
    for inside, address, (word,) in _stored_pieces(w, view, registers, WORD):
        form = _atomic_form(view, kind, bit_width(word.type) // view.width)
        operand: ir.Value | list[ir.Value] = word
        if ".v2." in form:
            operand = list(map(inside.scalar, inside.from_words([word], integer_type(16))))
        instruction = f"red.relaxed.{scope}.{_SPACE_NAMES[view.space]}.{form} [?], ?;"
        inside.ptx(instruction, address, operand)


@lowers("mosaic_gpu.async_store_smem")
def lower_store_to_peer(op: mosaic_gpu.AsyncStoreSmemOp, w: Lowering) -> Sequence[Result]:
    """The warpgroup arrives on the peer's barrier, and has it expect the bytes."""
    coordinates = list(w.threads.block_in_cluster)
    coordinates[op.cluster_dim.value] = op.cluster_idx
    rank = linear_index(w, coordinates, w.threads.cluster)
    view = find_view(w, op.destination)
    view = replace(view, space=CLUSTER, base=in_block(w, view.base, rank))
    registers = _to_store(w, op.valueToStore, view)
    barrier = in_block(w, shared_address(w, op.barrier), rank)
    sizes = first_holders(registers.table.reshape(THREADS, -1)).sum(axis=1) * view.width // 8
    arrival = "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [?], ?;"
    w.ptx(arrival, barrier, w.by_thread(sizes))
    completion = "shared::cluster.mbarrier::complete_tx::bytes"
    is_atomic = op.atomic_type is not None
    for inside, address, words in _stored_pieces(
        w, view, registers, WORD if is_atomic else 8 * CHUNK
    ):
        width = bit_width(words[0].type)
        require(width >= WORD, "must store at least 4 adjacent bytes from each thread")
        if op.atomic_type is not None:
            is_word = isinstance(view.type, ir.IntegerType) and view.width == WORD
            require(is_word, f"cannot combine elements of {view.type} atomically, only of i32")
            name = f"red.async.relaxed.cluster.{completion}.{_atomic_form(view, op.atomic_type, 1)}"
        else:
            name = f"st.async.{completion}{f'.v{len(words)}' if len(words) > 1 else ''}.b{width}"
        inside.ptx(f"{name} [?], ?, [?];", address, words if len(words) > 1 else words[0], barrier)
    return []


@lowers("memref.load", "memref.store")
def lower_element(op: memref.LoadOp | memref.StoreOp, w: Lowering) -> Sequence[Result] | None:
    is_local = not isinstance(
        ir.MemRefType(op.memref.type).memory_space, mosaic_gpu.SmemClusterAttr
    )
    if is_local and not is_transformed(op.memref):
        return None
    view = find_view(w, op.memref).sliced(w, list(op.indices), [1] * len(op.indices))
    require(view.width >= 8, f"cannot reach one element of {view.type}")
    pointer, word = view.pointer(w, view.swizzled(w, view.start(w))), integer_type(view.width)
    if isinstance(op, memref.LoadOp):
        return [w.bitcast(w.op("llvm.load", word, pointer), view.type)]
    w.create("llvm.store", [], [w.bitcast(op.value, word), pointer], {})
    return []
