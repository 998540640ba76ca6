"""What a reader must know to read a serialized module, whatever the module's version says.

A feature is an op (`tpu.reduce`), an attribute of one (`tpu.store add`), a type or attribute
(`#tpu.tiled`), a case of an enum (`#tpu.memory_space<hbm>`), an idiom, or a form in the
bytecode.
"""

import re
from collections.abc import Iterator
from functools import cache

from mosaic_opt.core.ir import nested_ops
from mosaic_opt.mlir import ir
from mosaic_opt.serde.compat import bytecode
from mosaic_opt.serde.compat.container import Container, Reader
from mosaic_opt.serde.compat.tokens import STRING
from mosaic_opt.serde.framework.envelope import PREFIX
from mosaic_opt.serde.framework.serialized_op import SEGMENTS
from mosaic_opt.serde.tpu.idioms import idioms_of

SMALL_FLOATS = bytecode.NEW_TYPES
FIRST_WAIT = "tpu.wait_dma(semaphore, ref)"
OWNERS = "#tpu.memory_space with an owner"
RANGES = "locations with ranges"
BINARY_FLOATS = "small float types in binary"
BINARY_MAPS = "affine maps in binary"
BINARY_STRIDES = "strided layouts in binary"
_BY_CODE = {
    bytecode.RANGE_LOCATION: RANGES,
    bytecode.AFFINE_MAP: BINARY_MAPS,
    bytecode.STRIDED_LAYOUT: BINARY_STRIDES,
}
_TOKEN = re.compile(
    rf"{STRING}|([#!]tpu\.\w+)(?:<([a-z]\w*)(, \w+)?>)?"
    rf"|(?<![\w@.])(?:[\d?]+x)*({'|'.join(SMALL_FLOATS)})\b"
)


def of_text(text: str) -> set[str]:
    """Of a type or an attribute."""
    found = set()
    for name, case, owner, small_float in _TOKEN.findall(text):
        is_enum = case and name.startswith("#")
        found |= {f"{name}<{case}>" if is_enum else name, small_float, owner and OWNERS}
    return found - {""}


def of_ops(module: ir.Operation) -> Iterator[tuple[ir.Operation, str, str | None]]:
    """Each op with each feature that it uses. If that is one of its attributes, also the key."""
    spelled = cache(lambda thing: sorted(of_text(str(thing))))
    for op in nested_ops(module):
        name, attributes = op.name.removeprefix(PREFIX), op.attributes
        is_first_wait = (
            name == "tpu.wait_dma" and SEGMENTS not in attributes and len(op.operands) == 2
        )
        yield op, FIRST_WAIT if is_first_wait else name, None
        yield from ((op, each, None) for each in idioms_of(op, name))
        for key, value in attributes.items():
            yield op, f"{name} {key}", key
            if not isinstance(value, ir.DenseElementsAttr):
                yield from ((op, feature, None) for feature in spelled(value))
        blocks = (block for region in op.regions for block in region.blocks)
        for type in (
            *op.results.types,
            *(each for block in blocks for each in block.arguments.types),
        ):
            yield from ((op, feature, None) for feature in spelled(type))


def of_bytecode(data: bytes) -> set[str]:
    """Of the way that a file stores its module."""
    container = Container.read(data)
    dialects, _ = container.names()
    attributes, types = (
        {
            Reader(entry.data, "an entry").varint()
            for entry in table
            if entry.is_binary and dialects[entry.dialect : entry.dialect + 1] == [b"builtin"]
        }
        for table in container.entries()
    )
    floats = {BINARY_FLOATS for code in types if code >= bytecode.FIRST_NEW_TYPE}
    return floats | {feature for code, feature in _BY_CODE.items() if code in attributes}
