"""Turns the nodes that a builder recorded into IR."""

from functools import cache
from typing import NamedTuple

from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Builder, OpTemplate, Place, reachable
from mosaic_opt.passes.tpu.queries import without_layouts


class _ParsedTemplate(NamedTuple):
    """What MLIR needs of a template to create an op."""

    types: list[ir.Type]
    attributes: dict[str, ir.Attribute]
    region_count: int


def emit(builder: Builder) -> None:
    """Creates the op of every node that an effect needs, and sets the node's `value`."""
    # These caches hold objects of the current context, so they must not outlive the call.
    parse_type, parse_attribute = cache(ir.Type.parse), cache(ir.Attribute.parse)
    insertion_point_before = cache(ir.InsertionPoint)

    @cache
    def parse(template: OpTemplate) -> _ParsedTemplate:
        types = [parse_type(text) for text in template.types]
        if (model := template.model) is not None:
            return _ParsedTemplate(types, without_layouts(model), len(model.regions))
        attributes = {name: parse_attribute(text) for name, text in template.attributes}
        return _ParsedTemplate(types, attributes, region_count=0)

    needed = reachable(builder.effects)
    create = ir.Operation.create
    place: Place | None = None
    for node in builder.nodes:
        if node not in needed:
            continue
        template = node.template
        if template.result_number is not None:
            first = node.operands[0].value
            is_first = template.result_number == 0
            node.value = first if is_first else first.owner.results[template.result_number]
            continue
        if node.place is not place:  # Long runs of nodes share one.
            place = node.place
            point, location = insertion_point_before(place.before), place.origin.location
        types, attributes, region_count = parse(template)
        operands = [operand.value for operand in node.operands[: template.operand_count]]
        # This runs for every op of the result, and the bindings take keywords more slowly.
        successors = None
        op = create(
            template.name, types, operands, attributes, successors, region_count, location, point
        )
        if types:
            node.value = op.result if len(types) == 1 else op.results[0]
        if region_count and template.model is not None:
            _move_regions(template.model, op.operation)


def _move_regions(source: ir.Operation, destination: ir.Operation) -> None:
    for old, new in zip(source.regions, destination.regions, strict=True):
        for block in list(old.blocks):
            block.append_to(new)
