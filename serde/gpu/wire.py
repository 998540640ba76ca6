"""How Mosaic GPU kernels travel, as one value."""

from mosaic_opt.serde.compat.quirks import Quirks
from mosaic_opt.serde.framework.wire_format import WireFormat
from mosaic_opt.serde.gpu import (  # noqa: F401  # Two of these register rules and a pass.
    drift,
    serde_pass,
    spellings,
    versions,
)
from mosaic_opt.serde.gpu.payload import DictionaryCodec

QUIRKS = Quirks(
    dialect="mosaic_gpu",
    envelope_dialect=versions.MOSAIC_GPU.envelope.dialect,
    text_rules=spellings.rewrites,
    respell_text=spellings.respell_text,
    repair_bytecode=spellings.respell_bytecode,
)

WIRE_FORMAT = WireFormat(
    call_targets=("mosaic_gpu_v2", "mosaic_gpu"),
    codec=DictionaryCodec(),
    quirks=QUIRKS,
    format=versions.MOSAIC_GPU,
    debug_heading=b"The Mosaic GPU module for pallas_call ",
)
