"""Comparing a run's results with the expected ones, or with those of another run."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mosaic_opt.core.ir import element_type, nested_ops
from mosaic_opt.core.kernel import Kernel
from mosaic_opt.mlir import ir
from mosaic_opt.sim.errors import format_index, format_shape

Arrays = Mapping[str, np.ndarray]

MAX_SHOWN = 5
"""A mismatch lists this many of the elements that differ."""

# Each allows a few roundings in its type. Sums of f32 are longer, so they get more.
_ROUNDING_OF_8_BITS_OR_FEWER = 0.25
_BF16_ROUNDING = 2e-2
_F16_ROUNDING = 2e-3
F32_ROUNDING = 1e-4

_ARITHMETIC = (
    *("arith.", "math.", "tt.fp_to_fp"),
    *("tpu.matmul", "tpu.conv", "tpu.truncf", "vector.multi_reduction"),
)
"""How the names of the ops that round begin."""


class Tolerance(NamedTuple):
    """Two numbers agree if `abs(got - want) <= atol + rtol * abs(want)`."""

    rtol: float = 0
    atol: float = 0

    @classmethod
    def stated(cls, *, rtol: float | None, atol: float | None) -> "Tolerance | None":
        """Returns the tolerance that two flags give, or None if the user gave neither."""
        if rtol is None and atol is None:
            return None
        return cls(rtol or 0, atol or 0)


def rounding_of(kernel: Kernel) -> float:
    """Returns the share by which a kernel's floats may change when its sums are reordered.

    That goes by the narrowest float type that it computes.
    """
    ops = (op for op in nested_ops(kernel.module) if op.name.startswith(_ARITHMETIC))
    types = {element_type(result) for op in ops for result in op.results}
    return max(map(_rounding_of_type, types), default=F32_ROUNDING)


def _rounding_of_type(type: ir.Type) -> float:
    if isinstance(type, ir.BF16Type):
        return _BF16_ROUNDING
    if isinstance(type, ir.F16Type):
        return _F16_ROUNDING
    if isinstance(type, ir.FloatType) and type.width <= 8:
        return _ROUNDING_OF_8_BITS_OR_FEWER
    return F32_ROUNDING


def find_changes(
    results: Arrays, before: Arrays, *, tolerance: Tolerance | None, rounding: float
) -> Iterator[str]:
    """Yields a report for each output that differs between two runs.

    With no `tolerance`, integers must be equal, and floats may differ by `rounding` times their own
    size plus their array's median size.
    """
    for name, want in before.items():
        own_tolerance = tolerance or tolerance_for(want, rounding)
        if want.dtype.kind not in "iuf":
            want = want.astype(np.float32)
        yield from find_differences(results, {name: want}, own_tolerance)


def tolerance_for(want: np.ndarray, rounding: float) -> Tolerance:
    if "float" not in want.dtype.name:  # ml_dtypes' floats have no kind of their own.
        return Tolerance()
    numbers = want if want.dtype.kind == "f" else want.astype(np.float32)
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    return Tolerance(rtol=rounding, atol=rounding * float(np.median(sizes)) if sizes.size else 0)


def find_wrong(got: np.ndarray, want: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    """Returns a flag for each element."""
    with np.errstate(all="ignore"):
        if any(tolerance):
            got, want = got.astype(np.float64), want.astype(np.float64)
            return np.asarray(
                ~np.isclose(got, want, tolerance.rtol, tolerance.atol, equal_nan=True)
            )
        return np.asarray((got != want) & ~(np.isnan(got) & np.isnan(want)))


def find_differences(results: Arrays, expected: Arrays, tolerance: Tolerance) -> Iterator[str]:
    """Yields a report for each output that is not as expected. `wantN` overrides `outN`."""
    numbers = {match[1] for name in expected if (match := re.fullmatch(r"(?:out|want)(\d+)", name))}
    if not numbers:
        yield "it holds no array named out0, want0 or the like"
    for number in sorted(numbers, key=int):
        name = f"out{number}"
        want = expected[f"want{number}" if f"want{number}" in expected else name]
        if name not in results:
            yield f"the kernel has no {name}"
        elif (shape := results[name].shape) != want.shape:
            yield f"{name} has shape {format_shape(shape)}, not {format_shape(want.shape)}"
        elif want.dtype.kind not in "biuf":
            yield f"the expected {name} holds {want.dtype}; save it as float32 or as integers"
        else:
            yield from _compare_elements(name, results[name], want, tolerance)


def _compare_elements(
    name: str, got: np.ndarray, want: np.ndarray, tolerance: Tolerance
) -> Iterator[str]:
    (rtol, atol), wrong = tolerance, find_wrong(got, want, tolerance)
    if wrong.any():
        count = f"{wrong.sum()} of {wrong.size} elements"
        lines = [f"{name} differs in {count} (rtol {rtol:g}, atol {atol:g})"]
        for flat in np.flatnonzero(wrong)[:MAX_SHOWN]:
            index = np.unravel_index(flat, got.shape)
            lines.append(
                f"  at {format_index(index)}: got {got[index]!s}, expected {want[index]!s}"
            )
        yield "\n".join(lines)
