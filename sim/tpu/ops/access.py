"""Loads and stores. A position that a mask disables is neither accessed nor checked."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mosaic_opt.dialects.tpu.attributes import is_compressed
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.sim.elements import I32, Array, Type
from mosaic_opt.sim.errors import expect
from mosaic_opt.sim.interpreter import Compute, Frame, Op, RuleSet
from mosaic_opt.sim.memory.view import View
from mosaic_opt.sim.ops.common.access import (
    block_index,
    block_load,
    block_store,
    enabled_index,
    expand,
    expect_same_width,
    scatter,
    under_mask,
)
from mosaic_opt.sim.tpu.ops.vreg import WORD_WIDTH, expect_mask, flag_converter
from mosaic_opt.sim.tpu.views import TpuView
from mosaic_opt.sim.values import Value, add

RULES = RuleSet()


# Blocks of a logical vector's shape.


@RULES.add("tpu.vector_load")
def load(op: Op[tpu.VectorLoadOp]) -> Compute:
    if is_compressed(op.view):
        return _expanding_load(op, _compress_along(len(op.result.shape) - 1, op.result.shape))
    return block_load(op, op.view.base, op.view.indices, mask=op.view.mask)


@RULES.add("tpu.vector_store")
def store(op: Op[tpu.VectorStoreOp]) -> Compute:
    view = op.view
    if is_compressed(view):
        shape = op.type(view.valueToStore).shape
        return _compressing_store(op, _compress_along(len(shape) - 1, shape))
    return block_store(
        op, view.valueToStore, view.base, view.indices, mask=view.mask, adds=view.add.value
    )


@RULES.add("tpu.strided_load")
def strided_load(op: Op[tpu.StridedLoadOp]) -> Compute:
    return block_load(op, op.view.base, op.view.indices, steps=list(op.view.strides))


@RULES.add("tpu.strided_store")
def strided_store(op: Op[tpu.StridedStoreOp]) -> Compute:
    view = op.view
    return block_store(op, view.valueToStore, view.base, view.indices, steps=list(view.strides))


# Vregs, a sublane at a time.


class _Sublanes(NamedTuple):
    """Which sublanes of a vreg an op accesses, and where in memory each of those is."""

    enabled: Array
    """Booleans, of shape (sublanes,)."""
    offsets: Array
    """How many sublanes past the op's index each enabled one is, of shape (enabled,)."""


def _read_sublanes(
    op: Op[tpu.LoadOp | tpu.StoreOp | tpu.ShuffledLoadOp | tpu.ShuffledStoreOp], vreg: Type
) -> _Sublanes:
    view, memref = op.view, op.type(op.view.base)
    enabled = np.array(list(view.sublane_mask), np.bool_)
    expect(enabled.shape == vreg.shape[:1], "needs one flag for each sublane")
    expect_same_width(memref, vreg)
    expect(len(view.indices) == len(memref.shape), "needs an index for each dimension")
    _expect_a_dimension(memref)
    if isinstance(view, tpu.LoadOp | tpu.StoreOp):
        offsets = np.arange(len(enabled)) * view.sublane_stride.value
    else:
        offsets = np.array(list(view.sublane_offsets))
    return _Sublanes(enabled, offsets[enabled])


def _expect_a_dimension(memref: Type) -> None:
    expect(memref.shape, "needs a memref of rank 1 or more")


@RULES.add("tpu.load", "tpu.shuffled_load")
def load_vreg(op: Op[tpu.LoadOp | tpu.ShuffledLoadOp]) -> Compute:
    enabled, offsets = _read_sublanes(op, op.result)
    sublane_shape, is_whole = op.result.shape[1:], enabled.all()

    def compute(frame: Frame, view: TpuView, *index: Value) -> Value:
        found = view.read_sublanes(op.integers(index), offsets, sublane_shape)
        return found if is_whole else expand(op, found, enabled)

    return compute


@RULES.add("tpu.store", "tpu.shuffled_store")
def store_vreg(op: Op[tpu.StoreOp | tpu.ShuffledStoreOp]) -> Compute:
    vreg = op.type(op.view.valueToStore)
    enabled, offsets = _read_sublanes(op, vreg)
    sublane_shape = vreg.shape[1:]
    mask, adds = None, False
    if isinstance(op.view, tpu.StoreOp):
        mask, adds = op.view.mask, op.view.add.value
    if mask is not None:
        expect_mask(op, mask)
        words = vreg.shape if vreg.element.width >= WORD_WIDTH else vreg.shape[:-1]
        flag_per_element = flag_converter(
            op, op.type(mask).size, words, count=vreg.size // math.prod(words)
        )

    def compute(
        frame: Frame, value: Value, view: TpuView, indices: Sequence[Value], flags: Value | None
    ) -> None:
        if flags is None:
            where = np.ones(vreg.shape, np.bool_)
        else:
            flags = flag_per_element(flags).reshape(vreg.shape)
            value, where = under_mask(value, flags, vreg.element.width)
        index = op.integers(indices)
        where = where[enabled]  # (enabled sublanes, lanes, ...)
        value = value[enabled][where]  # (stored elements,)
        if adds:
            old = view.read_sublanes(index, offsets, sublane_shape, where)
            value = add(vreg.element, old, value)
        frame.agent.note_store(value)
        view.write_sublanes(index, offsets, sublane_shape, where, value)

    return op.bind(compute, op.view.valueToStore, op.view.base, op.view.indices, mask)


