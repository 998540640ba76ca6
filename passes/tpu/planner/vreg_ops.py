"""The text of recorded vreg ops."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, Protocol

from mosaic_opt.layout.tpu.vector import LANES, SUBLANES

WORDS, FLAGS = f"vector<{SUBLANES}x{LANES}xi32>", f"vector<{SUBLANES}x{LANES}xi1>"
Attributes = tuple[tuple[str, str], ...]
BITCAST = "tpu.bitcast_vreg"


@cache
def width_of(element: str) -> int:
    """Bits in a vreg. A mask has a flag for each word, unless its layout says otherwise."""
    if element in ("i1", "index") or "semaphore" in element:
        return 32
    bits = 8 if element.startswith("!") else int(re.findall(r"\d+", element)[0])
    return 8 if bits == 6 else bits


def is_float(element: str) -> bool:
    return element[0] in "fb!t"


def dense_array(values: Sequence[object], element: str = "i32") -> str:
    listed = ", ".join(str(value).lower() for value in values)
    return f"array<{element}: {listed}>" if listed else f"array<{element}>"


@lru_cache
def vreg_type(element: str, width: int | None = None) -> str:
    packing = 32 // (width or width_of(element))
    return f"vector<{SUBLANES}x{LANES}x{f'{packing}x' if packing > 1 else ''}{element}>"


class Emitter(Protocol):
    """A `Builder`, or a `Plan` that one will later follow."""

    def op(self, name: str, type: str, *operands: Any, **attributes: str) -> Any: ...


def scalar_constant(e: Emitter, value: int, type: str = "i32") -> Any:
    return e.op("arith.constant", type, value=f"{value} : {type}")


def splat(e: Emitter, word: int) -> Any:
    signed = (word + (1 << 31)) % (1 << 32) - (1 << 31)
    return e.op("arith.constant", WORDS, value=f"dense<{signed}> : {WORDS}")


def iota(e: Emitter, dim: int) -> Any:
    return e.op("tpu.iota", WORDS, dimensions=dense_array([dim]))


def rotate(e: Emitter, vreg: Any, amount: int, dim: int, type: str = WORDS) -> Any:
    return (
        e.op(
            "tpu.dynamic_rotate", type, vreg, scalar_constant(e, amount), dimension=f"{dim} : si32"
        )
        if amount
        else vreg
    )


def select(e: Emitter, mask: Any, chosen: Any, other: Any, type: str = WORDS) -> Any:
    return e.op("arith.select", type, mask, chosen, other)


def scalar_to_mask(e: Emitter, word: Any) -> Any:
    """A scalar condition as a mask. libtpu has no select of vregs by a scalar."""
    words = e.op("vector.broadcast", WORDS, word)
    return e.op("arith.cmpi", FLAGS, words, splat(e, 0), predicate="1")


def scalar_op(e: Emitter, name: str, word: Any, constant: int) -> Any:
    return e.op(f"arith.{name}", "i32", word, scalar_constant(e, constant))
