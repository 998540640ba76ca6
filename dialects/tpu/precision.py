"""The precision that a product asks of the matrix unit, and finding where a pass has lost it.

By default the simulator multiplies exactly, so a lost precision changes none of its results. Nor
can results under `--chip-numerics` tell: there one rounding that flips outweighs any tolerance.
"""

from mosaic_opt.core.ir import AnyOp, element_type, nested_ops
from mosaic_opt.core.locations import source_position
from mosaic_opt.mlir import ir
from mosaic_opt.mlir.dialects import tpu

PRODUCTS = ("tpu.matmul", "tpu.conv", "vector.contract")
DEFAULT = "bf16"
_RANKS = {DEFAULT: 0, "bf16x3": 1, "fp32": 2}


def precision_of(product: AnyOp) -> str:
    """Returns a case of `#tpu.contract_precision`."""
    stated = product.attributes.get("precision")
    return stated.value if isinstance(stated, tpu.ContractPrecisionAttr) else DEFAULT


def is_exact_in_bf16(element: ir.Type) -> bool:
    """Says whether the matrix unit takes every number of a type without rounding it."""
    is_narrow = isinstance(element, ir.IntegerType | ir.FloatType) and element.width <= 8
    return is_narrow or isinstance(element, ir.BF16Type | tpu.Float8EXMYType)


def find_lost_precision(before: ir.Operation, after: ir.Operation) -> list[str]:
    """Returns a line for each place where a product now has a lower precision.

    Products are matched by their locations. One at a new location must at least have the lowest
    precision that any had before.
    """
    old = _lowest_precisions(before)
    lowest_of_all = min(old.values(), key=_RANKS.__getitem__, default=DEFAULT)
    problems = []
    for position, precision in _lowest_precisions(after).items():
        wanted = old.get(position, lowest_of_all)
        if _RANKS[precision] < _RANKS[wanted]:
            subject = f"the product at {position}" if position else "a product"
            problems.append(f"{subject} had the precision {wanted}, and now has {precision}")
    return problems


def _lowest_precisions(module: ir.Operation) -> dict[str | None, str]:
    """Returns the lowest precision at each position, among the products whose precision counts."""
    found: dict[str | None, str] = {}
    for op in nested_ops(module):
        if op.name not in PRODUCTS or not isinstance(element_type(op.result), ir.FloatType):
            continue
        if all(is_exact_in_bf16(element_type(factor)) for factor in list(op.operands)[:2]):
            continue
        position = source_position(op.location)
        precisions = precision_of(op), found.get(position, precision_of(op))
        found[position] = min(precisions, key=_RANKS.__getitem__)
    return found