# An index for each element.


def _read_indices(
    op: Op, indices: Sequence[Value], flags: Value | None, shape: tuple[int, ...]
) -> tuple[list[Array], Array]:
    """Returns the enabled elements' index, an array (enabled,) a dimension, and which they are."""
    enabled = np.broadcast_to(True if flags is None else op.mask(flags), shape)
    index = [I32.signed(op.poison.require(vector[enabled], "an index")) for vector in indices]
    return index, enabled


@RULES.add("tpu.vector_load_idx")
def load_indexed(op: Op[tpu.VectorLoadIdxOp]) -> Compute:
    def compute(frame: Frame, view: View, indices: Sequence[Value], flags: Value | None) -> Value:
        index, enabled = _read_indices(op, indices, flags, op.result.shape)
        # A memref of rank 0 gives one element for all.
        found = view.gather(index).broadcast((int(enabled.sum()),))
        return expand(op, found, enabled)

    return op.bind(compute, op.view.base, op.view.indices, op.view.mask)


@RULES.add("tpu.vector_store_idx")
def store_indexed(op: Op[tpu.VectorStoreIdxOp]) -> Compute:
    adds = op.view.add.value

    def compute(
        frame: Frame, value: Value, view: View, indices: Sequence[Value], flags: Value | None
    ) -> None:
        index, enabled = _read_indices(op, indices, flags, value.shape)
        value = value[enabled]
        view.check_elements(index)
        for lane in range(value.shape[0]):  # In order, since lanes may share an address.
            scatter(frame, view, [along_dim[lane] for along_dim in index], value[lane], adds)

    return op.bind(compute, op.view.valueToStore, op.view.base, op.view.indices, op.view.mask)


# Compressed: the enabled elements lie side by side in memory.

_Compressor = Callable[[list[int], Array], tuple[list[Array], Array]]
"""Takes an op's index and mask. Returns the enabled elements' index, and each element's flag."""


def _compress_along(axis: int, shape: tuple[int, ...]) -> _Compressor:
    """Each line of the vector along `axis` is compressed by itself."""

    def compress(start: list[int], enabled: Array) -> tuple[list[Array], Array]:
        leading, minor = start[: len(start) - len(shape)], start[len(start) - len(shape) :]
        index = block_index(minor, shape)
        index[axis] = minor[axis] + np.cumsum(enabled, axis) - 1
        return enabled_index([*leading, *index], enabled), enabled

    return compress


def _compress_vreg(memref: Type, shape: tuple[int, ...]) -> _Compressor:
    """The mask has a flag for each word, and the enabled words go along the minor dimension."""
    _expect_a_dimension(memref)

    def compress(start: list[int], flags: Array) -> tuple[list[Array], Array]:
        enabled = np.broadcast_to(flags.reshape(-1, *[1] * (len(shape) - 1)), shape)
        return [*start[:-1], start[-1] + np.arange(enabled.sum())], enabled

    return compress


@RULES.add("tpu.vector_expand_load", "tpu.expand_load_vreg")
def expand_load(op: Op[tpu.VectorExpandLoadOp | tpu.ExpandLoadVregOp]) -> Compute:
    if isinstance(op.view, tpu.VectorExpandLoadOp):
        compress = _compress_along(op.view.expand_dim.value, op.result.shape)
    else:
        compress = _compress_vreg(op.type(op.view.base), op.result.shape)
    return _expanding_load(op, compress)


def _expanding_load(op: Op, compress: _Compressor) -> Compute:
    def compute(frame: Frame, view: View, start: Sequence[Value], flags: Value) -> Value:
        index, enabled = compress(op.integers(start), op.mask(flags))
        return expand(op, view.gather(index), enabled)

    return op.bind(compute, op.view.base, op.view.indices, op.view.mask)


@RULES.add("tpu.vector_compress_store", "tpu.compress_store_vreg")
def compress_store(op: Op[tpu.VectorCompressStoreOp | tpu.CompressStoreVregOp]) -> Compute:
    shape = op.type(op.view.valueToStore).shape
    if isinstance(op.view, tpu.VectorCompressStoreOp):
        compress = _compress_along(op.view.compress_dim.value, shape)
    else:
        compress = _compress_vreg(op.type(op.view.base), shape)
    return _compressing_store(op, compress)


def _compressing_store(op: Op, compress: _Compressor) -> Compute:
    adds = op.view.add.value

    def compute(
        frame: Frame, value: Value, view: View, start: Sequence[Value], flags: Value
    ) -> None:
        index, enabled = compress(op.integers(start), op.mask(flags))
        scatter(frame, view, index, value[enabled], adds)

    return op.bind(compute, op.view.valueToStore, op.view.base, op.view.indices, op.view.mask)
