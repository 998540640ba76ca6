"""Turns the nodes that a builder recorded into IR."""

from collections.abc import Iterable
from functools import cache

from mosaic_opt.core.ir import OpWriter
from mosaic_opt.mlir import ir
from mosaic_opt.passes.tpu.apply.builder import Builder, Node, OpTemplate, Place, reachable
from mosaic_opt.passes.tpu.queries import without_layouts


def emit(builder: Builder, replacements: Iterable[tuple[ir.Value, Node]]) -> None:
    """Creates the op of every node that an effect needs.

    Then each value of `replacements` hands its uses over to its node.
    """
    writer = OpWriter()
    # These caches hold objects of the current context, so they must not outlive the call.
    parse_type, parse_attribute = cache(ir.Type.parse), cache(ir.Attribute.parse)

    @cache
    def add_form(template: OpTemplate) -> int:
        if template.model is None:
            attributes = {name: parse_attribute(text) for name, text in template.attributes}
        else:
            attributes = without_layouts(template.model)
        types = [parse_type(text) for text in template.types]
        return writer.add_form(template.name, types, ir.DictAttr.get(attributes), template.model)

    # The writer knows each value by a number. An op's results have consecutive ones.
    numbers = {node: writer.add_value(value) for value, node in builder.value_nodes.items()}
    needed = reachable(builder.effects)
    place: Place | None = None
    for node in builder.nodes:
        if node not in needed:
            continue
        template = node.template
        if template.result_number is not None:
            numbers[node] = numbers[node.operands[0]] + template.result_number
            continue
        if node.place is not place:  # Long runs of nodes share one.
            place = node.place
            assert place.before is not None, "only a placeholder has no place among the ops"
            writer.move_before(place.before, place.origin.location)
        operands = [numbers[operand] for operand in node.operands[: template.operand_count]]
        numbers[node] = writer.create(add_form(template), operands)
    for value, node in replacements:
        writer.replace_uses(value, numbers[node])
