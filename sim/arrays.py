"""Users' arrays, to and from the bits of a kernel's element types."""

import numpy as np

from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import Fault


def to_bits(name: str, array: Array, element: Element) -> Array:
    """A new array, or a read-only view of the given one. Floats round, but integers must fit."""
    kind = array.dtype.kind
    if kind == "V" and array.dtype.type is np.void:  # What `np.savez` makes of bfloat16 and fp8.
        if (
            array.dtype.names
            or array.itemsize != element.storage.itemsize
            or not element.float_type
        ):
            raise Fault(
                f"{name} holds raw {array.itemsize}-byte items, which are no {element.name}"
            )
        bits = array.view(element.storage)
    elif kind in "cmMOSUT":
        raise Fault(f"{name} holds {array.dtype}, but the kernel expects {element.name}")
    elif element.float_type:
        exact = (
            array if kind == "f" or array.dtype == element.float_type else array.astype(np.float64)
        )
        bits = element.bits(exact)
    else:
        if "int" not in array.dtype.name and kind != "b":
            raise Fault(
                f"{name} holds {array.dtype}, but the kernel expects the integers {element.name}"
            )
        numbers = array if kind in "biu" else array.astype(np.int8)
        for extreme in (int(numbers.min()), int(numbers.max())) if numbers.size else ():
            if not -(1 << element.width - 1) <= extreme < 1 << element.width:
                raise Fault(
                    f"{name} holds {extreme}, which does not fit the kernel's {element.name}"
                )
        same_size = numbers.itemsize == element.storage.itemsize and numbers.dtype.isnative
        bits = element.bits(numbers.view(element.storage) if same_size else numbers)
    if np.may_share_memory(bits, array):
        bits = bits.view()
        bits.flags.writeable = False
    return bits


def result_dtype(element: Element, given: np.dtype | None) -> np.dtype:
    """The type of the array that was given for an output, if it holds every value exactly."""
    if element.float_type:
        if given is not None and (given == element.float_type or given == np.float64):
            return given
        is_native = element.width > 32 or (given is None and element.name == "f16")
        return np.dtype(element.float_type if is_native else np.float32)
    if given is not None and given.kind in "iu" and given.itemsize >= element.storage.itemsize:
        return given
    if given is not None and given.name in (f"int{element.width}", f"uint{element.width}"):
        return given
    unsigned = element.name.startswith("u") or (given is not None and given.kind == "u")
    return np.dtype(
        np.int32 if element.width == 1 else f"{'u' if unsigned else 'i'}{element.storage.itemsize}"
    )


def from_bits(bits: Array, element: Element, dtype: np.dtype) -> Array:
    if element.float_type:
        return bits.view(element.float_type).astype(dtype, copy=False)
    unsigned = dtype.name.startswith("u") or element.width == 1
    return (bits if unsigned else element.signed(bits)).astype(dtype, copy=False)


def made_up(shape: tuple[int, ...], element: Element, random: np.random.Generator) -> Array:
    """Normal floats, or integers from 0 to 7: small enough to index with, and never to overflow."""
    if element.float_type:
        numbers: Array = random.standard_normal(shape, np.float32)
    else:
        numbers = random.integers(
            min(8, 1 << max(element.width - 1, 1)), size=shape, dtype=np.uint8
        )
    return from_bits(element.bits(numbers), element, result_dtype(element, None))
