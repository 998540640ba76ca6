"""How Mosaic TPU kernels travel, as one value."""

from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.tpu import older_text, preversion
from mosaic_opt.serde.tpu.format import ENVELOPE

QUIRKS = Quirks(
    dialect="tpu",
    envelope_dialect=ENVELOPE.dialect,
    text_rules=older_text.rewrites,
    repair_bytecode=preversion.repair,
)
