"""What each kind of reduction combines elements with, and how undefined ones spoil it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.values import Value, spread


class Combiner(NamedTuple):
    """How a reduction makes one element of two."""

    function: np.ufunc
    signed: bool = True
    """How it reads integers. Floats ignore this."""

    def reader(self, element: Element) -> Callable[[Array], Array]:
        return element.reader(self.signed)


def reduction_result(bits: Array, width: int, source: Value, axes: tuple[int, ...]) -> Value:
    """Returns `bits`, undefined wherever any of the elements of `source` along `axes` is.

    The shadow keeps the axes, with size 1.
    """
    shadow = None if source.shadow is None else source.shadow.max(axes, keepdims=True)
    return Value(bits, spread(shadow, width))
