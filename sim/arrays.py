"""Users' arrays, to and from the bits of a kernel's element types."""

import numpy as np

from mosaic_opt.sim.elements import Array, Element
from mosaic_opt.sim.errors import Fault

_NOT_REAL_NUMBERS = "cmMOSUT"
"""numpy's codes for complex numbers, durations, dates, objects, and three kinds of string."""

_RANDOM_INTEGER_LIMIT = 8
"""Random integers are below this: small enough to index with, and never to overflow."""


class _Unfilled(np.ndarray):
    """Zeros that only stand in for an operand that starts undefined.

    Code that expects an array for every operand can use it as one. What is computed from it, or
    assigned to it, is ordinary data.
    """

    is_original = False


def unfilled(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Returns an array that gives an operand its shape and type, and no contents."""
    array = np.zeros(shape, dtype).view(_Unfilled)
    array.is_original = True
    return array


def is_unfilled(array: object) -> bool:
    return isinstance(array, _Unfilled) and array.is_original and not array.any()


def have_equal_contents(a: Array, b: Array) -> bool:
    """Says whether two arrays of one shape hold the same numbers, or the same raw items."""
    a, b = np.asarray(a), np.asarray(b)
    if a.dtype == b.dtype or np.void in (a.dtype.type, b.dtype.type):
        return bool(a.tobytes() == b.tobytes())
    return bool(((a == b) | ((a != a) & (b != b))).all())


def to_bits(name: str, array: Array, element: Element) -> Array:
    """Returns the bits of the operand `name`, as a new array or a read-only view of the given one.

    Floats are rounded, but integers must fit, as signed or as unsigned.
    """
    if array.dtype.type is np.void:
        bits = _raw_bits(name, array, element)
    elif array.dtype.kind in _NOT_REAL_NUMBERS:
        raise Fault(f"{name} holds {array.dtype}, but the kernel expects {element.name}")
    elif element.float_type:
        is_float = array.dtype.kind == "f" or array.dtype == element.float_type
        bits = element.bits(array if is_float else array.astype(np.float64))
    else:
        bits = _integer_bits(name, array, element)
    if np.may_share_memory(bits, array):
        bits = bits.view()
        bits.flags.writeable = False
    return bits


def _raw_bits(name: str, array: Array, element: Element) -> Array:
    """Reads the items with no type that `np.savez` makes of bfloat16 and fp8."""
    is_record = bool(array.dtype.names)
    if is_record or array.itemsize != element.storage.itemsize or not element.float_type:
        raise Fault(f"{name} holds raw {array.itemsize}-byte items, which are no {element.name}")
    return array.view(element.storage)


def _integer_bits(name: str, array: Array, element: Element) -> Array:
    if array.dtype.kind in "biu":
        numbers = array
    elif "int" in array.dtype.name:  # One of ml_dtypes' integers, which are narrower than a byte.
        numbers = array.astype(np.int8)
    else:
        raise Fault(
            f"{name} holds {array.dtype}, but the kernel expects the integers {element.name}"
        )
    if numbers.size:
        for extreme in int(numbers.min()), int(numbers.max()):
            if not -(1 << (element.width - 1)) <= extreme < 1 << element.width:
                raise Fault(
                    f"{name} holds {extreme}, which does not fit the kernel's {element.name}"
                )
    needs_no_copy = numbers.itemsize == element.storage.itemsize and numbers.dtype.isnative
    return element.bits(numbers.view(element.storage) if needs_no_copy else numbers)


def result_dtype(element: Element, given: np.dtype | None, unsigned: bool = False) -> np.dtype:
    """Returns the numpy type of an output.

    It is the type of the array that was given for the output, if that holds every value exactly.
    """
    if given is not None and _holds_exactly(given, element):
        return given
    if element.float_type:
        is_native = element.width > 32 or (given is None and element.float_type is np.float16)
        return np.dtype(element.float_type if is_native else np.float32)
    if element.width == 1:
        return np.dtype(np.int32)
    is_unsigned = unsigned or element.is_unsigned or (given is not None and given.kind == "u")
    return np.dtype(f"{'u' if is_unsigned else 'i'}{element.storage.itemsize}")


def _holds_exactly(dtype: np.dtype, element: Element) -> bool:
    if element.float_type:
        return dtype in (element.float_type, np.float64)
    if dtype.kind in "iu":
        return dtype.itemsize >= element.storage.itemsize
    return dtype.name in (f"int{element.width}", f"uint{element.width}")


def from_bits(bits: Array, element: Element, dtype: np.dtype) -> Array:
    """Returns bits as numbers of a numpy type, which also says whether integers are signed."""
    if element.float_type:
        return bits.view(element.float_type).astype(dtype, copy=False)
    is_unsigned = dtype.name.startswith("u") or element.width == 1
    return (bits if is_unsigned else element.signed(bits)).astype(dtype, copy=False)


def random_array(shape: tuple[int, ...], element: Element, rng: np.random.Generator) -> Array:
    """Returns normally distributed floats, or small integers that are not negative."""
    if element.float_type:
        numbers: Array = rng.standard_normal(shape, np.float32)
    else:
        limit = min(_RANDOM_INTEGER_LIMIT, 1 << max(element.width - 1, 1))
        numbers = rng.integers(limit, size=shape, dtype=np.uint8)
    return from_bits(element.bits(numbers), element, result_dtype(element, None))
