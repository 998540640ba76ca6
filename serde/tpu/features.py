"""The features of Mosaic TPU modules, and the table of the JAX releases that know them.

`serde/framework/features.py` says what a feature is.
"""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from mosaic_opt.core.ir import SEGMENTS, shape_of
from mosaic_opt.dialects.tpu.attributes import CoreType, issuer, owner
from mosaic_opt.dialects.tpu.idioms import idioms_of
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu
from mosaic_opt.serde.compat.tokens import STRING
from mosaic_opt.serde.framework import features
from mosaic_opt.serde.framework.features import SMALL_FLOATS, FeatureUse
from mosaic_opt.serde.framework.releases import ReleaseTable
from mosaic_opt.serde.tpu.format import ENVELOPE

FIRST_WAIT = "tpu.wait_dma(semaphore, ref)"
"""The op that first had this name. Today's `tpu.wait_dma` is another."""
OWNERS = "#tpu.memory_space with an owner"

_ONLY_SPEED = {"priority", "full_range", "fastmath", "sign_extended", "integer_extended"}
"""A reader that ignores one of these attributes still gives a right result."""
_UPGRADED = {
    "tpu.iota dimension",
    "tpu.dynamic_gather dimension",
    "tpu.create_subelement_mask num_subelems",
    "tpu.repeat",
    "tpu.repeat dimension",
    "tpu.repeat times",
}
"""The releases that no longer have these features still read them, by upgrading them."""

_TOKEN = re.compile(
    rf"{STRING}"  # Matched only to be skipped.
    r"|(?P<name>[#!]tpu\.\w+)(?:<(?P<case>[a-z]\w*)(?P<owner>, \w+)?>)?"
    rf"|(?<![\w@.])(?:[\d?]+x)*(?P<small_float>{'|'.join(SMALL_FLOATS)})\b"
)


def of_text(text: str) -> set[str]:
    """Returns the features of a printed type or attribute.

    >>> sorted(of_text("memref<8x128xf8E5M2, #tpu.memory_space<vmem, tc>>"))
    ['#tpu.memory_space with an owner', '#tpu.memory_space<vmem>', 'f8E5M2']
    """
    found = set()
    for token in _TOKEN.finditer(text):
        if name := token["name"]:
            is_enum = token["case"] and name.startswith("#")
            found.add(f"{name}<{token['case']}>" if is_enum else name)
        if token["owner"]:
            found.add(OWNERS)
        if token["small_float"]:
            found.add(token["small_float"])
    return found


def _of_op(op: ir.Operation, name: str) -> Iterator[str]:
    if name == "tpu.wait_dma" and SEGMENTS not in op.attributes and len(op.operands) == 2:
        yield FIRST_WAIT
    else:
        yield name
    yield from idioms_of(op, name)


def of_ops(module: ir.Operation) -> Iterator[FeatureUse]:
    """Yields every use of a feature in a serialized module."""
    return features.of_module(module, ENVELOPE, _of_op, of_text)


def needs(module: ir.Operation) -> Iterator[tuple[ir.Operation, str]]:
    """Yields each feature that a module's reader has to know, after the first op that needs it."""
    seen = set(_UPGRADED)
    for op, feature, key in of_ops(module):
        if feature in seen:
            continue
        # An attribute that no release defines is a discardable one, which they all let through.
        if key and (feature not in RELEASES.known_to_any or is_ignorable(op, key)):
            continue
        seen.add(feature)
        yield op, feature


def is_ignorable(op: ir.Operation, key: str) -> bool:
    """Says whether an op means the same to a reader that does not know this attribute of it."""
    value = op.attributes[key]
    if key == "core_type":
        implied = (issuer(op), *(owner(operand.type) for operand in op.operands))
        return CoreType.of(value) in implied
    if key == "positions" and isinstance(value, ir.DenseI32ArrayAttr):
        return list(value) == list(range(_pack_ratio(op)))
    if key.endswith("group_count") and isinstance(value, ir.IntegerAttr):
        return value.value == 1
    return key in _ONLY_SPEED or _is_default(value)


def _is_default(value: ir.Attribute) -> bool:
    """Says whether a value is what ops meant before they had such an attribute."""
    if isinstance(value, ir.BoolAttr):
        return not value.value
    return isinstance(value, tpu.PackFormatAttr) and value.value == "compressed"


def _pack_ratio(op: ir.Operation) -> int:
    """Returns how many sources of a packing op fill its result."""
    source_and_result = [*list(op.operands)[:1], *op.results]
    sizes = [math.prod(shape_of(value)) for value in source_and_result]
    return sizes[-1] // max(sizes[0], 1) if sizes else 0


RELEASES = ReleaseTable(Path(__file__).with_name("releases.json"), needs)
"""What each release of JAX reads. `scripts/survey_releases.py` writes the file."""
