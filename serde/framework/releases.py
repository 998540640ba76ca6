"""The JAX releases, and what each can read. `scripts/survey_releases.py` writes the table."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mosaic_opt.dialects.tpu.attributes import CoreType, issuer, owner
from mosaic_opt.mlir import ir
from mosaic_opt.serde.framework import features
from mosaic_opt.serde.hosts.held import Held

_ONLY_SPEED = {"priority", "full_range", "fastmath", "sign_extended", "integer_extended"}
"""A reader that ignores one of these attributes still gives a right result."""
_UPGRADED = {
    "tpu.iota dimension",
    "tpu.dynamic_gather dimension",
    "tpu.create_subelement_mask num_subelems",
}
_UPGRADED |= {"tpu.repeat", "tpu.repeat dimension", "tpu.repeat times"}
"""The releases that no longer have these still read them."""
_DEFAULTS = {"false", "#tpu.pack_format<compressed>"}


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


@dataclass(frozen=True)
class Release:
    name: str
    version: int
    """The newest wire version that it reads."""
    stablehlo: str
    known: frozenset[str]

    def knows(self, feature: str) -> bool:
        return feature in self.known


@cache
def releases() -> list[Release]:
    """The oldest first."""
    table = json.loads((Path(__file__).parents[1] / "tpu" / "releases.json").read_text())

    def known(name: str) -> Iterator[str]:
        for span, listed in table["known"].items():
            first, last = map(numbers, span.split())
            yield from listed if first <= numbers(name) <= last else ()

    return [
        Release(name, version, stablehlo, frozenset(known(name)))
        for name, (version, stablehlo) in table["releases"].items()
    ]


@cache
def _known_to_any() -> frozenset[str]:
    return frozenset().union(*(each.known for each in releases()))


def release_named(name: str) -> Release:
    """A release of JAX that had no jaxlib of its own reads what the one before it does."""
    first, *_, last = releases()
    if not re.fullmatch(r"\d{1,4}\.\d{1,4}\.\d{1,4}([.a-z][\w.+]*)?", name):
        raise ValueError(f"'{name}' is no JAX release; give one as in {last.name}")
    if numbers(name) < numbers(first.name):
        raise ValueError(f"JAX {name} reads no serialized kernels; the oldest is {first.name}")
    if numbers(name) > numbers(last.name):
        raise ValueError(
            f"JAX {name} is newer than any that we know; try {last.name}, or update mosaic-opt"
        )
    return next(each for each in reversed(releases()) if numbers(each.name) <= numbers(name))


def is_ignorable(op: ir.Operation, key: str) -> bool:
    """Whether an op means the same to a reader that does not know this attribute of it."""
    value = op.attributes[key]
    if key == "core_type":
        return CoreType.of(value) in (issuer(op), *(owner(each.type) for each in op.operands))
    if isinstance(value, ir.DenseI32ArrayAttr) and key == "positions":
        return list(value) == list(range(_pack_ratio(op)))
    if isinstance(value, ir.IntegerAttr) and key.endswith("group_count"):
        return value.value == 1
    return key in _ONLY_SPEED or str(value) in _DEFAULTS


def _pack_ratio(op: ir.Operation) -> int:
    shapes = (getattr(each.type, "shape", ()) for each in (*list(op.operands)[:1], *op.results))
    sizes = [math.prod(shape) for shape in shapes]
    return sizes[-1] // max(sizes[0], 1) if sizes else 0


def needs(module: ir.Operation) -> Iterator[tuple[ir.Operation, str]]:
    """What a reader of a serialized module has to know, with the first op that needs it."""
    seen = set(_UPGRADED)
    for op, feature, key in features.of_ops(module):
        if feature in seen or (key and (feature not in _known_to_any() or is_ignorable(op, key))):
            continue
        seen.add(feature)
        yield op, feature


def readers(held: Held) -> list[Release]:
    """The releases that read a kernel as it is stored. It must be valid."""
    if held.version is None:
        return []
    needed = {feature for _, feature in needs(held.module)}
    for data in () if held.is_text else filter(None, (held.stored.body, held.stored.locations)):
        needed |= features.of_bytecode(data)
    return [each for each in releases() if each.version >= held.version and needed <= each.known]
