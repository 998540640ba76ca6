"""A class for each `tpu` op, attribute and type, and a builder function for each op.

The ops are generated from their definitions. A builder takes an enum's case by its name, as in
`tpu.all_reduce(type, value, dim=1, kind="sum")`.
"""

from .._mlir_libs import _tpu
from .._mlir_libs._tpu import *  # noqa: F403
from ..ir import register_attribute_builder
from ._tpu_ops_gen import *  # noqa: F403

for _enum in (
    _tpu.ContractPrecisionAttr,
    _tpu.CoreTypeAttr,
    _tpu.PackFormatAttr,
    _tpu.ReductionKindAttr,
    _tpu.RoundingModeAttr,
):
    register_attribute_builder(f"TPU_{_enum.__name__}")(_enum.get)
