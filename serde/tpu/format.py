"""The TPU's envelope, and the format in which `versions.py` and its neighbours register rules."""

from mosaic_opt.serde.framework.envelope import Envelope
from mosaic_opt.serde.framework.format import Format

ENVELOPE = Envelope(dialect="stable_mosaic", version_attribute="stable_mosaic.version")

# `signals.py` emits these two ops only to name the target of a signal.
MOSAIC = Format(ENVELOPE, helper_ops=("memref.memory_space_cast", "tpu.core_id"))
"""The history of the TPU's ops. It is complete once `versions.py` has been imported."""

step = MOSAIC.step
respell = MOSAIC.respell
