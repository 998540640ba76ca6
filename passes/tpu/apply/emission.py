"""Turns what a builder recorded into IR."""

from functools import cache
from typing import Any

from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Builder, OpTemplate, reachable
from mosaic_opt.passes.tpu.ir_views import without_layouts


def emit(builder: Builder) -> None:
    """Gives a `value` to every node that an effect needs."""
    live, create = reachable(builder.effects), ir.Operation.create
    parse_type, parse_attribute = cache(ir.Type.parse), cache(ir.Attribute.parse)
    point = cache(ir.InsertionPoint)

    @cache
    def parsed(spec: OpTemplate) -> tuple[list[ir.Type], dict[str, ir.Attribute], int]:
        types = [parse_type(each) for each in spec.types]
        if spec.model is not None:
            return types, without_layouts(spec.model), len(spec.model.regions)
        return types, {key: parse_attribute(text) for key, text in spec.attributes}, 0

    place: Any = None
    for node in builder.nodes:
        if node not in live:
            continue
        spec = node.template
        if spec.result_number is not None:
            source = node.operands[0].value
            node.value = source.owner.results[spec.result_number] if spec.result_number else source
            continue
        if node.place is not place:
            place = node.place
            at, location = point(place.before), place.origin.location
        types, attributes, regions = parsed(spec)
        operands = [each.value for each in node.operands[: spec.operand_count]]
        op = create(spec.name, types, operands, attributes, None, regions, location, at)
        if types:
            node.value = op.result if len(types) == 1 else op.results[0]
        if regions and spec.model is not None:
            for old, new in zip(spec.model.regions, op.regions, strict=True):
                for block in list(old.blocks):
                    block.append_to(new)
