"""How Mosaic TPU kernels travel, as one value."""

import re

from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.compat.tokens import COMMENT, STRING, TextError
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.tpu import older_text, preversion, serde_pass  # noqa: F401
from mosaic_opt.serde.tpu.format import ENVELOPE, MOSAIC
from mosaic_opt.serde.tpu.payload import JsonCodec

# An op, type or attribute of the two dialects. Comments and strings match only to be skipped.
_CLOSED_NAME = rf'(?:[#!]|= "?|^ +"?)(?P<dialect>xir|llo)\.\w|{COMMENT}|{STRING}'.encode()


def _find_closed_dialect(data: bytes, start: int) -> TextError | None:
    """Finds the first use of a dialect that only libtpu has, as the late stages of its dump do."""
    if b"xir." not in data and b"llo." not in data:
        return None
    for found in re.compile(_CLOSED_NAME, re.MULTILINE).finditer(data, start):
        if dialect := found["dialect"]:
            return TextError(
                found.start("dialect"),
                f"this stage of libtpu's dump is in its closed dialect {dialect.decode()}; "
                "use the kernel's file that ends in -original.txt or -post-deserialization.txt",
            )
    return None


QUIRKS = Quirks(
    dialect="tpu",
    envelope_dialect=ENVELOPE.dialect,
    text_rules=older_text.rewrites,
    repair_bytecode=preversion.repair,
)

WIRE_FORMAT = WireFormat(
    call_targets=("tpu_custom_call",),
    codec=JsonCodec(),
    quirks=QUIRKS,
    format=MOSAIC,
    debug_heading=b"The Mosaic module for pallas_call ",
    find_unreadable=_find_closed_dialect,
)
