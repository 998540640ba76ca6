"""Sums of products. Operands keep their full precision, and sums are in the accumulator's type."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from mosaic_opt.sim.elements import Array, Element, Type
from mosaic_opt.sim.errors import Fault, expect, format_shape
from mosaic_opt.sim.interpreter import Compute, Frame
from mosaic_opt.sim.values import SHADOW, TRACKED_WIDTH, Value, derive, spread

Product = Callable[[Array, Array], Array]
"""A function of two arrays that is linear in each, such as a matrix product or a convolution."""

_EXACT_IN_F64 = 32
"""Products of this many bits can be summed two million times before they pass 2**53."""


class Factor(NamedTuple):
    """One side of a product."""

    value: Value
    element: Element


def einsum(lhs: list[int], rhs: list[int], result: list[int]) -> Product:
    """Returns the product whose operands and result have these labels on their dimensions."""
    if (lhs, rhs, result) == ([0, 1], [1, 2], [0, 2]):  # `@` spares the search for an order.
        return lambda a, b: a @ b
    if (lhs, rhs, result) == ([0, 1], [2, 1], [0, 2]):
        return lambda a, b: a @ b.T
    return lambda a, b: np.einsum(a, lhs, b, rhs, result, optimize=True)


def contraction(product: Product, lhs: Type, rhs: Type, acc: Type) -> Compute:
    """Returns the compute of an op whose operands are `lhs`, `rhs` and `acc`, of these types."""
    has_floats = lhs.element.float_type or rhs.element.float_type
    expect(acc.element.float_type or not has_floats, "cannot sum floats as integers")

    def compute(frame: Frame, left: Value, right: Value, total: Value) -> Value:
        factors = Factor(left, lhs.element), Factor(right, rhs.element)
        return accumulate(product, *factors, total, acc.element)

    return compute


def accumulate(product: Product, lhs: Factor, rhs: Factor, acc: Value, element: Element) -> Value:
    """Returns `acc + product(lhs, rhs)`. `element` is the type of `acc` and of the result."""
    if element.float_type:
        wide: Any = np.float64 if element.width > 32 else np.float32
    elif lhs.element.width + rhs.element.width <= _EXACT_IN_F64:
        wide = np.float64  # numpy multiplies floats much faster than integers.
    else:
        wide = np.int64
    left, right = (
        factor.element.number(factor.value.bits).astype(wide, copy=False) for factor in (lhs, rhs)
    )
    total = product(left, right)
    if total.shape != acc.shape:
        raise Fault(f"has a product of shape {format_shape(total.shape)}, unlike its accumulator")
    if not element.float_type:
        total = total.astype(np.int64)
    result = derive(element.bits(element.number(acc.bits) + total), element.width, acc)
    for shadow in _shadows_of_product(product, lhs.value, rhs.value, element):
        result = derive(result.bits, element.width, result, Value(result.bits, shadow))
    return result


def _shadows_of_product(
    product: Product, lhs: Value, rhs: Value, element: Element
) -> Iterator[Array]:
    """Yields a shadow for each origin of undefined data in the operands.

    The same product, of ones and zeros, counts the undefined terms in each sum.
    """
    for value, other, is_left in (lhs, rhs, True), (rhs, lhs, False):
        if value.shadow is None:
            continue
        # A defined zero cancels an undefined integer, but not a float, which may be NaN.
        passes = (other.bits != 0) | (other.full_shadow() != 0) | bool(element.float_type)
        passes = passes.astype(np.float32)
        origins = value.shadow >> SHADOW(TRACKED_WIDTH)
        for origin in np.unique(origins):
            if origin:
                undefined = (origins == origin).astype(np.float32)
                terms = product(undefined, passes) if is_left else product(passes, undefined)
                shadow = np.where(terms > 0, origin << SHADOW(TRACKED_WIDTH), SHADOW(0))
                yield spread(shadow, element.width)
