"""Gives a serialized module the forms that one release knows, where they had no version."""

import io
from collections.abc import Callable
from typing import NamedTuple

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.attributes import CoreType, issuer, owner
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import bytecode
from mosaic_opt.serde.compat.container import Container, Entry
from mosaic_opt.serde.framework.features import RANGES
from mosaic_opt.serde.framework.releases import Release
from mosaic_opt.serde.framework.serialized_op import Route, SerializedOp, i32
from mosaic_opt.serde.tpu import features
from mosaic_opt.serde.tpu.features import RELEASES, is_ignorable, needs
from mosaic_opt.serde.tpu.format import ENVELOPE, MOSAIC
from mosaic_opt.serde.tpu.signals import as_the_first_wait


def fit(module: ir.Operation, release: Release) -> None:
    """Rewrites a serialized module in place, so that the release reads it.

    Raises `OpError` at the first op for which that cannot be done.
    """
    route = Route(release.version, release.version, released_only=True)
    for op in nested_ops(module):
        rule = _RULES.get(ENVELOPE.plain_name(op))
        if rule and release.knows(rule.feature) == rule.if_known:
            serialized = MOSAIC.edit(op, route)
            rule.rewrite(serialized)
            serialized.commit()
    # Drop the attributes that the release lacks, where that changes no result.
    for op, feature, key in list(features.of_ops(module)):
        is_inherent = key and feature in RELEASES.known_to_any
        if key and is_inherent and not release.knows(feature) and is_ignorable(op, key):
            del op.attributes[key]
    for op, feature in needs(module):
        if release.knows(feature) or (feature == features.OWNERS and _only_core_type(module)):
            continue
        raise OpError(op, f"JAX {release.name} cannot read {_describe_feature(op, feature)}")


def _describe_feature(op: ir.Operation, feature: str) -> str:
    name = ENVELOPE.plain_name(op)
    if feature.startswith(f"{name} "):
        rest = feature.removeprefix(f"{name} ")
        return f"'{name}' {rest}" if " " in rest else f"'{name}' with this {rest}"
    return f"'{name}'" if feature == name else f"{feature}, which '{name}' uses"


def _rotate_by_an_attribute(op: SerializedOp) -> None:
    """Turns a rotation by a constant into the older `tpu.rotate`."""
    vector, amount_operand = op.operands
    amount = op.producer(amount_operand, "arith.constant")
    if amount is not None:
        size = op.vector_operand().shape[ir.IntegerAttr(op.attributes["dimension"]).value]
        steps = ir.IntegerAttr(amount.attributes["value"]).value % size
        op.name, op.operands = "tpu.rotate", [vector]
        op["amount"] = ir.IntegerAttr.get(ir.IntegerType.get_signed(32), steps)


def _count_subelements(op: SerializedOp) -> None:
    """States how many subelements a word has, which is a packed mask's third dimension."""
    shape = op.vector_result().shape
    op["num_subelems"] = i32(shape[2] if len(shape) > 2 else 1)


def _name_the_core_type(op: SerializedOp) -> None:
    op.attributes.setdefault("core_type", issuer(op.original).attribute)


class _Rule(NamedTuple):
    """A rewrite for the releases that know a feature, or for those that do not."""

    rewrite: Callable[[SerializedOp], None]
    feature: str
    if_known: bool


_RULES = {
    "tpu.fetch_and_add_sync": _Rule(
        _name_the_core_type, "tpu.fetch_and_add_sync core_type", if_known=True
    ),
    "tpu.wait_dma2": _Rule(as_the_first_wait, "tpu.wait_dma2", if_known=False),
    "tpu.dynamic_rotate": _Rule(_rotate_by_an_attribute, "tpu.dynamic_rotate", if_known=False),
    "tpu.create_subelement_mask": _Rule(
        _count_subelements, "tpu.create_subelement_mask num_subelems", if_known=True
    ),
}


def _only_core_type(module: ir.Operation) -> CoreType | None:
    """Returns the core type that the module names, if it names no other.

    Such a module means the same without the owners in its memory spaces.
    """
    named: set[CoreType | None] = set()
    for op in nested_ops(module):
        types = [*op.results.types]
        for region in op.regions:
            for block in region:
                types += block.arguments.types
        named.update(map(owner, types))
        named.update(CoreType.of(attribute) for attribute in op.attributes.values())
    named.discard(None)
    return named.pop() if len(named) == 1 else None


def write(module: ir.Operation, release: Release | None = None) -> bytes:
    """Returns the bytecode of a serialized module, in the entries that a release reads."""
    file = io.BytesIO()
    module.write_bytecode(file, 0)
    if release is None or (release.knows(RANGES) and release.knows(features.OWNERS)):
        return file.getvalue()
    container = Container.read(file.getvalue())
    dialects, _ = container.names()
    builtin = dialects.index(b"builtin")
    attributes, types = container.entries()
    implied_owner = None if release.knows(features.OWNERS) else _only_core_type(module)

    def to_older_entry(entry: Entry) -> Entry:
        # Bytecode holds our attributes as their text.
        if implied_owner and entry.data.startswith(b"#tpu.memory_space<"):
            return entry._replace(data=entry.data.replace(f", {implied_owner}>".encode(), b">"))
        if entry.is_binary and entry.dialect == builtin and not release.knows(RANGES):
            return bytecode.range_to_point(entry)
        return entry

    container.set_entries([to_older_entry(entry) for entry in attributes], types)
    return container.write()
