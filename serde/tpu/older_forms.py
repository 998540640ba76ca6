"""Gives a serialized module the forms that one release knows, where they had no version."""

import io

from mosaic_opt.core.diagnostics import OpError
from mosaic_opt.core.ir import nested_ops
from mosaic_opt.dialects.tpu.attributes import CoreType, issuer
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
    """Raises `OpError` at the first op that the release cannot read."""
    route = Route(release.version, release.version, released_only=True)
    for op in nested_ops(module):
        rule, feature = _RULES.get(ENVELOPE.plain_name(op), (None, ""))
        if rule and release.knows(feature.lstrip("-")) != feature.startswith("-"):
            rule(serialized := MOSAIC.edit(op, route))
            serialized.commit()
    for op, feature, key in list(features.of_ops(module)):
        is_inherent = key and feature in RELEASES.known_to_any
        if key and is_inherent and not release.knows(feature) and is_ignorable(op, key):
            del op.attributes[key]
    for op, feature in needs(module):
        if not release.knows(feature) and not (feature == features.OWNERS and _owner(module)):
            raise OpError(op, f"JAX {release.name} cannot read {_described(op, feature)}")


def _described(op: ir.Operation, feature: str) -> str:
    name = ENVELOPE.plain_name(op)
    if feature.startswith(f"{name} "):
        rest = feature.removeprefix(f"{name} ")
        return f"'{name}' {rest}" if " " in rest else f"'{name}' with this {rest}"
    return f"'{name}'" if feature == name else f"{feature}, which '{name}' uses"


def _rotate_by_an_attribute(op: SerializedOp) -> None:
    amount = op.producer(op.operands[1], "arith.constant")
    if amount is not None:
        size = op.vector_operand().shape[ir.IntegerAttr(op.attributes["dimension"]).value]
        steps = ir.IntegerAttr(amount.attributes["value"]).value % size
        op.name, op.operands = "tpu.rotate", op.operands[:1]
        op["amount"] = ir.IntegerAttr.get(ir.IntegerType.get_signed(32), steps)


def _count_subelements(op: SerializedOp) -> None:
    op["num_subelems"] = i32((*op.vector_result().shape, 1)[2])


def _name_the_core_type(op: SerializedOp) -> None:
    op.attributes.setdefault("core_type", issuer(op.original).attribute)


_RULES = {
    "tpu.fetch_and_add_sync": (_name_the_core_type, "tpu.fetch_and_add_sync core_type"),
    "tpu.wait_dma2": (as_the_first_wait, "-tpu.wait_dma2"),
    "tpu.dynamic_rotate": (_rotate_by_an_attribute, "-tpu.dynamic_rotate"),
    "tpu.create_subelement_mask": (_count_subelements, "tpu.create_subelement_mask num_subelems"),
}
"""Each applies to releases that know the feature, or after a minus sign to those that do not."""


def _owner(module: ir.Operation) -> str | None:
    """The one core type that the module has, if there is no other. Then it goes without saying."""
    text = str(module.get_asm(large_elements_limit=0))
    named = [each for each in CoreType if f", {each}>" in text or f"core_type<{each}>" in text]
    return named[0] if len(named) == 1 else None


def write(module: ir.Operation, release: Release | None = None) -> bytes:
    """The bytecode of a serialized module, in the entries that a release reads."""
    module.write_bytecode(file := io.BytesIO(), 0)
    if release is None or (release.knows(RANGES) and release.knows(features.OWNERS)):
        return file.getvalue()
    container = Container.read(file.getvalue())
    builtin, (attributes, types) = container.names()[0].index(b"builtin"), container.entries()
    owner = None if release.knows(features.OWNERS) else _owner(module)

    def older(entry: Entry) -> Entry:
        if owner and entry.data.startswith(b"#tpu.memory_space<"):
            return entry._replace(data=entry.data.replace(f", {owner}>".encode(), b">"))
        is_builtin = entry.is_binary and entry.dialect == builtin
        return bytecode.as_a_point(entry) if is_builtin and not release.knows(RANGES) else entry

    container.set_entries([*map(older, attributes)], types)
    return container.write()
