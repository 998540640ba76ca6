"""What a reader must know to read a serialized module, whatever the module's version says.

Ops, attributes and forms of bytecode come and go with no new wire version, so a release is
described by the *features* that it knows. A feature is a string, of one of these kinds:

    an op                       tpu.reduce
    an attribute of an op       tpu.store add
    a type or an attribute      #tpu.tiled, f8E4M3FN
    a case of an enum           #tpu.memory_space<hbm>
    an idiom                    tpu.strided_load with a stride of 0
    a form in the bytecode      locations with ranges

This file has the walk over a module, and the features of MLIR itself. A backend adds its own.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import bytecode
from mosaic_opt.serde.compat.container import Container, Entry, Reader
from mosaic_opt.serde.framework.envelope import Envelope

SMALL_FLOATS = bytecode.NEW_TYPES
RANGES = "locations with ranges"
BINARY_FLOATS = "small float types in binary"
BINARY_MAPS = "affine maps in binary"
BINARY_STRIDES = "strided layouts in binary"
_BY_ATTRIBUTE_CODE = {
    bytecode.RANGE_LOCATION: RANGES,
    bytecode.AFFINE_MAP: BINARY_MAPS,
    bytecode.STRIDED_LAYOUT: BINARY_STRIDES,
}


class FeatureUse(NamedTuple):
    """A feature, and an op that uses it."""

    op: ir.Operation
    feature: str
    key: str | None = None
    """The name of the op's attribute, if the feature is that it has one."""


def of_module(
    module: ir.Operation,
    envelope: Envelope,
    of_op: Callable[[ir.Operation, str], Iterable[str]],
    of_text: Callable[[str], Iterable[str]],
) -> Iterator[FeatureUse]:
    """Yields every use of a feature in a serialized module, in the order of its ops.

    `of_op` gives the features of an op itself, from the op and its plain name. `of_text` gives
    those of a printed type or attribute. Printing is how to reach the ones nested inside it, which
    MLIR's bindings cannot walk, and their printed names are what the releases were asked about.
    """

    @cache
    def nested_in(holder: ir.Type | ir.Attribute) -> list[str]:
        return sorted(of_text(str(holder)))

    for op in nested_ops(module):
        name = envelope.plain_name(op)
        for feature in of_op(op, name):
            yield FeatureUse(op, feature)
        for key, attribute in op.attributes.items():
            yield FeatureUse(op, f"{name} {key}", key)
            # A dense constant can be huge, and its type is that of the op's result.
            if not isinstance(attribute, ir.DenseElementsAttr):
                for feature in nested_in(attribute):
                    yield FeatureUse(op, feature)
        for type in _defined_types(op):
            for feature in nested_in(type):
                yield FeatureUse(op, feature)


def _defined_types(op: ir.Operation) -> list[ir.Type]:
    """Returns the types of an op's results, and of the arguments of its blocks."""
    types = list(op.results.types)
    for region in op.regions:
        for block in region.blocks:
            types += block.arguments.types
    return types


def of_bytecode(data: bytes) -> set[str]:
    """Returns the features of the way in which a file stores its builtin attributes and types."""
    container = Container.read(data)
    dialects, _ = container.names()
    builtin = {number for number, name in enumerate(dialects) if name == b"builtin"}

    def builtin_codes(entries: list[Entry]) -> set[int]:
        return {
            Reader(entry.data, "an entry").varint()
            for entry in entries
            if entry.is_binary and entry.dialect in builtin
        }

    attribute_codes, type_codes = map(builtin_codes, container.entries())
    found = {feature for code, feature in _BY_ATTRIBUTE_CODE.items() if code in attribute_codes}
    if any(code >= bytecode.FIRST_NEW_TYPE for code in type_codes):
        found.add(BINARY_FLOATS)
    return found
