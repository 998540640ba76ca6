"""The types and attributes of recorded vreg ops, as text, and shorthands for the common ops.

This is the one place where the passes keep IR as text. Most recorded ops never become IR, and plans
are cached for longer than an MLIR context lives, so they are keyed by strings. `apply/emission.py`
parses each string once.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, Protocol, TypeVar

from mosaic_opt.layout.tpu.vector import LANES, SUBLANES

WORDS = f"vector<{SUBLANES}x{LANES}xi32>"
"""The type of a vreg of 32-bit words. Data of any type is moved as words."""
FLAGS = f"vector<{SUBLANES}x{LANES}xi1>"
"""The type of a mask with one flag for each word."""
BITCAST = "tpu.bitcast_vreg"
NOT_EQUAL = "1"
"""The predicate `ne` of `arith.cmpi`."""

Attributes = tuple[tuple[str, str], ...]
"""The name and the text of each attribute of an op."""

Value = TypeVar("Value")
_Result = TypeVar("_Result", covariant=True)


class Emitter(Protocol[_Result]):
    """Something that takes ops: a `Builder`, whose values are nodes, or a `Plan`, with numbers."""

    def op(self, name: str, type: str, *operands: Any, **attributes: str) -> _Result:
        """Returns the result of a pure op. An equal op that is there already is reused."""


@cache
def width_of(element: str) -> int:
    """Returns the bits that an element of this type takes in a vreg.

    A mask has a flag for each word, unless its layout says otherwise.

    >>> [width_of(element) for element in ("bf16", "i4", "f8E4M3FN", "f6E2M3FN", "i1")]
    [16, 4, 8, 8, 32]
    """
    if element in ("i1", "index") or "semaphore" in element:
        return 32
    if element.startswith("!"):  # The dialect's own float type, of at most 8 bits.
        return 8
    bits = int(re.findall(r"\d+", element)[0])
    return 8 if bits == 6 else bits


def is_float(element: str) -> bool:
    """Says whether the element type of a recorded vreg is a float."""
    return element.startswith(("f", "bf", "tf", "!tpu.float8"))


@lru_cache
def vreg_type(element: str, width: int | None = None) -> str:
    """Returns the type of a vreg of these elements. A mask needs the `width` of what it selects.

    >>> vreg_type("f32"), vreg_type("bf16"), vreg_type("i1", width=8)
    ('vector<8x128xf32>', 'vector<8x128x2xbf16>', 'vector<8x128x4xi1>')
    """
    packing = 32 // (width or width_of(element))
    if packing > 1:
        return f"vector<{SUBLANES}x{LANES}x{packing}x{element}>"
    return f"vector<{SUBLANES}x{LANES}x{element}>"


def dense_array(values: Sequence[object], element: str = "i32") -> str:
    """Returns the text of a dense array attribute.

    >>> dense_array([1, 0]), dense_array([True, False], "i1")
    ('array<i32: 1, 0>', 'array<i1: true, false>')
    """
    listed = ", ".join(str(value).lower() for value in values)
    return f"array<{element}: {listed}>" if listed else f"array<{element}>"


def scalar_constant(emitter: Emitter[Value], value: int, type: str = "i32") -> Value:
    return emitter.op("arith.constant", type, value=f"{value} : {type}")


def scalar_op(emitter: Emitter[Value], name: str, word: Any, constant: int) -> Value:
    """Returns `arith.NAME` of an i32 and a constant."""
    return emitter.op(f"arith.{name}", "i32", word, scalar_constant(emitter, constant))


def splat(emitter: Emitter[Value], word: int) -> Value:
    """Returns a vreg that has the low 32 bits of `word` everywhere."""
    signed = (word + (1 << 31)) % (1 << 32) - (1 << 31)
    return emitter.op("arith.constant", WORDS, value=f"dense<{signed}> : {WORDS}")


def iota(emitter: Emitter[Value], dim: int) -> Value:
    """Returns a vreg in which each word is its own sublane (`dim` 0) or lane (`dim` 1)."""
    return emitter.op("tpu.iota", WORDS, dimensions=dense_array([dim]))


def rotate(emitter: Emitter[Value], vreg: Value, amount: int, dim: int, type: str = WORDS) -> Value:
    """Rolls a vreg towards higher sublanes (`dim` 0) or lanes (`dim` 1). By 0, it emits nothing."""
    if not amount:
        return vreg
    shift = scalar_constant(emitter, amount)
    return emitter.op("tpu.dynamic_rotate", type, vreg, shift, dimension=f"{dim} : si32")


def select(emitter: Emitter[Value], mask: Any, chosen: Any, other: Any, type: str = WORDS) -> Value:
    """Returns `chosen` where the mask is true, and `other` elsewhere."""
    return emitter.op("arith.select", type, mask, chosen, other)


def scalar_to_mask(emitter: Emitter[Value], word: Any) -> Value:
    """Returns a mask that is all true if an i32 is not 0. libtpu selects no vregs by a scalar."""
    words = emitter.op("vector.broadcast", WORDS, word)
    return emitter.op("arith.cmpi", FLAGS, words, splat(emitter, 0), predicate=NOT_EQUAL)
