"""Atomics on global memory. Elements with one address take their turns in row-major order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mosaic_opt.mlir.dialects import tt
from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.triton.global_memory import Part
from mosaic_opt.sim.triton.ops.memory import block_finder, find_parts, spin_if_fruitless
from mosaic_opt.sim.triton.ops.shared import with_scratch
from mosaic_opt.sim.triton.program import Program
from mosaic_opt.sim.triton.types import Descriptor, read_element
from mosaic_opt.sim.values import Value, choose, derive, place

RULES = RuleSet()

Update = Callable[..., Value]
"""Takes the elements in memory and the op's own, and gives the new ones in memory."""

_KINDS = (None, "and", "or", "xor", "add", "add", "max", "min", "umax", "umin", "exch")
_DESCRIPTOR_KINDS = (None, "add", "min", "max", "inc", "dec", "and", "or", "xor")
_ACQUIRES, _RELEASES = (2, 4), (3, 4)
_FUNCTIONS: dict[str | None, Callable[[Array, Array], Array]] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "add": np.add,
    "max": np.fmax,
    "min": np.fmin,
    "umax": np.maximum,
    "umin": np.minimum,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


def _update(kind: str | None, element: Element) -> Update:
    if kind == "exch":
        return lambda old, new: new
    expect(not element.float_type or kind in ("add", "max", "min"), f"cannot {kind} floats")
    read = element.reader(kind in ("max", "min") and not element.is_unsigned)
    function = _FUNCTIONS[kind]
    return lambda old, new: derive(
        element.bits(function(read(old.bits), read(new.bits))), element.width, old, new
    )


def _turns(indices: Array) -> list[Array]:
    """Groups the positions of some indices, so that no group has an index twice."""
    order = np.argsort(indices, kind="stable")
    ranks = np.arange(order.size) - np.searchsorted(indices[order], indices[order])
    return np.split(order[np.argsort(ranks, kind="stable")], np.cumsum(np.bincount(ranks))[:-1])


def apply_atomically(
    program: Program, parts: list[Part], update: Update, operands: Sequence[Value], olds: Value
) -> Value:
    """Returns the old elements, and those of `olds` where the mask is off."""
    size = olds.bits.itemsize
    for part in parts:
        program.note(part, size, "updates")
        where = np.ones(olds.shape, bool) if part.where is None else part.where
        indices, own, found = np.ravel(part.indices), [x[where] for x in operands], olds[where]
        for turn in _turns(indices):
            old = part.array.read(indices[turn], size)
            new = update(old, *(x[turn] for x in own))
            program.machine.memory.changes += bool((new.bits != old.bits).any())
            part.array.write(indices[turn], size, new, program.moment())
            found = place(old, turn, found)
        olds = place(found, where, olds.move(np.asarray))
    return olds


@RULES.add("tt.atomic_rmw", "tt.atomic_cas")
def atomic(op: Op[Any]) -> Compute:
    view, type, origin = op.view, op.result, op.origin("a masked-off element")
    ordering, size = view.sem.value, type.element.storage.itemsize

    def swap_if_equal(old: Value, expected: Value, new: Value) -> Value:
        chosen = choose(old.bits == expected.bits, new, old)
        return derive(chosen.bits, type.element.width, chosen, old, expected)

    is_swap = isinstance(view, tt.AtomicCASOp)
    update = swap_if_equal if is_swap else _update(_KINDS[view.atomic_rmw_op.value], type.element)

    def compute(
        frame: Frame[Program], pointers: Value, mask: Value | None, *operands: Value
    ) -> Value:
        parts = find_parts(op, frame.agent, pointers, mask, size)
        for part in parts if ordering in _ACQUIRES else ():
            frame.agent.acquire(part)
        undefined = op.poison.fill(type.shape, type.element.width, origin)
        olds = apply_atomically(frame.agent, parts, update, operands, undefined)
        for part in parts if ordering in _RELEASES else ():
            frame.agent.release(part)
        return olds

    operands = (None, view.cmp, view.val) if is_swap else (view.mask, view.val)
    return spin_if_fruitless(op, with_scratch(op, op.bind(compute, view.ptr, *operands)))


def block_update(op: Op[Any]) -> Update:
    """Returns what a reduction through a descriptor does, whose block says if it is unsigned."""
    element = read_element(tt.DescriptorType(op.view.desc.type).block.element_type)
    return _update(_DESCRIPTOR_KINDS[op.view.kind.value], element)


@RULES.add("tt.descriptor_reduce")
def reduce_block(op: Op[tt.DescriptorReduceOp]) -> Compute:
    find, update = block_finder(op, op.view.desc, op.type(op.view.src).shape), block_update(op)

    def compute(
        frame: Frame[Program], descriptor: Descriptor, value: Value, *corner: Value
    ) -> None:
        apply_atomically(frame.agent, find(frame.agent, descriptor, corner), update, [value], value)

    return compute
